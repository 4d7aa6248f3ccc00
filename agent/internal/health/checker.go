// Package health judges whether an installation's objects are serving and
// whether they are still changing, and says why not.
//
// The Checker does the reading. All else is a function of values and the time.
package health

import (
	"context"
	"slices"
	"sync"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const defaultGracePeriod = 30 * time.Second

// Criteria is what an installation's controller knows beyond the objects themselves.
type Criteria struct {
	// Checks replace the built-in check of their kinds.
	Checks []agentv1.HealthCheck
	// Probes replace the check of single objects.
	Probes map[watch.Ref]*Probe
	// Optional lists the objects that may be absent. See the function Optional.
	Optional []watch.Ref
	// Jobs are the runs of Jobs that Kubernetes deletes once they have finished. Each stands in for its Job from then on.
	Jobs map[watch.Ref]agentv1.JobRun
	// Redact, if set, hides secrets in what other controllers say of the objects.
	Redact func(string) string
	// Unchecked lists the objects that need only exist.
	Unchecked []watch.Ref
	// Faults says why objects are not serving, however well they look.
	Faults map[watch.Ref]string
	// Steps are the updates that the controller carries out itself.
	Steps map[watch.Ref]Step
}

// Step is where an update stands that an object's own status does not show.
type Step struct {
	// Detail follows the object's name. The update is stuck if it stays the same for too long.
	Detail string
	// Serving says that the object has all the pods that this step leaves it.
	Serving bool
}

// Checker judges the installations of one controller.
type Checker struct {
	watcher *watch.Watcher
	clock   clock.PassiveClock

	mu      sync.Mutex
	records map[types.NamespacedName]*record
}

// record is what is kept of an installation until its content changes.
type record struct {
	digest string
	checks []agentv1.HealthCheck
	rules  rules
	// invalid is why the checks did not compile.
	invalid error
	memory  memory
}

// NewChecker returns a Checker for the objects that the watcher tracks.
func NewChecker(watcher *watch.Watcher, clock clock.PassiveClock) *Checker {
	return &Checker{watcher: watcher, clock: clock, records: map[types.NamespacedName]*record{}}
}

// Check judges the objects tracked under the installation's key. Pass the
// installation with its status as stored: that is all that survives a restart.
func (c *Checker) Check(ctx context.Context, installation agentv1.Installation, criteria Criteria) Verdict {
	owner := client.ObjectKeyFromObject(installation)
	record := c.recordOf(installation, criteria.Checks)
	if record.invalid != nil {
		message := plain(record.invalid.Error())
		return Verdict{
			Healthy:     healthy(metav1.ConditionFalse, agentv1.ReasonUnhealthy, message),
			Progressing: progressing(metav1.ConditionUnknown, agentv1.ReasonUnreadable, message),
		}
	}

	var findings []finding
	for _, object := range c.watcher.Read(ctx, owner) {
		if f := criteria.inspect(object, record.rules); f.class == "" || !c.bindsLate(ctx, f.class) {
			findings = append(findings, f)
		}
	}
	c.lookAtPods(ctx, owner, findings)
	for i, f := range findings {
		findings[i] = f.redacted(criteria.Redact)
	}

	grace := gracePeriodOf(installation)
	c.dropNeedlessWaits(ctx, findings, grace)
	var verdict Verdict
	verdict, record.memory = judge(findings, record.memory, grace, c.clock.Now())
	return verdict
}

// Read judges one object of an installation with a Probe, and gives a new custom resource time to get a status.
// redact is as in Criteria.
func (c *Checker) Read(
	ctx context.Context, installation agentv1.Installation, probe *Probe, object watch.Object, redact func(string) string,
) Reading {
	findings, grace, now := []finding{probe.inspect(object, probe.kinds)}, gracePeriodOf(installation), c.clock.Now()
	c.dropNeedlessWaits(ctx, findings, grace)
	waits := memory{}.awaitStatus(findings, grace, now)
	reading := probe.read(object, findings[0], redact)
	reading.RecheckIn = waits[object.Ref].left(grace, now)
	return reading
}

func gracePeriodOf(installation agentv1.Installation) time.Duration {
	if policy := installation.Assigned().Health; policy != nil {
		return policy.GracePeriod.Or(defaultGracePeriod)
	}
	return defaultGracePeriod
}

// Forget drops all that the Checker and its Watcher hold for an installation.
func (c *Checker) Forget(owner types.NamespacedName) {
	c.watcher.Forget(owner)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.records, owner)
}

func (c *Checker) recordOf(installation agentv1.Installation, checks []agentv1.HealthCheck) *record {
	c.mu.Lock()
	defer c.mu.Unlock()
	owner, digest := client.ObjectKeyFromObject(installation), installation.Assigned().Digest
	r := c.records[owner]
	switch {
	case r == nil:
		r = &record{digest: digest, memory: recall(installation)}
	case r.digest != digest:
		r = &record{digest: digest}
	}
	if !slices.Equal(r.checks, checks) {
		r.checks = slices.Clone(checks)
		r.rules, r.invalid = compile(checks)
	}
	c.records[owner] = r
	return r
}

// lookAtPods adds pod-level causes, and watches just those pods that might give one.
func (c *Checker) lookAtPods(ctx context.Context, owner types.NamespacedName, findings []finding) {
	var sets []watch.PodSet
	for i, f := range findings {
		selector, err := metav1.LabelSelectorAsSelector(f.pods)
		if f.pods == nil || err != nil || selector.Empty() {
			continue
		}
		set := watch.PodSet{Namespace: f.ref.Namespace, Selector: selector}
		sets = append(sets, set)
		// Without its pods, the workload's own status still stands.
		if pods, err := c.watcher.Pods(ctx, set); err == nil {
			findings[i] = blame(f, pods)
		}
	}
	c.watcher.TrackPods(owner, sets)
}

// bindsLate says whether claims of a StorageClass wait for their first consumer.
func (c *Checker) bindsLate(ctx context.Context, name string) bool {
	class := c.watcher.Get(impersonate.Agent(ctx),
		watch.Ref{GroupVersionKind: storagev1.SchemeGroupVersion.WithKind("StorageClass"), Name: name})
	return class.Live != nil && class.Live.Object["volumeBindingMode"] == string(storagev1.VolumeBindingWaitForFirstConsumer)
}

func (c Criteria) inspect(object watch.Object, custom rules) finding {
	switch run, expires := c.Jobs[object.Ref]; {
	case expires && (object.Missing() || object.Live != nil && object.Live.GetDeletionTimestamp() != nil):
		return expired(object.Ref, run)
	case object.Missing() && c.optional(object.Ref), object.Live != nil && slices.Contains(c.Unchecked, object.Ref):
		return finding{ref: object.Ref}
	}
	return c.amend(c.Probes[object.Ref].inspect(object, custom))
}

func (c Criteria) amend(f finding) finding {
	if step, found := c.Steps[f.ref]; found && (f.state == serving || f.state == down) {
		f.progressing, f.position = true, f.position+step.Detail
		if step.Serving {
			f.state, f.detail = serving, step.Detail
		}
	}
	if fault := c.Faults[f.ref]; fault != "" && f.state == serving {
		f.state, f.detail, f.cause = down, "is not serving", fault
	}
	return f
}

func (c Criteria) optional(ref watch.Ref) bool {
	return slices.ContainsFunc(c.Optional, func(optional watch.Ref) bool {
		if ref.Namespace == "" {
			optional.Namespace = ""
		}
		return optional == ref
	})
}
