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

// retryInterval is the pause after a failed look, as for a kind whose CRD has yet to come.
const retryInterval = 5 * time.Second

// targetWatch is what is known of one template's target. The term's lock guards report.
type targetWatch struct {
	report messaging.TargetReport
	synced chan struct{}
	stop   context.CancelFunc
}

// watchTargets watches these workloads and no others. It returns once each has been looked for.
func (r *reconciler) watchTargets(ctx context.Context, targets []agentv1.AccessTarget) error {
	var awaited []chan struct{}
	r.mu.Lock()
	for target, seen := range r.targets {
		if !slices.Contains(targets, target) {
			seen.stop()
			delete(r.targets, target)
		}
	}
	for _, target := range targets {
		if r.targets[target] == nil {
			r.targets[target] = r.watchTarget(target)
		}
		awaited = append(awaited, r.targets[target].synced)
	}
	r.mu.Unlock()

	for _, looked := range awaited {
		select {
		case <-looked:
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
	seen := &targetWatch{synced: make(chan struct{}), stop: stop}
	looked := sync.OnceFunc(func() { close(seen.synced) })
	resource, _ := meta.UnsafeGuessKindToResource(kindOf(target)) // right for the four kinds that a target may have
	go watchObject(ctx, r.metadata.Resource(resource).Namespace(target.Namespace), target.Name, func(found bool, err error) {
		report := messaging.TargetReport{AccessTarget: target, Found: found}
		if err != nil {
			report.Unreadable = messaging.Truncate(err.Error())
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if seen.report != report {
			seen.report = report
			r.changed()
		}
		looked()
	})
	return seen
}

// watchObject calls saw on every change to one object, until ctx ends. Its watch names
// the object and carries only metadata, so it costs the same in a cluster of any size.
func watchObject(ctx context.Context, kind metadata.ResourceInterface, name string, saw func(found bool, err error)) {
	for ctx.Err() == nil {
		pause := retryInterval
		switch err := listAndWatch(ctx, kind, name, saw); {
		case ctx.Err() != nil:
		case err == nil:
			pause = time.Second
		case apierrors.IsNotFound(err):
			saw(false, nil)
		default:
			saw(false, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func listAndWatch(ctx context.Context, kind metadata.ResourceInterface, name string, saw func(bool, error)) error {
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
	saw(len(list.Items) > 0, nil)
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			break // the next list makes up for it
		}
		saw(event.Type != watch.Deleted, nil)
	}
	return nil
}
