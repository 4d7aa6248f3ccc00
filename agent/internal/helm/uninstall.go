package helm

import (
	"cmp"
	"context"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/resource"

	"pennant.dev/pennant/agent/internal/deletion"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// headStart is how long the rest of a release waits for its custom resources to go.
const headStart = time.Minute

// Uninstall runs a release's delete hooks and asks for its objects to be deleted,
// all but those that hold data. It keeps the history, so that Sweep can finish
// the work even after a restart.
func (r *Release) Uninstall(ctx context.Context, history History, timeout time.Duration) error {
	s, err := r.open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	s.records.history = history
	r.cluster.mapper.Reset()

	o := outcome{began: time.Now(), timeout: timeout, reason: agentv1.ReasonUninstallFailed}
	if o.attempt, o.err = s.records.load(history.Latest().Revision); o.err != nil {
		return s.explain(o)
	}
	resumed := history.Latest().Status == Uninstalling
	if resumed {
		// These have run, and what they need may be gone.
		for _, hook := range o.attempt.Hooks {
			hook.Events = slices.DeleteFunc(hook.Events, func(event release.HookEvent) bool { return event == release.HookPreDelete })
		}
	}
	_, deployed := history.LastGood()
	uninstall := action.NewUninstall(s.configuration())
	uninstall.KeepHistory, uninstall.Timeout = true, timeout
	uninstall.DisableHooks = !deployed && !resumed
	_, err = uninstall.Run(r.name)
	o.err = cmp.Or(err, s.records.unsaved)
	return s.explain(o)
}

// DeleteWithPropagationPolicy is what Helm calls to delete a release's objects.
// Custom resources get a head start, since their finalizers may need a controller
// that is part of the same release.
func (s *session) DeleteWithPropagationPolicy(list kube.ResourceList, _ metav1.DeletionPropagation) (*kube.Result, []error) {
	custom := list.Filter(func(info *resource.Info) bool { return !s.Client.Scheme().Recognizes(info.Mapping.GroupVersionKind) })
	// Whatever fails or lingers here is met again below, and by Sweep.
	if result, err := s.prune(custom, deletion.Uninstall); err == nil {
		going := custom.Filter(func(info *resource.Info) bool { return slices.Contains(result.Going, watch.RefTo(objectOf(info))) })
		_ = s.await(going, headStart, "go away", s.gone)
	}
	if _, err := s.prune(list, deletion.Uninstall); err != nil {
		return nil, []error{s.because(err)}
	}
	return &kube.Result{}, nil
}

// Sweep deletes what is left of an uninstalled release, from any of its revisions,
// and names the objects that it found. When there are none it deletes the history.
func (r *Release) Sweep(ctx context.Context, history History, deleteData bool) ([]string, error) {
	s, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	found, err := s.sweep(history, deleteData)
	if err == nil && len(found) == 0 {
		err = r.Forget(ctx, history)
	}
	slices.Sort(found)
	return found, s.explain(outcome{err: err, reason: agentv1.ReasonUninstallFailed})
}

func (s *session) sweep(history History, deleteData bool) ([]string, error) {
	var all kube.ResourceList
	for _, record := range slices.Backward(history) {
		objects, err := s.stored(record)
		if err != nil {
			return nil, err
		}
		all = append(all, objects.Difference(all)...)
		clear(s.records.loaded)
	}
	mode := deletion.Uninstall
	if deleteData {
		crds, err := s.createdCRDs()
		if err != nil {
			return nil, err
		}
		mode, all = deletion.DeleteData, append(all, crds...)
	}
	result, err := s.prune(all, mode)
	found := make([]string, len(result.Going))
	for i, ref := range result.Going {
		found[i] = ref.String()
	}
	return found, err
}
