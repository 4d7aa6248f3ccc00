package rollout_test

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging"
)

// quality is how a revision behaves once it is installed.
type quality string

const (
	sound       quality = "sound"
	neverStarts quality = "never starts"
	rejected    quality = "cannot be installed"
	empty       quality = "renders no object"
	failsLater  quality = "fails after three minutes"
)

// withSecret stands between a revision's digest and the copied Secret in the digest of a cluster's content.
const withSecret = " with "

// view is what the leader remembers of a cluster.
type view struct {
	step            rollout.Decision
	known           *messaging.Installation
	knownTombstones []messaging.Tombstone
	heard, unsent   bool
	lastBeat        time.Time
}

// site is a cluster and its agent.
type site struct {
	view
	name  string
	stage int
	pin   *fleetv1.Pin

	silent, windowOpen bool
	// unmissed is true while the hub has yet to notice that the cluster is silent.
	unmissed                   bool
	lacksSecret, selectorFails bool
	// factsDiffer is true while the cluster's facts do not match the App's selector.
	factsDiffer bool
	// mayLoseApp is true from when a person deselects the cluster until the App selects it again.
	mayLoseApp bool
	// sick makes whatever the cluster runs unhealthy.
	sick bool
	// slow keeps an update from finishing, and degraded is trouble that is younger than the grace period.
	slow, degraded bool
	// hookFailsAt is the serial under which the cluster's hook has failed for good, if any.
	hookFailsAt int64
	held        *messaging.Assignment
	removed     []string
	tombstones  []messaging.Tombstone
	running     string
	minutes     int
}

func (s *site) reachable() bool { return !s.silent || s.unmissed }

func (s *site) delay() string {
	switch {
	case s.held == nil || s.running == s.held.Digest:
		return ""
	case s.held.Gate.Cordon != nil:
		return agentv1.ReasonCordoned
	case s.running != "" && len(s.held.Gate.Windows) > 0 && !s.windowOpen:
		return agentv1.ReasonWaitingForWindow
	case strings.HasSuffix(s.held.RevisionDigest, string(empty)) && !s.held.AllowEmpty:
		return agentv1.ReasonReleaseEmpty
	case s.held.Serial == s.hookFailsAt:
		return agentv1.ReasonHookFailed
	default:
		return ""
	}
}

func (s *site) apply() {
	if s.held != nil && s.running != s.held.Digest && s.delay() == "" {
		s.running, s.minutes = s.held.Digest, 0
	}
}

func (s *site) age() {
	s.minutes++
	s.apply()
}

func (s *site) report() *messaging.Installation {
	if s.held == nil {
		return nil
	}
	report := ready(s.held.Stamp)
	report.Gate, report.Rollback = messaging.GateDigest(s.held.Gate), s.held.Rollback
	revision, _, _ := strings.Cut(s.running, withSecret)
	switch kind := quality(revision[min(5, len(revision)):]); {
	case s.delay() == agentv1.ReasonReleaseEmpty || s.delay() == agentv1.ReasonHookFailed:
		report.Installed, report.Reason = metav1.ConditionFalse, s.delay()
	case s.delay() != "":
		report.Installed, report.Reason = metav1.ConditionUnknown, s.delay()
	case kind == rejected:
		report.Installed, report.Reason, report.Message = metav1.ConditionFalse, agentv1.ReasonUpgradeFailed, "the API server refused an object"
	case s.minutes == 0 || s.slow:
		report.Progressing, report.Reason = metav1.ConditionTrue, agentv1.ReasonUpdating
	case s.sick || kind == neverStarts || kind == failsLater && s.minutes > 3:
		report.Healthy, report.Reason, report.Message = metav1.ConditionFalse, agentv1.ReasonUnhealthy, "Pod web-1 keeps crashing"
	case s.degraded:
		report.Reason = agentv1.ReasonDegraded
	}
	return report
}
