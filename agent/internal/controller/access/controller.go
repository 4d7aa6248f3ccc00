package access

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// maxRequeue bounds how late a deadline is noticed after the clock has jumped past it.
const maxRequeue = 4 * time.Second

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	grant := &agentv1.AccessGrant{}
	err := r.client.Get(ctx, request.NamespacedName, grant)
	if apierrors.IsNotFound(err) {
		r.forget(request.Name)
		r.changed()
		return reconcile.Result{}, r.deleteOrphan(ctx, request.Name)
	}
	if err != nil || grant.Status.EndedAt != nil {
		return reconcile.Result{}, err
	}

	before := grant.Status.DeepCopy()
	l := r.lifetimeOf(grant)
	if err := r.step(ctx, grant, l); err != nil {
		return reconcile.Result{}, err
	}
	if !equality.Semantic.DeepEqual(before, &grant.Status) {
		err := r.client.Status().Update(ctx, grant)
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return reconcile.Result{}, nil // the change causes another reconcile
		}
		if err != nil {
			return reconcile.Result{}, fmt.Errorf("saving status: %w", err)
		}
		r.changed()
	}
	if grant.Status.Reason != before.Reason {
		log.FromContext(ctx).Info("Access is "+grant.Status.Reason,
			"request", grant.Spec.Request, "requester", grant.Spec.Requester, "pod", grant.Status.Pod)
	}
	left := -r.clock.Since(l.deadline)
	return reconcile.Result{RequeueAfter: min(max(left, time.Millisecond), maxRequeue)}, nil
}

// step grants the access or ends it, and updates the grant's status.
func (r *reconciler) step(ctx context.Context, grant *agentv1.AccessGrant, l *lifetime) error {
	if l.ended() == nil {
		// The deadline cancels these calls, so one that hangs cannot delay the end of the access.
		granting, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(l.ctx, stop)()

		err := r.grantAccess(r.installations.Impersonate(granting, grant.Spec.Grant), grant, l)
		if cause, ok := errors.AsType[*endError](err); ok {
			l.end(cause)
		} else if l.ended() == nil {
			return err
		}
	}
	cause := l.ended()
	if cause == nil {
		return l.ctx.Err() // the controller is stopping
	}
	if err := r.deleteGranted(ctx, grant.Spec.Target.Namespace, grant.Name); err != nil {
		return err
	}
	grant.Status.Reason, grant.Status.Message = cause.reason, cause.message
	grant.Status.EndedAt = new(r.hubTime(grant, l))
	return nil
}

// grantAccess takes the next step towards access. The pod's name is stored before
// the Role or the clone is created, so a restarted agent chooses no other pod.
func (r *reconciler) grantAccess(ctx context.Context, grant *agentv1.AccessGrant, l *lifetime) error {
	status := &grant.Status
	if status.Pod == "" {
		status.Reason = agentv1.ReasonGranting
		return r.choosePod(ctx, grant)
	}
	l.watchPod.Do(func() {
		pods := r.metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(grant.Spec.Target.Namespace)
		name := grant.Name
		go watchObject(l.ctx, pods, status.Pod, func(bool, error) { r.enqueue(name) })
	})
	if status.PodUID == "" {
		return r.createClone(ctx, grant, -r.clock.Since(l.deadline))
	}
	pod, err := r.podOf(ctx, grant)
	if err != nil || status.StartedAt != nil {
		return err
	}
	if grant.Spec.Mode == agentv1.AccessClone {
		status.Message, err = clonePending(pod, status.Container)
		if status.Message != "" || err != nil {
			return err
		}
	}
	if err := r.bind(ctx, grant); err != nil {
		return err
	}
	status.Reason, status.StartedAt = agentv1.ReasonGranted, new(r.hubTime(grant, l))
	return nil
}

// podOf returns the granted pod. It checks the UID, since a StatefulSet gives the same name to a replacement.
func (r *reconciler) podOf(ctx context.Context, grant *agentv1.AccessGrant) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	err := r.client.Get(ctx, client.ObjectKey{Namespace: grant.Spec.Target.Namespace, Name: grant.Status.Pod}, pod)
	if apierrors.IsNotFound(err) || err == nil && string(pod.UID) != grant.Status.PodUID {
		return nil, endf(agentv1.ReasonPodNotFound,
			"Pod %s has gone, and access never moves to another; make a new request", grant.Status.Pod)
	}
	return pod, err
}

// clonePending says what a clone waits for, or nothing once there is a container to enter or a log to read.
func clonePending(pod *corev1.Pod, container string) (string, error) {
	if pod.Status.Phase == corev1.PodFailed {
		return "", endf(agentv1.ReasonGrantFailed, "The clone %s failed: %s %s", pod.Name, pod.Status.Reason, pod.Status.Message)
	}
	cause := "its containers are starting"
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			cause = "it cannot be scheduled: " + condition.Message
		}
	}
	for _, init := range pod.Status.InitContainerStatuses {
		if init.RestartCount > 0 {
			return "", nil // an init container keeps failing, and its log says why
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		switch waiting := c.State.Waiting; {
		case c.Name != container:
		case c.State.Running != nil || c.State.Terminated != nil || c.RestartCount > 0 || c.LastTerminationState.Terminated != nil:
			return "", nil
		case waiting != nil && waiting.Message != "":
			cause = waiting.Message
		}
	}
	return messaging.Truncate("Waiting for the clone " + pod.Name + ": " + cause), nil
}

// endIfRefused turns an error that a retry would not fix into the end of the grant.
func endIfRefused(err error, what string) error {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) {
		return endf(agentv1.ReasonGrantFailed, "The cluster refused %s: %v", what, err)
	}
	return err
}
