// Package drift finds where live objects have stopped matching the manifest of
// their release, and repairs them without a new revision.
package drift

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"pennant.dev/pennant/agent/internal/kube/deletion"
	"pennant.dev/pennant/agent/internal/recheck"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// FieldManager is the name under which a release's objects are installed and repaired.
const FieldManager = "pennant"

// shownObjects is how many objects a message names.
const shownObjects = 3

// Corrector detects and repairs drift in the objects of one revision. It keeps only their fingerprints,
// and loads the manifest when one of them has changed.
type Corrector struct {
	policy  agentv1.Drift
	objects map[watch.Ref]*objectState
}

// objectState is what is remembered of one object.
type objectState struct {
	// fingerprint is the object's fingerprint at the last comparison, or nil if it must be compared again.
	fingerprint *string
	// problem describes drift that has not been repaired.
	problem string
	// moved is true if another release has adopted the object, even if it has been deleted since.
	moved   bool
	repairs repairBackoff
}

// Target is the set of objects to check.
type Target struct {
	Client client.Client
	// Live holds the watcher's copies of the objects.
	Live []watch.Object
	// Manifest returns the objects as they were installed, in the order of Live.
	Manifest func(context.Context) ([]*unstructured.Unstructured, error)
	// Optional lists the objects that may be absent.
	Optional []watch.Ref
	// Moved holds the objects that another release was seen to take over. One that is then deleted is not created again.
	// Check keeps the set up to date, unless it is nil.
	Moved sets.Set[watch.Ref]
	// Recreate picks the objects that are deleted and created again if their repair is refused as immutable.
	Recreate []agentv1.ObjectSelector
	// Redact hides secrets in the paths of fields, since a template may make a key of a value.
	Redact func(string) string
}

// Result is the result of a check. It never quotes an object's content.
type Result struct {
	// Repaired describes each object that was repaired.
	Repaired []string
	// Message describes the drift that remains. It is empty if there is none.
	Message string
	// RecheckIn is when to check again even if no object changes. Zero means never.
	RecheckIn time.Duration
}

// NewCorrector applies a drift policy. The first Check compares every object.
func NewCorrector(policy agentv1.Drift) *Corrector {
	return &Corrector{policy: policy, objects: map[watch.Ref]*objectState{}}
}

// Check compares the objects that have changed, and repairs them if the policy says to.
func (c *Corrector) Check(ctx context.Context, target Target, now time.Time) (Result, error) {
	var result Result
	if c.policy.Mode == agentv1.DriftOff {
		return result, nil
	}
	if target.Moved == nil {
		target.Moved = sets.New[watch.Ref]()
	}
	var manifest []*unstructured.Unstructured
	for i, live := range target.Live {
		if live.Missing() && slices.Contains(target.Optional, live.Ref) {
			delete(c.objects, live.Ref)
			continue
		}
		if c.objects[live.Ref] == nil {
			c.objects[live.Ref] = &objectState{moved: target.Moved.Has(live.Ref)}
		}
		object := c.objects[live.Ref]
		if !c.due(object, live, now) {
			continue
		}
		if manifest == nil {
			var err error
			if manifest, err = target.Manifest(ctx); err != nil {
				return result, err
			}
		}
		object.fingerprint = new(live.Fingerprint)
		if cachedCopyMatches(manifest[i], live, c.ignored(manifest[i])) {
			object.problem, object.moved = "", false
		} else if repaired := c.reconcileObject(ctx, target, object, manifest[i], now); repaired != "" {
			result.Repaired = append(result.Repaired, repaired)
		}
		if object.moved {
			target.Moved.Insert(live.Ref)
		} else {
			target.Moved.Delete(live.Ref)
		}
	}
	result.Message, result.RecheckIn = c.summary(now)
	return result, ctx.Err()
}

func (c *Corrector) due(object *objectState, live watch.Object, now time.Time) bool {
	changed := object.fingerprint == nil || *object.fingerprint != live.Fingerprint
	retry := object.problem != "" && !object.moved && c.corrects() && object.repairs.wait(now) == 0
	return live.Err == nil && (changed || retry)
}

func (c *Corrector) corrects() bool { return c.policy.Mode != agentv1.DriftReport }

// reconcileObject compares one object, and repairs it if that is allowed. It describes the repair, or returns "".
func (c *Corrector) reconcileObject(
	ctx context.Context, target Target, object *objectState, desired *unstructured.Unstructured, now time.Time,
) string {
	found, err := compare(ctx, target.Client, desired, c.ignored(desired))
	switch {
	case err != nil:
		// The health check reports unreadable objects. Keep the last result, and compare again next time.
		object.fingerprint = nil
		return ""
	case found == nil:
		object.problem, object.moved = "", false
		return ""
	case found.live == nil && object.moved:
		object.problem = found.describe(target.Redact) + " after it moved to another Helm release"
		return ""
	}
	description := found.describe(target.Redact)
	object.problem, object.moved = description, found.movedTo != ""
	if !c.corrects() || object.moved || object.repairs.wait(now) > 0 {
		return ""
	}
	err = found.repair(ctx, target, desired, c.ignored(desired))
	if isConflict(err) {
		object.fingerprint = nil
		return ""
	}
	object.repairs = object.repairs.after(description, now)
	if err != nil {
		object.problem += fmt.Sprintf(", and the API server refuses the repair (%s)", describeError(err, target.Redact))
		return ""
	}
	repairsTotal.Inc()
	object.fingerprint, object.problem = nil, ""
	return description
}

func (c *Corrector) ignored(object *unstructured.Unstructured) []string {
	var paths []string
	for _, rule := range c.policy.Ignore {
		if rule.Target.Selects(object) {
			paths = append(paths, rule.Paths...)
		}
	}
	if deletion.DeletesOnScaleDown(object) {
		// The agent set it to Retain if it scaled the StatefulSet down, and the pods may still be going.
		paths = append(paths, deletion.WhenScaledPointer)
	}
	return paths
}

func (c *Corrector) summary(now time.Time) (message string, recheckIn time.Duration) {
	var problems []string
	allMoved := true
	soonest := func(wait time.Duration) { recheckIn = recheck.Sooner(recheckIn, wait) }
	for _, object := range c.objects {
		if object.fingerprint == nil {
			soonest(firstDelay)
		}
		switch {
		case object.problem != "":
			problems = append(problems, object.problem)
			allMoved = allMoved && object.moved
			if c.corrects() && !object.moved {
				soonest(max(object.repairs.wait(now), time.Second))
			}
		case object.repairs.flapping(now):
			// Keep reporting the drift just after a repair, or the status would change with every repair.
			problems, allMoved = append(problems, object.repairs.lastDrift), false
			soonest(object.repairs.resetsIn(now))
		}
	}
	if len(problems) == 0 {
		return "", recheckIn
	}
	slices.Sort(problems)

	advice := "Repairs keep failing or being undone, so they are slowed; stop the other writer, or list the field in drift.ignore"
	if allMoved {
		advice = "Take what has moved out of this App"
	} else if !c.corrects() {
		advice = "Undo the change, or set drift.mode: Correct"
	}
	return messaging.SummarizeAfter(problems, shownObjects) + ". " + advice, recheckIn
}

var repairsTotal = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "pennant_agent_drift_repairs_total",
	Help: "Objects of a chart, manifests or an operator that were put back after something else changed them.",
})
