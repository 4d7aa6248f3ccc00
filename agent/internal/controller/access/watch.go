package access

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
)

// retryInterval is the pause after a failed list, as of a kind whose CRD is not installed yet.
const retryInterval = 5 * time.Second

// targetWatch watches one template's target. The reconciler's lock guards report.
type targetWatch struct {
	report messaging.TargetReport
	synced chan struct{}
	stop   context.CancelFunc
}

// watchTargets watches these workloads and no others. It returns once each has been listed.
func (r *reconciler) watchTargets(ctx context.Context, targets []agentv1.AccessTarget) error {
	var pending []chan struct{}
	r.mu.Lock()
	for target, w := range r.targets {
		if !slices.Contains(targets, target) {
			w.stop()
			delete(r.targets, target)
		}
	}
	for _, target := range targets {
		if r.targets[target] == nil {
			r.targets[target] = r.watchTarget(target)
		}
		pending = append(pending, r.targets[target].synced)
	}
	r.mu.Unlock()

	for _, synced := range pending {
		select {
		case <-synced:
		case <-r.ctx.Done():
			return msgclient.ErrNotLeading
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (r *reconciler) watchTarget(target agentv1.AccessTarget) *targetWatch {
	ctx, stop := context.WithCancel(r.ctx)
	w := &targetWatch{synced: make(chan struct{}), stop: stop}
	synced := sync.OnceFunc(func() { close(w.synced) })
	resource, _ := meta.UnsafeGuessKindToResource(kindOf(target)) // right for the four kinds that a target may have
	go watchObject(ctx, r.metadata.Resource(resource).Namespace(target.Namespace), target.Name, func(found bool, err error) {
		report := messaging.TargetReport{AccessTarget: target, Found: found}
		if err != nil {
			report.Unreadable = messaging.Truncate(err.Error())
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if w.report != report {
			w.report = report
			r.changed()
		}
		synced()
	})
	return w
}

// watchObject calls onChange on every change to one object, until ctx ends. Its watch names
// the object and carries only metadata, so it costs the same in a cluster of any size.
func watchObject(ctx context.Context, kind metadata.ResourceInterface, name string, onChange func(found bool, err error)) {
	for ctx.Err() == nil {
		pause := retryInterval
		err := listAndWatch(ctx, kind, name, onChange)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			pause = time.Second
		case apierrors.IsNotFound(err):
			onChange(false, nil)
		default:
			onChange(false, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func listAndWatch(ctx context.Context, kind metadata.ResourceInterface, name string, onChange func(bool, error)) error {
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
	list, err := kind.List(ctx, options)
	if err != nil {
		return err
	}
	options.ResourceVersion = list.ResourceVersion
	watcher, err := kind.Watch(ctx, options)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	onChange(len(list.Items) > 0, nil)
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			break // the caller lists again
		}
		onChange(event.Type != watch.Deleted, nil)
	}
	return nil
}
