// Package presence tells, by the hub's clock alone, whether a cluster can be heard.
package presence

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// perCluster is the share of the hub's time that each cluster's heartbeat may take.
const perCluster = 3 * time.Millisecond

// Spread is the time over which a fleet of this size can be heard from once.
func Spread(fleetSize int) time.Duration { return time.Duration(fleetSize) * perCluster }

// Interval is the time between one cluster's heartbeats.
func Interval(cluster *fleetv1.Cluster, standard time.Duration, fleetSize int) time.Duration {
	return max(cluster.Spec.Heartbeat.Or(standard), Spread(fleetSize))
}

// State is what a Cluster's conditions are made from.
type State struct {
	Connected bool
	// LastSeen is set while the cluster is silent, unless it was never heard.
	LastSeen       time.Time
	APIError       string
	Bootstrapped   bool
	BootstrapError string
	// Conflict is true while two clusters use the key.
	Conflict bool
	Endpoint fleetv1.HeardEndpoint
	// Skew is how far the agent's clock is ahead of the hub's, in whole minutes.
	Skew time.Duration
}

// Reachable says whether the agent can be heard, and can reach its API server.
func (s State) Reachable() bool { return s.Connected && !s.Conflict && s.APIError == "" }

// Tracker follows one cluster.
type Tracker struct {
	State
	// lastHeartbeat is when this leader began to listen, until a heartbeat comes. lastSeen is never later than the real one.
	lastHeartbeat, lastSeen time.Time
	// interval is the one that the agent was last told, and so keeps to.
	interval  time.Duration
	leader    string
	ledAt     time.Time
	conflicts conflictDetector
}

// Resume carries on from a stored status. A cluster that was connected gets
// three full intervals to find the new leader.
func Resume(status *fleetv1.ClusterStatus, interval time.Duration, now time.Time) Tracker {
	t := Tracker{lastHeartbeat: now, interval: interval, State: State{
		Connected:      meta.IsStatusConditionTrue(status.Conditions, fleetv1.ConditionConnected),
		Bootstrapped:   meta.IsStatusConditionTrue(status.Conditions, fleetv1.ConditionBootstrapped),
		APIError:       failure(status, fleetv1.ConditionAPIAvailable),
		BootstrapError: failure(status, fleetv1.ConditionBootstrapped),
	}}
	t.resumeIdentity(status, now)
	if status.ClockSkew != nil {
		t.Skew = status.ClockSkew.Duration
	}
	if status.LastSeen != nil {
		t.LastSeen = status.LastSeen.Time
	}
	return t
}

func failure(status *fleetv1.ClusterStatus, conditionType string) string {
	condition := meta.FindStatusCondition(status.Conditions, conditionType)
	if condition != nil && condition.Status == metav1.ConditionFalse {
		return condition.Message
	}
	return ""
}

// Heartbeat notes a heartbeat, and the interval given in reply.
func (t *Tracker) Heartbeat(heartbeat messaging.Heartbeat, interval time.Duration, now time.Time) {
	t.Connected, t.LastSeen, t.interval = true, time.Time{}, interval
	t.lastHeartbeat, t.lastSeen = now, now
	t.noteIdentity(heartbeat, now)
	if t.Conflict {
		return
	}
	if heartbeat.Leading {
		t.leader, t.ledAt = heartbeat.Process, now
	} else if heartbeat.Process != t.leader && now.Sub(t.ledAt) < 2*interval {
		return // a standby, beside a leader that speaks for the cluster
	}
	t.APIError = messaging.Truncate(heartbeat.APIError)
	t.Skew = skew(t.Skew, heartbeat.Time, now)
	// A process that has only just started says neither, and changes nothing.
	if heartbeat.Bootstrapped || heartbeat.BootstrapError != "" {
		t.Bootstrapped, t.BootstrapError = heartbeat.Bootstrapped, messaging.Truncate(heartbeat.BootstrapError)
	}
}

// LastHeartbeat returns when the cluster was last heard, or else when this leader began to listen for it.
func (t *Tracker) LastHeartbeat() time.Time { return t.lastHeartbeat }

// Expire makes the cluster silent if it has missed too many beats, and says whether it did.
func (t *Tracker) Expire(now time.Time) bool {
	if !t.Connected || now.Sub(t.lastHeartbeat) <= messaging.MaxMissedHeartbeats*t.interval {
		return false
	}
	t.Disconnect()
	return true
}
