package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/document"
)

// transition is an object of the hub as it is, or nil, and as apply would leave it.
type transition struct{ before, after *unstructured.Unstructured }

// describe names the parts of a spec that would change, and none of their values.
func (r transition) describe() string {
	outcome := outcomeOf(r.before, r.after)
	if outcome == unchanged {
		return outcome
	}
	var fields []string
	if r.before != nil {
		before, _ := r.before.Object["spec"].(document.Map)
		after, _ := r.after.Object["spec"].(document.Map)
		for _, field := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
			if !equality.Semantic.DeepEqual(before[field], after[field]) {
				fields = append(fields, "spec."+field)
			}
		}
	}
	if len(fields) == 0 {
		return "would be " + outcome
	}
	return fmt.Sprintf("would be %s (%s)", outcome, strings.Join(fields, ", "))
}

func dryRunFiles(ctx context.Context, s *session.Session, hub *kube.Cluster, files []string) ([]transition, error) {
	objects, err := readObjects(s, hub, files)
	rehearsals := make([]transition, len(objects))
	for i, object := range objects {
		refusal := retry.RetryOnConflict(kube.ConflictBackoff, func() (err error) {
			rehearsals[i], err = dryRunObject(ctx, hub, object.Unstructured)
			return err
		})
		if refusal != nil {
			err = errors.Join(err, object.Refused(refusal))
		}
	}
	return rehearsals, err
}

func dryRunObject(ctx context.Context, hub *kube.Cluster, object *unstructured.Unstructured) (r transition, err error) {
	r.after = object.DeepCopy()
	if r.before, err = getLive(ctx, hub, object); err != nil {
		return r, err
	}
	if r.before != nil && object.GetKind() == kube.AppKind.Name {
		// Apply would first take over the fields and then drop those left out, which one dry run cannot do.
		if patch, err := takeOver(r.before); err == nil && patch != nil {
			r.after = r.before.DeepCopy()
			r.after.Object["spec"] = object.Object["spec"]
			return r, hub.Update(ctx, r.after, client.DryRunAll)
		}
	}
	return r, serverSideApply(ctx, hub, r.after, client.DryRunAll)
}

func dryRunApp(ctx context.Context, hub *kube.Cluster, key client.ObjectKey, e *edit) ([]transition, error) {
	edited, err := e.dryRun(ctx, hub, key)
	if err != nil {
		return nil, err
	}
	// Agents can only render what the hub has. If no App comes to name it, the hub collects it.
	if e.upload != nil {
		if err := e.store(ctx, hub, key.Namespace); err != nil {
			return nil, err
		}
	}
	if e.secret.needsCreating() {
		err = e.secret.create(ctx, hub)
	}
	return []transition{edited}, err
}

// dryRunApply asks the API server whether it would take the object.
func dryRunApply(ctx context.Context, hub *kube.Cluster, object *unstructured.Unstructured) error {
	refusal := serverSideApply(ctx, hub, object.DeepCopy(), client.DryRunAll)
	if !apierrors.IsInvalid(refusal) {
		return refusal
	}
	// What clashes may be a field that applyObject will take over and remove.
	live, err := getLive(ctx, hub, object)
	if err != nil || live == nil {
		return refusal
	}
	if patch, err := takeOver(live); err != nil || patch == nil {
		return refusal
	}
	replacement := object.DeepCopy()
	replacement.SetResourceVersion(live.GetResourceVersion())
	return hub.Update(ctx, replacement, client.DryRunAll)
}
