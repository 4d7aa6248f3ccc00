package enrol

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// expiredRetention is how long an expired token is kept, so that an agent that uses it is told that it has expired.
const expiredRetention = 30 * 24 * time.Hour

type tokenReconciler struct {
	client   client.Client
	endpoint func() messaging.Endpoint
	clock    clock.PassiveClock
}

// SetupTokens starts the controller for JoinTokens. It puts the hub's endpoint in their status, and deletes them long after they expire.
func SetupTokens(mgr manager.Manager, endpoint func() messaging.Endpoint, clock clock.PassiveClock) error {
	r := &tokenReconciler{client: mgr.GetClient(), endpoint: endpoint, clock: clock}
	return builder.ControllerManagedBy(mgr).For(&fleetv1.JoinToken{}).Complete(reconcile.AsReconciler(r.client, r))
}

func (r *tokenReconciler) Reconcile(ctx context.Context, token *fleetv1.JoinToken) (reconcile.Result, error) {
	now, next := r.clock.Now(), token.Expiry()
	if !now.Before(next) {
		next = next.Add(expiredRetention)
	}
	if !now.Before(next) {
		return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, token))
	}

	before, endpoint := token.Status.DeepCopy(), r.endpoint()
	token.Status.Addresses = endpoint.Addresses
	token.Status.CAPin, token.Status.AlsoTrust = endpoint.CAPin, endpoint.AlsoTrust
	token.Status.ExpiresAt = new(metav1.NewTime(token.Expiry().Truncate(time.Second)))
	status, reason, message := readiness(token, now)
	meta.SetStatusCondition(&token.Status.Conditions, metav1.Condition{
		Type: fleetv1.ConditionReady, Status: status, Reason: reason, Message: message, ObservedGeneration: token.Generation,
	})
	if !equality.Semantic.DeepEqual(*before, token.Status) {
		if err := r.client.Status().Update(ctx, token); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return reconcile.Result{}, fmt.Errorf("saving status: %w", err)
		}
	}
	return reconcile.Result{RequeueAfter: next.Sub(now)}, nil
}

func readiness(token *fleetv1.JoinToken, now time.Time) (status metav1.ConditionStatus, reason, message string) {
	switch {
	case token.UsedUp() && token.Shared():
		return metav1.ConditionFalse, fleetv1.ReasonUsed, "The token has no uses left; " + newTokenHint(token)
	case token.UsedUp():
		return metav1.ConditionFalse, fleetv1.ReasonUsed, "Cluster " + token.Spec.ClusterName + " has used the token"
	case !now.Before(token.Expiry()):
		return metav1.ConditionFalse, fleetv1.ReasonExpired, "The token has expired; " + newTokenHint(token)
	case token.Shared():
		return metav1.ConditionTrue, fleetv1.ReasonOpen, "Clusters can join, each under a name of its own"
	default:
		return metav1.ConditionTrue, fleetv1.ReasonUnused, "One cluster can join as " + token.Spec.ClusterName
	}
}
