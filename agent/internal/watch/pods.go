package watch

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// podLimit bounds the memory that a very large workload can take.
const podLimit = 500

// PodSet is the pods of one workload.
type PodSet struct {
	Namespace string
	Selector  labels.Selector
}

// TrackPods sets the pods whose changes enqueue the owner. The pods are not cached.
func (w *Watcher) TrackPods(owner types.NamespacedName, sets []PodSet) {
	w.mu.Lock()
	defer w.mu.Unlock()
	tracked := w.stateOf(owner)
	for _, s := range tracked.pods {
		delete(w.watches[s].listeners, owner)
	}
	tracked.pods = nil
	for _, set := range sets {
		s := scope{kind: corev1.SchemeGroupVersion.WithKind("Pod"), namespace: set.Namespace, selector: set.Selector.String()}
		w.watchFor(s).listeners[owner] = struct{}{}
		tracked.pods = append(tracked.pods, s)
	}
	w.stopIdleWatches()
}

// Pods reads the first 500 pods of a set, live.
func (w *Watcher) Pods(ctx context.Context, set PodSet) ([]corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var pods corev1.PodList
	err := w.reader.List(ctx, &pods,
		client.InNamespace(set.Namespace), client.MatchingLabelsSelector{Selector: set.Selector}, client.Limit(podLimit))
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return pods.Items, nil
}
