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
	if err := r.client.Get(ctx, request.NamespacedName, grant); apierrors.IsNotFound(err) {
		r.forget(request.Name)
		r.changed()
		return reconcile.Result{}, r.deleteOrphan(ctx, request.Name)
	} else if err != nil || grant.Status.EndedAt != nil {
		return reconcile.Result{}, err
	}

	before, l := grant.Status.DeepCopy(), r.lifetimeOf(grant)
	if err := r.step(ctx, grant, l); err != nil {
		return reconcile.Result{}, err
	}
	if !equality.Semantic.DeepEqual(before, &grant.Status) {
		if err := r.client.Status().Update(ctx, grant); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return reconcile.Result{}, nil // its watch brings it round again
		} else if err != nil {
			return reconcile.Result{}, fmt.Errorf("saving status: %w", err)
		}
		r.changed()
	}
	if grant.Status.Reason != before.Reason {
		log.FromContext(ctx).Info("Access is "+grant.Status.Reason, "request", grant.Spec.Request, "requester", grant.Spec.Requester, "pod", grant.Status.Pod)
	}
	return reconcile.Result{RequeueAfter: min(max(-r.clock.Since(l.deadline), time.Millisecond), maxRequeue)}, nil
}

// step moves a grant on, and says in its status where that leaves it.
func (r *reconciler) step(ctx context.Context, grant *agentv1.AccessGrant, l *lifetime) error {
	if l.ended() == nil {
		// Giving stops at the deadline, so a call that hangs does not make the end late.
		giving, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(l.ctx, stop)()

		err := r.grantAccess(r.keeper.Confine(giving, grant.Spec.Grant), grant, l)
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
	grant.Status.Reason, grant.Status.Message, grant.Status.EndedAt = cause.reason, cause.message, new(r.hubTime(grant, l))
	return nil
}

// grantAccess takes the next step towards access. The pod is stored before anything names
// it, so it stays the same whenever the agent restarts.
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
		if status.Message, err = clonePending(pod, status.Container); status.Message != "" || err != nil {
			return err
		}
	}
	if err := r.bind(ctx, grant); err != nil {
		return err
	}
	status.Reason, status.StartedAt = agentv1.ReasonGranted, new(r.hubTime(grant, l))
	return nil
}

// podOf returns the granted pod. The Role knows it only by name, which a StatefulSet gives to its successor.
func (r *reconciler) podOf(ctx context.Context, grant *agentv1.AccessGrant) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	err := r.client.Get(ctx, client.ObjectKey{Namespace: grant.Spec.Target.Namespace, Name: grant.Status.Pod}, pod)
	if apierrors.IsNotFound(err) || err == nil && string(pod.UID) != grant.Status.PodUID {
		return nil, endf(agentv1.ReasonPodNotFound, "Pod %s has gone, and access never moves to another; make a new request", grant.Status.Pod)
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
			return "", nil // it may never get further, and the log says why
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

// endIfRefused makes a lasting failure of an error that trying again would not mend.
func endIfRefused(err error, what string) error {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) {
		return endf(agentv1.ReasonGrantFailed, "The cluster refused %s: %v", what, err)
	}
	return err
}
