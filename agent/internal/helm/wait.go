package helm

import (
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
)

const pollInterval = 250 * time.Millisecond

var (
	jobKind    = batchv1.SchemeGroupVersion.WithKind("Job")
	podKind    = corev1.SchemeGroupVersion.WithKind("Pod")
	secretKind = corev1.SchemeGroupVersion.WithKind("Secret")
)

// hookResult is how a hook ended. The zero value is success.
type hookResult struct {
	// failure describes a run that failed.
	failure string
	// lost means that the hook was deleted before its result was seen, so it must run again.
	lost bool
}

// runsToCompletion says whether a hook's object is waited for. As in Helm, only Jobs and Pods are.
func runsToCompletion(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind() == jobKind || object.GroupVersionKind() == podKind
}

// awaitHook waits for a hook's Jobs and Pods. created holds those objects if this operation created them, and is nil if it is resuming.
func (o *operation) awaitHook(ctx context.Context, hook *runningHook, created []*unstructured.Unstructured) (hookResult, error) {
	timeout, deadline := o.request.timeout(), hook.Deadline
	if time.Now().After(deadline) && created == nil {
		// An earlier attempt reported the timeout. Wait again, but stop if the desired content changes.
		var cancel context.CancelFunc
		ctx, cancel = o.untilObsolete(ctx)
		defer cancel()
		deadline = time.Now().Add(max(timeout, time.Minute))
	}
	overdue := errors.New("the hook is overdue")
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, overdue)
	defer cancel()

	for i, ref := range hook.Objects {
		var known *unstructured.Unstructured
		if created != nil {
			known = created[i]
		}
		result, err := o.awaitObject(ctx, ref, known)
		if errors.Is(err, overdue) {
			return result, hookError{event: hook.Event, path: hook.Path, cause: &Error{
				HookRunning: true,
				Message: fmt.Sprintf("%s did not finish within %s, and is left to run; "+
					"look at it in the cluster, or raise timeout", ref, timeout),
			}}
		} else if err != nil || result != (hookResult{}) {
			return result, err
		}
	}
	return hookResult{}, nil
}

// awaitObject watches a Job or Pod until it ends. A poll could miss the failure of one that is deleted as soon as it has finished.
func (o *operation) awaitObject(ctx context.Context, ref watch.Ref, live *unstructured.Unstructured) (result hookResult, err error) {
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (ended bool, err error) {
		if live == nil {
			if live, err = o.get(ctx, ref.Object()); err != nil {
				live, result.lost = nil, apierrors.IsNotFound(err)
				return result.lost, nil // a failed read is tried again
			}
		}
		result, ended = hookResultOf(live)
		if !ended {
			result, ended = o.watchHook(ctx, live)
		}
		live = nil
		return ended, nil
	})
	if err != nil {
		return result, context.Cause(ctx)
	}
	return result, nil
}

// watchHook follows an object from the state that was last seen, until it ends or the watch does.
func (o *operation) watchHook(ctx context.Context, seen *unstructured.Unstructured) (result hookResult, ended bool) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(seen.GroupVersionKind().GroupVersion().WithKind(seen.GetKind() + "List"))
	events, err := o.watcher.Watch(impersonate.Agent(ctx), list, client.InNamespace(seen.GetNamespace()),
		client.MatchingFields{"metadata.name": seen.GetName()},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: seen.GetResourceVersion()}})
	if err != nil {
		return result, false
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		live, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == apiwatch.Error {
			break
		}
		if result, ended = hookResultOf(live); ended {
			return result, true
		}
		if event.Type == apiwatch.Deleted {
			return hookResult{failure: describe(live) + " was deleted before it finished"}, true
		}
	}
	return result, false
}

func hookResultOf(live *unstructured.Unstructured) (result hookResult, ended bool) {
	if live.GroupVersionKind() == podKind {
		phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
		if phase == string(corev1.PodFailed) {
			return hookResult{failure: describe(live) + " failed; read its logs"}, true
		}
		return result, phase == string(corev1.PodSucceeded)
	}
	var job batchv1.Job
	if runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &job) != nil {
		return result, false
	}
	for _, condition := range job.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && condition.Type == batchv1.JobFailed {
			return hookResult{failure: fmt.Sprintf("%s failed (%s); read the logs of its pods", describe(live), condition.Reason)}, true
		}
		ended = ended || condition.Status == corev1.ConditionTrue && condition.Type == batchv1.JobComplete
	}
	return result, ended
}

// awaitDeletion waits until objects have gone.
func (r *Release) awaitDeletion(ctx context.Context, refs []watch.Ref, timeout time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, ref := range refs {
		err := wait.PollUntilContextCancel(waiting, pollInterval, true, func(context.Context) (bool, error) {
			_, err := r.metadata(ctx, ref.Object())
			return apierrors.IsNotFound(err), nil
		})
		if err != nil {
			return plainError("%s did not go away within %s; look at its finalizers, or raise timeout", ref, timeout)
		}
	}
	return nil
}
