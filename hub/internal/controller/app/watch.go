package app

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/revision"
	"pennant.dev/pennant/hub/internal/state"
)

type workQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// SetLatest takes the revision controller's result for an App, and has it stored if it is new.
func (r *Reconciler) SetLatest(key client.ObjectKey, result revision.Result) {
	if !result.Changed() {
		r.results.delete(key)
		return
	}
	// A repeat is already being stored, and a second reconcile at once would store nothing but progress.
	isNew := !result.Repeats(r.results.get(key))
	r.results.set(key, result)
	r.enqueue(key, delayUnless(isNew))
}

// AppEvents enqueues an App when it changes. A request or a deletion is enqueued at once. A new spec is delayed,
// because SetLatest usually follows within milliseconds. A new status is delayed, because this controller usually wrote it.
func (r *Reconciler) AppEvents() handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, _ workQueue) {
			r.syncer.Store.NoteApp(e.Object.(*fleetv1.App), r.grants.ScopeOf)
			r.enqueue(client.ObjectKeyFromObject(e.Object), delayUnless(e.IsInInitialList))
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ workQueue) {
			before, after := e.ObjectOld, e.ObjectNew
			r.syncer.Store.NoteApp(after.(*fleetv1.App), r.grants.ScopeOf)
			deleted := after.GetDeletionTimestamp() != nil && before.GetGeneration() != after.GetGeneration()
			r.enqueue(client.ObjectKeyFromObject(after), delayUnless(deleted || !maps.Equal(requestsOn(before), requestsOn(after))))
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ workQueue) {
			r.syncer.Store.ForgetAdopter(e.Object.(*fleetv1.App).Reference())
			r.enqueue(client.ObjectKeyFromObject(e.Object), 0)
		},
	}
}

// requestsOn returns an App's annotations, which is how people pause, approve, resume, undo and confirm.
func requestsOn(app client.Object) map[string]string {
	requests := fleetv1.WithoutAttributions(app.GetAnnotations())
	delete(requests, corev1.LastAppliedConfigAnnotation)
	return requests
}

// RevisionEvents enqueues the App of a revision that changes. It is delayed, since SetLatest follows a new latest revision.
func (r *Reconciler) RevisionEvents() handler.EventHandler {
	enqueue := func(revision client.Object) {
		r.enqueue(client.ObjectKey{Namespace: revision.GetNamespace(), Name: revision.(*fleetv1.AppRevision).Spec.App}, state.ProgressDelay)
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, _ workQueue) { enqueue(e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ workQueue) { enqueue(e.ObjectNew) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ workQueue) { enqueue(e.Object) },
	}
}

func delayUnless(immediate bool) time.Duration {
	if immediate {
		return 0
	}
	return state.ProgressDelay
}

func (r *Reconciler) enqueue(key client.ObjectKey, delay time.Duration) {
	r.queue.AddWithOpts(priorityqueue.AddOpts{After: delay}, reconcile.Request{NamespacedName: key})
}
