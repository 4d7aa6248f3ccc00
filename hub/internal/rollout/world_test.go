package rollout_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging"
)

var dawn = time.Date(2026, time.March, 2, 6, 0, 0, 0, time.UTC)

// stored is all that the management cluster holds, and so all that a backup does.
type stored struct {
	app       *fleetv1.App
	revisions map[int64]string
	// parts has the revisions that consist of more than a spec.
	parts      map[int64]rollout.Parts
	entries    map[string]*fleetv1.ClusterApp
	deselected map[string]bool
	clusters   map[string]cluster
	// copiedSecret is the content of the Secret that the App copies, if it copies one.
	copiedSecret string
}

// cluster is a Cluster object. Whether its labels match the App's selector is in stored.deselected.
type cluster struct {
	generation, serial int64
	cordon             *agentv1.Cordon
}

func (s stored) clone() stored {
	return stored{
		s.app.DeepCopy(), maps.Clone(s.revisions), maps.Clone(s.parts), maps.Clone(s.entries),
		maps.Clone(s.deselected), maps.Clone(s.clusters), s.copiedSecret,
	}
}

// world is a hub and its clusters. It calls the planners as the hub's reconcilers do.
type world struct {
	stored
	sites         []*site
	now, ledSince time.Time
	edits         int
	// lagging keeps Cluster statuses from being stored.
	lagging bool
	// invalid makes the App's spec one that cannot be acted on.
	invalid bool

	// onAssign sees every assignment that a cluster takes, and onSend those with new content.
	onAssign, onSend func(*site, *messaging.Assignment)
	onRemove         func(*site)
	// onStep sees the rollout before and after each step of the planner.
	onStep func(before, after *fleetv1.RolloutStatus)

	log       []string
	lastState string
}

// newWorld starts with revision 1 stable on every cluster. A cluster's name ends in its stage's index.
func newWorld(spec string, clusters ...string) *world {
	w := &world{now: dawn, ledSince: dawn, onSend: func(*site, *messaging.Assignment) {}, onRemove: func(*site) {}}
	w.onAssign, w.onStep = w.onSend, func(_, _ *fleetv1.RolloutStatus) {}
	w.entries, w.deselected, w.clusters = map[string]*fleetv1.ClusterApp{}, map[string]bool{}, map[string]cluster{}
	for _, name := range clusters {
		w.join(name)
	}
	w.edit(sound)
	w.wait(2)
	if err := yaml.UnmarshalStrict([]byte(spec), &w.app.Spec); err != nil {
		panic(err)
	}
	w.now, w.ledSince, w.log = dawn, dawn, nil
	for _, s := range w.sites {
		s.lastBeat = dawn
	}
	return w
}

func (w *world) note(format string, args ...any) {
	w.log = append(w.log, w.now.Format("15:04 ")+fmt.Sprintf(format, args...))
}

// do records what a person or the weather does, and lets the hub react.
func (w *world) do(what string, change func()) {
	w.note("> %s", what)
	change()
	w.settle()
}

func (w *world) join(name string) {
	w.sites = append(w.sites, &site{name: name, stage: int(name[len(name)-1] - '0')})
	slices.SortFunc(w.sites, func(a, b *site) int { return strings.Compare(a.name, b.name) })
}

func (w *world) site(name string) *site {
	return w.sites[slices.IndexFunc(w.sites, func(s *site) bool { return s.name == name })]
}

func (w *world) edit(kind quality) {
	w.edits++
	if w.app == nil {
		w.app = &fleetv1.App{ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "default", UID: types.UID(strconv.Itoa(w.edits))}}
		w.revisions, w.parts = map[int64]string{}, map[int64]rollout.Parts{}
	}
	w.revisions[int64(len(w.revisions)+1)] = fmt.Sprintf("%04d %s", w.edits, kind)
	w.revert(int64(len(w.revisions)))
}

func (w *world) revert(revision int64) {
	w.app.Generation++
	w.app.Status.Latest = &fleetv1.Latest{Generation: w.app.Generation, Revision: revision}
}

