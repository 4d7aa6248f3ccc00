package drift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/kube/deletion"
	"pennant.dev/pennant/agent/internal/kube/recreate"
	"pennant.dev/pennant/agent/internal/watch"
	"pennant.dev/pennant/messaging"
)

const (
	replicasPath = "/spec/replicas"
	// shownPaths is how many fields of one object a message names.
	shownPaths = 3
)

// objectDrift is one object's drift.
type objectDrift struct {
	// want is the object as it should be.
	want *unstructured.Unstructured
	// live is the object as it is, or nil if it is missing.
	live *unstructured.Unstructured
	// paths point to the fields that differ. There are none if the object is missing.
	paths []string
	// manager is who set them, if that is known.
	manager string
	// movedTo names the release that has taken the object over, if one has. Such an object is never repaired.
	movedTo string
}

func (d *objectDrift) describe(redact func(string) string) string {
	name := watch.RefTo(d.want).String()
	if d.movedTo != "" {
		return name + " now belongs to Helm release " + d.movedTo
	}
	if len(d.paths) == 0 {
		return name + " was deleted"
	}
	by := ""
	if d.manager != "" {
		by = " by " + d.manager
	}
	return fmt.Sprintf("%s was changed%s at %s", name, by, redact(messaging.SummarizeAfter(d.paths, shownPaths)))
}

// cachedCopyMatches says whether the watcher's copy of an object shows that it has no drift, which saves
// most objects another read. The copy must match the manifest, and have no field manager from a manual edit.
func cachedCopyMatches(desired *unstructured.Unstructured, seen watch.Object, ignored []string) bool {
	isManual := func(manager string) bool { return slices.Contains(manualManagers, manager) }
	if seen.Live == nil || slices.ContainsFunc(seen.Managers, isManual) {
		return false
	}
	return len(differences(restore(desired, seen.Live, ignored, false).Object, seen.Live.Object)) == 0
}

// compare returns an object's drift, or nil.
func compare(ctx context.Context, c client.Client, desired *unstructured.Unstructured, ignored []string) (*objectDrift, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(desired.GroupVersionKind())
	if err := c.Get(ctx, client.ObjectKeyFromObject(desired), live); apierrors.IsNotFound(err) {
		return &objectDrift{want: desired}, nil
	} else if err != nil {
		return nil, err
	}
	if release := MovedTo(live, desired); release != "" {
		return &objectDrift{want: desired, live: live, movedTo: release}, nil
	}
	if live.GetDeletionTimestamp() != nil {
		return nil, nil
	}

	want := restore(desired, live, ignored, false)
	if slices.Contains(differences(want.Object, live.Object), replicasPath) {
		scaled, err := Autoscaled(ctx, c, live)
		if err != nil {
			return nil, err
		}
		if scaled {
			ignored = append(slices.Clip(ignored), replicasPath)
			want = restore(desired, live, ignored, false)
		}
	}
	paths := differences(want.Object, live.Object)
	if len(paths) == 0 || sameWhenTyped(c.Scheme(), want, live) {
		return nil, nil
	}

	// Only the API server knows what it would default, drop or rewrite.
	result := want.DeepCopy()
	err := c.Update(ctx, result, client.DryRunAll)
	if apierrors.IsInvalid(err) {
		// Items that others added to a list may conflict with the restored items, so try again with the manifest's lists.
		want = restore(desired, live, ignored, true)
		result = want.DeepCopy()
		err = c.Update(ctx, result, client.DryRunAll)
	}
	switch {
	case err == nil:
		paths = overlapping(differences(result.Object, live.Object), paths)
	case !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err):
		return nil, err
	}
	if len(paths) == 0 {
		return nil, nil
	}
	return &objectDrift{want: want, live: live, paths: paths, manager: managerOf(live, paths)}, deletion.RetainOnScaleDown(live, want)
}

// sameWhenTyped compares objects as their Go types, so that 1000m equals 1. It makes no request.
func sameWhenTyped(scheme *runtime.Scheme, a, b *unstructured.Unstructured) bool {
	typed := func(object *unstructured.Unstructured) runtime.Object {
		into, err := scheme.New(object.GroupVersionKind())
		if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into) != nil {
			return nil
		}
		return into
	}
	first := typed(a)
	return first != nil && equality.Semantic.DeepEqual(first, typed(b))
}

// Autoscaled says whether a HorizontalPodAutoscaler decides an object's replicas.
func Autoscaled(ctx context.Context, reader client.Reader, object *unstructured.Unstructured) (bool, error) {
	var scalers autoscalingv1.HorizontalPodAutoscalerList
	if object.GetNamespace() == "" {
		return false, nil
	}
	if err := reader.List(ctx, &scalers, client.InNamespace(object.GetNamespace())); err != nil {
		return false, fmt.Errorf("listing autoscalers: %w", err)
	}
	return slices.ContainsFunc(scalers.Items, func(scaler autoscalingv1.HorizontalPodAutoscaler) bool {
		target := scaler.Spec.ScaleTargetRef
		return target.Name == object.GetName() &&
			schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).GroupKind() == object.GroupVersionKind().GroupKind()
	}), nil
}

func isConflict(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// describeError says why a write failed. It omits the server's message, which may quote secrets.
func describeError(err error, redact func(string) string) string {
	if immutable, ok := errors.AsType[*recreate.Error](err); ok {
		remedy := fmt.Sprintf("recreate: [{kind: %s}] would replace the object", immutable.Object.Kind)
		if immutable.Obstacle != "" {
			remedy = "recreate cannot replace the object: " + immutable.Obstacle
		}
		return redact(recreate.Describe(immutable.Fields) + "; " + remedy)
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return "no answer"
	}
	words := []string{cmp.Or(string(status.ErrStatus.Reason), "denied")}
	if details := status.ErrStatus.Details; details != nil && len(details.Causes) > 0 && details.Causes[0].Field != "" {
		words = append(words, redact(details.Causes[0].Field))
	}
	return strings.Join(words, ": ")
}
