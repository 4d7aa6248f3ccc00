package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/document"
)

// rehearsal is an object of the hub as it is, or nil, and as apply would leave it.
type rehearsal struct{ before, after *unstructured.Unstructured }

// prospect names the parts of a spec that would change, and none of their values.
func (r rehearsal) prospect() string {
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

func (s *session) rehearseFiles(ctx context.Context, hub *kube.Cluster, files []string) ([]rehearsal, error) {
	objects, err := s.readObjects(hub, files)
	rehearsals := make([]rehearsal, len(objects))
	for i, object := range objects {
		refusal := retry.RetryOnConflict(patience, func() (err error) {
			rehearsals[i], err = rehearseObject(ctx, hub, object.Unstructured)
			return err
		})
		if refusal != nil {
			err = errors.Join(err, object.Refused(refusal))
		}
	}
	return rehearsals, err
}

func rehearseObject(ctx context.Context, hub *kube.Cluster, object *unstructured.Unstructured) (r rehearsal, err error) {
	r.after = object.DeepCopy()
	if r.before, err = lookUp(ctx, hub, object); err != nil {
		return r, err
	}
	if r.before != nil && object.GetKind() == appKind.name {
		// Apply would first take over the fields and then drop those left out, which one dry run cannot do.
		if patch, err := takeOver(r.before); err == nil && patch != nil {
			r.after = r.before.DeepCopy()
			r.after.Object["spec"] = object.Object["spec"]
			return r, hub.Update(ctx, r.after, client.DryRunAll)
		}
	}
	return r, serverSideApply(ctx, hub, r.after, client.DryRunAll)
}

func rehearseApp(ctx context.Context, hub *kube.Cluster, key client.ObjectKey, e *edit) ([]rehearsal, error) {
	edited, err := e.rehearse(ctx, hub, key)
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
	return []rehearsal{edited}, err
}
