package state

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// Queue is a controller's work queue. A key that is added twice keeps the earlier time and the higher priority.
type Queue interface {
	AddWithOpts(priorityqueue.AddOpts, ...reconcile.Request)
}

// urgency says how soon a status should follow a change. Routine changes wait in the
// queue, so that many of them cost one write. The larger the fleet, the longer they wait.
type urgency int

const (
	// urgencyTransient is news from a cluster that is still changing, and is soon out of date.
	urgencyTransient urgency = iota
	// urgencyRoutine is any other news.
	urgencyRoutine
	// urgencyNow is a change that must be stored before the hub can go on. It does not wait.
	urgencyNow
	// urgencyFailure does not wait either. A Cluster with a failure goes to the head of its queue.
	urgencyFailure
)

// priority is 0 for urgencyNow, as it is for the keys that a watch adds.
func (u urgency) priority() int { return int(u - urgencyNow) }

const (
	// ProgressDelay is how much longer progress waits than other news, so that the outcome can replace it.
	ProgressDelay = time.Second
	// With 10,000 clusters, news waits for up to 3 s to reach an App's status, and 10 s to reach a Cluster's.
	appDelayPerCluster     = 300 * time.Microsecond
	clusterDelayPerCluster = time.Millisecond
	// A Cluster with many Apps is costly to write. With 100 it waits for 1 s more.
	clusterDelayPerApp = 10 * time.Millisecond
)

// urgencyOf classifies a change to an entry. Either entry may be nil.
func urgencyOf(before, after *fleetv1.ClusterApp, appChanged bool) urgency {
	switch {
	case hasFailed(after) && !hasFailed(before):
		return urgencyFailure
	case isChanging(after) && (appChanged || isChanging(before)):
		return urgencyTransient
	default:
		return urgencyRoutine
	}
}

func hasFailed(entry *fleetv1.ClusterApp) bool {
	return entry != nil && entry.State == fleetv1.StateFailed
}

// isChanging is false of an entry that the App's rollout follows, since the rollout needs each change to it.
func isChanging(entry *fleetv1.ClusterApp) bool {
	return entry != nil && !inRollout(entry) && (entry.State == fleetv1.StatePending || entry.State == fleetv1.StateProgressing)
}

func inRollout(entry *fleetv1.ClusterApp) bool {
	return entry.Attempt != nil || entry.InputChange != nil
}

func (s *Store) enqueueApp(app agentv1.AppReference, u urgency) {
	// Apps that keep failing must not take every worker from the others.
	enqueue(s.options.Apps, client.ObjectKey{Namespace: app.Namespace, Name: app.Name}, min(u, urgencyNow), s.appDelay())
}

// appDelay is how long routine news of an App waits in its queue, and at an agent that has just pulled.
func (s *Store) appDelay() time.Duration { return time.Duration(s.fleetSize()) * appDelayPerCluster }

// enqueueCluster needs the cluster's lock.
func (s *Store) enqueueCluster(c *clusterState, u urgency) {
	delay := time.Duration(s.fleetSize())*clusterDelayPerCluster + time.Duration(len(c.apps))*clusterDelayPerApp
	enqueue(s.options.Clusters, client.ObjectKey{Name: c.name}, u, delay)
}

func enqueue(queue Queue, key client.ObjectKey, u urgency, delay time.Duration) {
	if u >= urgencyNow {
		delay = 0
	} else if u == urgencyTransient {
		delay += ProgressDelay
	}
	queue.AddWithOpts(priorityqueue.AddOpts{After: delay, Priority: new(u.priority())}, reconcile.Request{NamespacedName: key})
}
