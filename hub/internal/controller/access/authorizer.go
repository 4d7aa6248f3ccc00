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

// SessionAuthorizer tells the broker which key may open exec sessions on which cluster. It works on
// every replica of the hub, leader or not. Cache must belong to the manager that Setup was given.
type SessionAuthorizer struct{ Cache cache.Cache }

// Admit returns the cluster on which a request's key may open sessions, and until when. The cluster is "" if it may not.
func (a SessionAuthorizer) Admit(ctx context.Context, request types.UID, key string) (cluster string, until time.Time) {
	var found fleetv1.AccessRequestList
	err := a.Cache.List(ctx, &found, client.MatchingFields{byUID: string(request)}, client.UnsafeDisableDeepCopy)
	if err != nil || len(found.Items) == 0 {
		return "", time.Time{}
	}
	r := &found.Items[0]
	if allowsSessions(r) && r.Spec.Key == key && time.Now().Before(r.Status.ExpiresAt.Time) {
		return r.Spec.Cluster, r.Status.ExpiresAt.Time
	}
	return "", time.Time{}
}

// OnClose calls closed for each request whose key Admit has stopped admitting.
func (a SessionAuthorizer) OnClose(ctx context.Context, closed func(request types.UID)) error {
	informer, err := a.Cache.GetInformer(ctx, &fleetv1.AccessRequest{})
	if err != nil {
		return fmt.Errorf("watching AccessRequests: %w", err)
	}
	changed := func(before, after any) {
		if missed, ok := before.(toolscache.DeletedFinalStateUnknown); ok {
			before = missed.Obj
		}
		was, _ := before.(*fleetv1.AccessRequest)
		is, _ := after.(*fleetv1.AccessRequest)
		if allowsSessions(was) && (!allowsSessions(is) || is.UID != was.UID) {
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
