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

// recheck bounds how late a deadline is noticed after the clock has jumped past it.
const recheck = 4 * time.Second

// Reconcile implements reconcile.Reconciler.
func (t *term) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	grant := &agentv1.AccessGrant{}
	if err := t.client.Get(ctx, request.NamespacedName, grant); apierrors.IsNotFound(err) {
		t.forget(request.Name)
		t.changed()
		return reconcile.Result{}, t.sweep(ctx, request.Name)
	} else if err != nil || grant.Status.EndedAt != nil {
		return reconcile.Result{}, err
	}

	before, l := grant.Status.DeepCopy(), t.lifeOf(grant)
	if err := t.step(ctx, grant, l); err != nil {
		return reconcile.Result{}, err
	}
	if !equality.Semantic.DeepEqual(before, &grant.Status) {
		if err := t.client.Status().Update(ctx, grant); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return reconcile.Result{}, nil // its watch brings it round again
		} else if err != nil {
			return reconcile.Result{}, fmt.Errorf("saving status: %w", err)
		}
		t.changed()
	}
	if grant.Status.Reason != before.Reason {
		log.FromContext(ctx).Info("Access is "+grant.Status.Reason, "request", grant.Spec.Request, "requester", grant.Spec.Requester, "pod", grant.Status.Pod)
	}
	return reconcile.Result{RequeueAfter: min(max(-t.clock.Since(l.deadline), time.Millisecond), recheck)}, nil
}

// step moves a grant on, and says in its status where that leaves it.
func (t *term) step(ctx context.Context, grant *agentv1.AccessGrant, l *life) error {
	if l.ended() == nil {
		// Giving stops at the deadline, so a call that hangs does not make the end late.
		giving, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(l.ctx, stop)()

		err := t.give(t.keeper.Confine(giving, grant.Spec.Grant), grant, l)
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
	if err := t.takeBack(ctx, grant.Spec.Target.Namespace, grant.Name); err != nil {
		return err
	}
	grant.Status.Reason, grant.Status.Message, grant.Status.EndedAt = cause.reason, cause.message, new(t.hubTime(grant, l))
	return nil
}

// give takes the next step towards access. The pod is stored before anything names
// it, so it stays the same whenever the agent restarts.
func (t *term) give(ctx context.Context, grant *agentv1.AccessGrant, l *life) error {
	status := &grant.Status
	if status.Pod == "" {
		status.Reason = agentv1.ReasonGranting
		return t.choosePod(ctx, grant)
	}
	l.followPod.Do(func() {
		pods := t.metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(grant.Spec.Target.Namespace)
		name := grant.Name
		go follow(l.ctx, pods, status.Pod, func(bool, error) { t.wake(name) })
	})
	if status.PodUID == "" {
		return t.makeClone(ctx, grant, -t.clock.Since(l.deadline))
	}
	pod, err := t.podOf(ctx, grant)
	if err != nil || status.StartedAt != nil {
		return err
	}
	if grant.Spec.Mode == agentv1.AccessClone {
		if status.Message, err = starting(pod, status.Container); status.Message != "" || err != nil {
			return err
		}
	}
	if err := t.bind(ctx, grant); err != nil {
		return err
	}
	status.Reason, status.StartedAt = agentv1.ReasonGranted, new(t.hubTime(grant, l))
	return nil
}

// podOf returns the granted pod. The Role knows it only by name, which a StatefulSet gives to its successor.
func (t *term) podOf(ctx context.Context, grant *agentv1.AccessGrant) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	err := t.client.Get(ctx, client.ObjectKey{Namespace: grant.Spec.Target.Namespace, Name: grant.Status.Pod}, pod)
	if apierrors.IsNotFound(err) || err == nil && string(pod.UID) != grant.Status.PodUID {
		return nil, endf(agentv1.ReasonPodNotFound, "Pod %s has gone, and access never moves to another; make a new request", grant.Status.Pod)
	}
	return pod, err
}

// starting says what a clone waits for, or nothing once there is a container to enter or a log to read.
func starting(pod *corev1.Pod, container string) (string, error) {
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

// refused makes a lasting failure of an error that trying again would not mend.
func refused(err error, what string) error {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) {
		return endf(agentv1.ReasonGrantFailed, "The cluster refused %s: %v", what, err)
	}
	return err
}
