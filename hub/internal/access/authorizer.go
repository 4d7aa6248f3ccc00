package access

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// Door knows which key may visit which cluster. It works on every replica of the
// hub, leader or not, in a manager that Setup was given.
type Door struct{ Cache cache.Cache }

// Admit returns the cluster that a request's key may visit and until when, or else "".
func (a Door) Admit(ctx context.Context, request types.UID, key string) (cluster string, until time.Time) {
	var found fleetv1.AccessRequestList
	if a.Cache.List(ctx, &found, client.MatchingFields{byUID: string(request)}, client.UnsafeDisableDeepCopy) != nil || len(found.Items) == 0 {
		return "", time.Time{}
	}
	if r := &found.Items[0]; allowsSessions(r) && r.Spec.Key == key && time.Now().Before(r.Status.ExpiresAt.Time) {
		return r.Spec.Cluster, r.Status.ExpiresAt.Time
	}
	return "", time.Time{}
}

// OnClose calls back with each request whose key is let in no more, once Admit knows it.
func (a Door) OnClose(ctx context.Context, closed func(request types.UID)) error {
	informer, err := a.Cache.GetInformer(ctx, &fleetv1.AccessRequest{})
	if err != nil {
		return fmt.Errorf("watching AccessRequests: %w", err)
	}
	changed := func(before, after any) {
		if missed, ok := before.(toolscache.DeletedFinalStateUnknown); ok {
			before = missed.Obj
		}
		was, _ := before.(*fleetv1.AccessRequest)
		if is, _ := after.(*fleetv1.AccessRequest); allowsSessions(was) && (!allowsSessions(is) || is.UID != was.UID) {
			closed(was.UID)
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		UpdateFunc: changed,
		DeleteFunc: func(before any) { changed(before, nil) },
	})
	return err
}

func allowsSessions(request *fleetv1.AccessRequest) bool {
	return request != nil && request.Spec.Key != "" && !request.Withdrawn() &&
		request.Status.Phase == fleetv1.AccessActive && request.Status.ExpiresAt != nil
}