// setCordon lifts the cordon if it is given none.
func (w *world) setCordon(name string, cordon *agentv1.Cordon) {
	w.clusters[name] = cluster{w.clusters[name].generation + 1, w.clusters[name].serial, cordon}
}

// relabel edits a Cluster's labels so that the App selects it, or no longer does.
func (w *world) relabel(name string) {
	edited := w.clusters[name]
	if known := w.site(name).known; known != nil {
		edited.serial = max(edited.serial, known.ClusterSerial)
	}
	edited.serial++
	w.clusters[name], w.deselected[name] = edited, !w.deselected[name]
}

// selectOnly edits the App's selector. With no names it selects every cluster.
func (w *world) selectOnly(names []string) {
	w.app.Spec.Clusters.Names = names
	w.revert(w.app.Status.Latest.Revision)
}

// selects says whether the App's selector matches a cluster, facts aside.
func (w *world) selects(name string) bool {
	names := w.app.Spec.Clusters.Names
	return !w.deselected[name] && (len(names) == 0 || slices.Contains(names, name))
}

func (w *world) annotate(key, value string) {
	metav1.SetMetaDataAnnotation(&w.app.ObjectMeta, key, value)
}

func (w *world) approve(stage string) { w.annotate(fleetv1.AnnotationApproved, w.app.Approval(stage)) }

func (w *world) resume() { w.annotate(fleetv1.AnnotationResume, fleetv1.ResumeRequest()) }

// failOver makes a new leader, which knows only what was stored.
func (w *world) failOver() {
	w.ledSince = w.now
	for _, s := range w.sites {
		s.view = view{step: rollout.Decision{Entry: w.entries[s.name]}}
		if s.step.Entry != nil {
			s.known = rollout.InstallationOf(*s.step.Entry)
		}
	}
	w.reconcile()
}

func (w *world) wait(minutes int) {
	w.settle()
	for range minutes {
		w.now = w.now.Add(time.Minute)
		for _, s := range w.sites {
			s.age()
		}
		w.settle()
	}
}

// settle runs hub and agents until neither has anything to do.
func (w *world) settle() {
	for range 100 {
		before := w.snapshot()
		w.reconcile()
		for _, s := range w.sites {
			if !w.lagging {
				w.entries[s.name] = s.step.Entry
			}
			w.exchange(s)
		}
		if reflect.DeepEqual(before, w.snapshot()) {
			return
		}
	}
	panic("hub and agents never came to rest")
}

func (w *world) snapshot() []any {
	state := []any{w.clone()}
	for _, s := range w.sites {
		state = append(state, *s)
	}
	return state
}

func (w *world) reconcile() {
	if w.app == nil {
		w.planAll()
		return
	}
	status := &w.app.Status
	status.Rollout = rollout.Advance(w.app, w.revisions, w.partsOf, w.members())
	w.planAll()
	if w.invalid {
		return
	}

	members := w.members()
	plan := rollout.Next(w.app, members, w.ledSince, w.now)
	w.onStep(status.Rollout, plan.Status)
	var release []string
	status.Rollout = plan.Status
	status.Removal, release = rollout.Guard(w.app, members, w.now)
	if !slices.ContainsFunc(members, func(m rollout.Observation) bool { return m.Entry.State != fleetv1.StateReady }) {
		rollout.Settle(w.app, status.Rollout)
	}
	if state := strings.TrimSuffix(fmt.Sprintf("%s: %s", plan.Status.Phase, plan.Status.Message), ": "); state != w.lastState {
		w.lastState = state
		w.note("%s", state)
	}

	for _, s := range w.sites {
		w.plan(s, func(situation *rollout.Input) {
			if slices.Contains(plan.Start, s.name) {
				situation.Attempt, s.unsent = rollout.NewAttempt(*s.step.Entry, situation.Intent), true
			}
			situation.RemovalAllowed = slices.Contains(release, s.name)
		})
	}
}

func (w *world) members() []rollout.Observation {
	var members []rollout.Observation
	for _, s := range w.sites {
		if s.step.Entry != nil {
			members = append(members, rollout.Observation{
				Name: s.name, Stage: s.stage, Reachable: s.reachable(), HasReported: s.heard, LastHeartbeat: s.lastBeat, Entry: s.step.Entry,
			})
		}
	}
	return members
}

