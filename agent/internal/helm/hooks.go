package helm

import (
	"context"
	"errors"
	"time"

	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/deletion"
)

const (
	pollInterval = 250 * time.Millisecond
	// leftoverTimeout limits the wait for an earlier run of a hook to be deleted.
	leftoverTimeout = time.Minute
)

// Create makes objects. It first clears away an earlier run of a hook, which
// Helm leaves behind under some delete policies and then trips over for ever.
func (s *session) Create(list kube.ResourceList) (*kube.Result, error) {
	for _, info := range list {
		if _, hook := objectOf(info).GetAnnotations()[release.HookAnnotation]; hook {
			if err := s.clearHook(info); err != nil {
				return nil, s.because(err)
			}
		}
	}
	result, err := s.Interface.Create(list)
	return result, s.because(err)
}

func (s *session) clearHook(info *resource.Info) error {
	if info.Name == "" {
		return nil
	}
	live, err := s.metadata(info)
	if err != nil || live.Annotations[release.HookAnnotation] == "" {
		return client.IgnoreNotFound(err)
	}
	if reason, err := deletion.NewInspector(s.Client).Destroys(s.ctx, live); reason != "" || err != nil {
		return err
	}
	if err := s.delete(live); err != nil {
		return err
	}
	return s.WaitForDelete(kube.ResourceList{info}, leftoverTimeout)
}

// Delete is what Helm calls to delete a hook, whose kind may not be served yet.
func (s *session) Delete(list kube.ResourceList) (*kube.Result, []error) {
	if len(list) == 0 {
		return &kube.Result{}, nil
	}
	return s.Interface.Delete(list)
}

// WatchUntilReady waits for a hook to finish. Helm's own would outlive the session.
func (s *session) WatchUntilReady(list kube.ResourceList, timeout time.Duration) error {
	return s.because(s.await(list, timeout, "finish", s.finished))
}

// WaitForDelete waits for a hook's objects to go.
func (s *session) WaitForDelete(list kube.ResourceList, timeout time.Duration) error {
	return s.because(s.await(list, timeout, "go away", s.gone))
}

func (s *session) gone(info *resource.Info) (bool, error) {
	_, err := s.metadata(info)
	return apierrors.IsNotFound(err), nil
}

// await polls each object until it is done. Others take their turn meanwhile.
func (s *session) await(list kube.ResourceList, timeout time.Duration, verb string, done func(*resource.Info) (bool, error)) error {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	for _, info := range list {
		err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
			ok, err := done(info)
			if !ok {
				s.endTurn()
			}
			return ok, err
		})
		if errors.Is(err, context.DeadlineExceeded) {
			return plainError("%s did not %s within %s; look at it in the cluster, or raise timeout", describe(objectOf(info)), verb, timeout)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// finished judges a hook as Helm does: only Jobs and Pods are waited for, and
// one that has been deleted is done. A failed read is tried again.
func (s *session) finished(info *resource.Info) (bool, error) {
	switch info.Mapping.GroupVersionKind {
	case batchv1.SchemeGroupVersion.WithKind("Job"):
		var job batchv1.Job
		missing := apierrors.IsNotFound(s.Client.Get(s.ctx, keyOf(info), &job))
		for _, condition := range job.Status.Conditions {
			if condition.Status == corev1.ConditionTrue && condition.Type == batchv1.JobComplete {
				return true, nil
			} else if condition.Status == corev1.ConditionTrue && condition.Type == batchv1.JobFailed {
				return true, plainError("%s failed (%s); read the logs of its pods", describe(objectOf(info)), condition.Reason)
			}
		}
		return missing, nil
	case corev1.SchemeGroupVersion.WithKind("Pod"):
		var pod corev1.Pod
		missing := apierrors.IsNotFound(s.Client.Get(s.ctx, keyOf(info), &pod))
		if pod.Status.Phase == corev1.PodFailed {
			return true, plainError("%s failed; read its logs", describe(objectOf(info)))
		}
		return missing || pod.Status.Phase == corev1.PodSucceeded, nil
	default:
		return true, nil
	}
}

// failedHook returns the hook that failed in an action that began at a given time, if any.
func failedHook(attempt *release.Release, began time.Time) *release.Hook {
	if attempt == nil {
		return nil
	}
	for _, hook := range attempt.Hooks {
		if hook.LastRun.Phase == release.HookPhaseFailed && !hook.LastRun.StartedAt.Time.Before(began) {
			return hook
		}
	}
	return nil
}
