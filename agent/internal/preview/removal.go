package preview

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/agent/internal/deletion"
	"pennant.dev/pennant/agent/internal/watch"
)

// noteKept notes which of the objects that a release drops would stay in the cluster.
func (c *comparison) noteKept(ctx context.Context, before, after []*unstructured.Unstructured) error {
	wanted := byName(after)
	dropped := slices.DeleteFunc(slices.Clone(before), func(object *unstructured.Unstructured) bool {
		return wanted[nameOf(watch.RefTo(object))] != nil
	})
	pruner := deletion.Pruner{Client: c.client, Owns: func(metav1.Object) bool { return true }}
	result, err := pruner.Preview(ctx, dropped, deletion.Upgrade)
	for _, kept := range result.Kept {
		c.notes[nameOf(kept.Ref)] = "would leave the App, and be kept: " + kept.Reason
	}
	return err
}