func (w *world) planAll() {
	for _, s := range w.sites {
		w.plan(s, func(*rollout.Input) {})
	}
}

func (w *world) plan(s *site, grant func(*rollout.Input)) {
	cluster := w.clusters[s.name]
	situation := rollout.Input{
		Cluster: rollout.Cluster{
			Name: s.name, Generation: cluster.generation, Serial: cluster.serial,
			Enrolled: true, Reachable: s.reachable(), HasReported: s.heard, Pin: s.pin, Cordon: cluster.cordon,
		},
		Reported: s.known, Removed: s.removed, Tombstones: s.knownTombstones, Now: w.now,
		Render: func(revision int64) rollout.Rendered {
			if s.lacksSecret {
				return rollout.Rendered{RevisionDigest: w.revisions[revision], Problem: rollout.Problem{Reason: fleetv1.ReasonSecretNotFound}}
			}
			digest := strings.TrimSuffix(w.revisions[revision]+withSecret+w.copiedSecret, withSecret)
			return rollout.Rendered{RevisionDigest: w.revisions[revision], Digest: digest, Secrets: w.copiedSecret}
		},
	}
	if w.app != nil {
		situation.Selection, situation.Intent = rollout.Selected, rollout.IntentOf(w.app, w.revisions)
		situation.TimedOut = slices.Contains(situation.Intent.TimedOut, s.name)
		switch {
		case w.invalid:
			situation.Selection, situation.Problem.Reason = rollout.Suspended, fleetv1.ReasonInvalidSpec
		case s.selectorFails:
			situation.Selection, situation.Problem.Reason = rollout.SelectorFailed, fleetv1.ReasonSelectorFailed
		case !w.selects(s.name):
			situation.Selection = rollout.Deselected
		case s.factsDiffer:
			situation.Selection, situation.FactsDecide = rollout.Deselected, true
		}
	}
	if entry := s.step.Entry; entry != nil {
		situation.Claim, situation.Attempt, situation.Secrets = entry.Claim, entry.Attempt, entry.Secrets
	}
	if entry := w.entries[s.name]; entry != nil {
		situation.StoredSecrets = entry.Secrets
	}
	grant(&situation)
	if entry := w.entries[s.name]; entry != nil && entry.Attempt != nil && situation.Attempt != nil {
		situation.AttemptStored = entry.Attempt.Serial == situation.Attempt.Serial
	}
	situation.AttemptUnsent = s.unsent
	s.step = rollout.Decide(situation)
	if entry := s.step.Entry; entry != nil && rollout.Uncounted(entry) {
		_, departure := rollout.GuardCluster(fleetv1.ClusterRemovalStatus{}, []*fleetv1.ClusterApp{entry}, w.now)
		situation.Claim = entry.Claim.DeepCopy()
		situation.Claim.Departure = &departure
		s.step = rollout.Decide(situation)
	}
}

// exchange is a report, a pull, and the report that follows.
func (w *world) exchange(s *site) {
	s.apply()
	if s.silent {
		s.heard = s.heard && s.unmissed
		return
	}
	s.heard, s.lastBeat = true, w.now
	report := func() {
		s.known, s.knownTombstones = s.report(), s.tombstones
		w.plan(s, func(*rollout.Input) {})
	}
	report()
	switch step := s.step; {
	case !step.Outstanding:
		return
	case step.Remove != nil:
		if s.held != nil {
			w.onRemove(s)
			w.note("%s removes the App", s.name)
		}
		s.held, s.removed, s.running = nil, []string{step.Remove.ID}, ""
		s.tombstones = []messaging.Tombstone{step.Remove.Tombstone}
	default:
		w.onAssign(s, step.Assign)
		if s.held == nil || s.held.Digest != step.Assign.Digest {
			w.onSend(s, step.Assign)
			if step.Assign.Rollback {
				w.note("%s rolls back to revision %d", s.name, step.Assign.Revision)
			} else {
				w.note("%s takes revision %d", s.name, step.Assign.Revision)
			}
		}
		s.held, s.removed, s.unsent = step.Assign, nil, false
		s.apply()
	}
	report()
}
