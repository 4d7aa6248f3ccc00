package operator

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/kube/deletion"
	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// Outcome is what would become of an Operator's objects, apart from those of its chart.
type Outcome struct {
	deletion.Result
	// Blocking are the objects that would block a removal.
	Blocking []deletion.Kept
}

// Preview says what the controller would delete and keep, if the Operator had the given spec. It writes nothing.
func Preview(ctx context.Context, c client.Client, installations *installation.Manager, operator *agentv1.Operator) (Outcome, error) {
	r := &reconciliation{reconciler: &reconciler{client: c, installations: installations}, operator: operator}
	own, others, err := r.listResources(ctx, teardownOrder(operator))
	if err != nil {
		return Outcome{}, err
	}
	retentions, err := r.retentionsOf(ctx, own)
	if err != nil {
		return Outcome{}, err
	}
	var o Outcome
	var kept []metav1.PartialObjectMetadata
	for _, object := range own {
		ref, retention := watch.RefTo(&object), retentions[object.UID]
		switch {
		case retention.undecided && operator.Spec.Remove != nil:
			o.Blocking = append(o.Blocking, deletion.Kept{Ref: ref, Reason: "it may hold data, and has no keep"})
		case retention.reason != "":
			o.Kept = append(o.Kept, deletion.Kept{Ref: ref, Reason: retention.reason})
			kept = append(kept, object)
		default:
			o.Going = append(o.Going, ref)
		}
	}
	if operator.Spec.Remove == nil {
		return o, nil
	}
	for _, object := range others {
		if !r.unaffected(&object, kept) {
			o.Blocking = append(o.Blocking,
				deletion.Kept{Ref: watch.RefTo(&object), Reason: "it needs the operator, and is not this App's"})
		}
	}
	if err := r.previewSubscription(ctx, &o); err != nil {
		return o, err
	}
	return o, r.previewNamespace(ctx, &o, kept)
}

func (r *reconciliation) previewSubscription(ctx context.Context, o *Outcome) error {
	if r.operator.Spec.Subscription == nil {
		return nil
	}
	for _, kind := range []schema.GroupVersionKind{subscriptionKind, csvKind, groupKind} {
		objects, err := subscription{r}.ownObjects(ctx, kind)
		if err != nil {
			return err
		}
		for _, object := range objects {
			o.Going = append(o.Going, watch.RefTo(&object))
		}
	}
	return nil
}

func (r *reconciliation) previewNamespace(ctx context.Context, o *Outcome, kept []metav1.PartialObjectMetadata) error {
	ref := watch.Ref{GroupVersionKind: namespaceKind, Name: r.operator.Spec.OperatorNamespace}
	live := ref.Object()
	if err := r.client.Get(impersonate.Agent(ctx), client.ObjectKeyFromObject(live), live); err != nil || !r.owns(live) {
		return client.IgnoreNotFound(err)
	}
	if !r.deletingData() {
		o.Kept = append(o.Kept, deletion.Kept{Ref: ref, Reason: "it may hold what the operator made"})
		return nil
	}
	needed, err := r.namespaceInUse(ctx, ref.Name, kept)
	if needed {
		o.Kept = append(o.Kept, deletion.Kept{Ref: ref, Reason: "a kept object or another App is in it"})
	} else {
		o.Going = append(o.Going, ref)
	}
	return err
}
