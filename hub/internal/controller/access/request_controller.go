package access

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// requestReconciler decides requests, and keeps their records.
type requestReconciler struct {
	Options
	client  client.Client
	handler *Handler
	events  events.EventRecorder
}

// Reconcile implements reconcile.ObjectReconciler.
func (r *requestReconciler) Reconcile(ctx context.Context, request *fleetv1.AccessRequest) (reconcile.Result, error) {
	if !finished(request) {
		if err := r.updateStatus(ctx, request); err != nil {
			return reconcile.Result{}, ignoreStale(err)
		}
	}
	if request.Status.Phase.Over() {
		return reconcile.Result{}, ignoreStale(r.setFinalizer(ctx, request, false))
	}
	return reconcile.Result{RequeueAfter: max(nextDeadline(request).Sub(r.Clock.Now()), time.Millisecond)}, nil
}

func (r *requestReconciler) updateStatus(ctx context.Context, request *fleetv1.AccessRequest) error {
	s, err := r.observe(ctx, request)
	if err != nil {
		return err
	}
	status := decide(s, r.Clock.Now())
	if status.Granted != nil && !status.Phase.Over() && request.DeletionTimestamp == nil {
		if err := r.setFinalizer(ctx, request, true); err != nil {
			return err
		}
	}
	if equality.Semantic.DeepEqual(request.Status, status) {
		return nil
	}
	was := request.Status.Phase
	status.DeepCopyInto(&request.Status)
	if err := r.client.Status().Update(ctx, request); err != nil {
		return fmt.Errorf("saving status: %w", err)
	}
	if status.Phase != was {
		r.recordEvent(ctx, request)
	}
	return nil
}

func (r *requestReconciler) observe(ctx context.Context, request *fleetv1.AccessRequest) (inputs, error) {
	s := inputs{request: request, report: r.handler.report(request.Spec.Cluster), endpoint: r.Endpoint()}
	if request.Status.Phase.Over() {
		return s, nil
	}
	// A denial is final, so it must not rest on a stale cache.
	stored := &fleetv1.AccessTemplate{}
	err := r.Live.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: request.Spec.Template}, stored)
	if err == nil {
		s.template = r.handler.templates.get(stored)
	} else if !isNotFound(err, request.Spec.Template) {
		return s, fmt.Errorf("reading the template: %w", err)
	}
	cluster := &fleetv1.Cluster{}
	err = r.Live.Get(ctx, client.ObjectKey{Name: request.Spec.Cluster}, cluster)
	if err == nil {
		s.cluster = cluster
	} else if !isNotFound(err, request.Spec.Cluster) {
		return s, fmt.Errorf("reading the Cluster: %w", err)
	}
	if request.Status.Granted != nil || request.Withdrawn() {
		return s, nil
	}

	others, err := unfinishedOn(ctx, r.client, request.Spec.Cluster)
	if err != nil {
		return s, err
	}
	for i := range others {
		if others[i].Status.Granted != nil {
			s.openGrants++
		}
	}
	s.policyDenial, err = checkPolicy(ctx, r.Live, request)
	return s, err
}

// setFinalizer adds or removes the finalizer.
func (r *requestReconciler) setFinalizer(ctx context.Context, request *fleetv1.AccessRequest, present bool) error {
	before, change := request.DeepCopy(), controllerutil.RemoveFinalizer
	if present {
		change = controllerutil.AddFinalizer
	}
	if !change(request, fleetv1.FinalizerRevoke) {
		return nil
	}
	return r.client.Patch(ctx, request, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// recordEvent reports a new phase in an event and in the log. Neither quotes a command, which may hold a secret.
func (r *requestReconciler) recordEvent(ctx context.Context, request *fleetv1.AccessRequest) {
	spec, status := &request.Spec, &request.Status
	eventType := corev1.EventTypeNormal
	if status.Phase == fleetv1.AccessDenied {
		eventType = corev1.EventTypeWarning
	}
	ready := meta.FindStatusCondition(status.Conditions, fleetv1.ConditionReady)
	r.events.Eventf(request, nil, eventType, ready.Reason, string(status.Phase), "%s", messaging.Truncate(ready.Message))
	log.FromContext(ctx).Info("Access is "+string(status.Phase), "uid", request.UID, "requester", spec.Requester, "why", spec.Reason,
		"approvedBy", request.Annotations[fleetv1.AnnotationApprovedBy],
		"cluster", spec.Cluster, "pod", status.Pod, "message", ready.Message)
}

// ignoreStale drops the error of an object that has changed, since that change causes another reconcile.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// isNotFound is also true of a name that no object can have, which the client refuses to ask for.
func isNotFound(err error, name string) bool {
	return apierrors.IsNotFound(err) || len(validation.IsDNS1123Subdomain(name)) > 0
}
