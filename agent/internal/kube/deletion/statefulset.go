package deletion

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/kube/impersonate"
)

var statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}

const (
	// retainTimeout is how long the StatefulSet controller has to notice a new retention policy.
	retainTimeout = 15 * time.Second
	retainPoll    = 100 * time.Millisecond
)

// madeBy says whether a claim comes from one of a StatefulSet's volumeClaimTemplates.
func madeBy(set *appsv1.StatefulSet, claim *metadata) bool {
	if set.Namespace != claim.Namespace || set.Spec.Selector == nil ||
		!labels.SelectorFromSet(set.Spec.Selector.MatchLabels).Matches(labels.Set(claim.Labels)) {
		return false
	}
	for _, template := range set.Spec.VolumeClaimTemplates {
		ordinal, found := strings.CutPrefix(claim.Name, template.Name+"-"+set.Name+"-")
		if _, err := strconv.ParseUint(ordinal, 10, 32); found && err == nil {
			return true
		}
	}
	return false
}

// addToStatefulSets links claims to the StatefulSets that made them, which no owner reference need show.
func (g *graph) addToStatefulSets(ctx context.Context, namespace string, claims []*metadata) error {
	var sets appsv1.StatefulSetList
	if err := g.client.List(ctx, &sets, client.InNamespace(namespace)); err != nil {
		return fmt.Errorf("listing StatefulSets: %w", err)
	}
	for _, set := range sets.Items {
		owner := &metadata{ObjectMeta: set.ObjectMeta}
		owner.SetGroupVersionKind(statefulSetKind.WithVersion("v1"))
		policy := set.Spec.PersistentVolumeClaimRetentionPolicy
		destroyed := policy != nil && policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
		for _, claim := range claims {
			if !madeBy(&set, claim) {
				continue
			}
			if err := g.add(ctx, owner, dependent{data: claim, direct: true, destroyed: destroyed}); err != nil {
				return err
			}
		}
	}
	return nil
}

// leftClaims returns the claims that a stored object made, if it is a StatefulSet.
func leftClaims(ctx context.Context, c client.Client, stored *unstructured.Unstructured) ([]*metadata, error) {
	var set appsv1.StatefulSet
	if kindOf(stored) != statefulSetKind || runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &set) != nil {
		return nil, nil //nolint:nilerr // The API server refused an invalid StatefulSet too, so it made no claims.
	}
	if actor := impersonate.From(ctx); actor != nil && !actor.Permits(set.Namespace) {
		return nil, nil
	}
	claims, err := list(impersonate.Agent(ctx), c, claimKind, client.InNamespace(set.Namespace))
	return slices.DeleteFunc(claims, func(claim *metadata) bool { return !madeBy(&set, claim) }), err
}

// detachClaims makes claims outlive their StatefulSet. If it cannot, it says why the StatefulSet must be kept.
func detachClaims(ctx context.Context, c client.Client, set *metadata, claims []*metadata) (keep string, err error) {
	err = retainClaims(ctx, c, set)
	patch := fmt.Appendf(nil, `{"metadata":{"ownerReferences":[{"$patch":"delete","uid":%q}]}}`, set.UID)
	for _, claim := range claims {
		if err == nil {
			err = client.IgnoreNotFound(c.Patch(ctx, claim.DeepCopy(), client.RawPatch(types.StrategicMergePatchType, patch)))
		}
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Sprintf("%s, which could not be detached: %v", dependent{data: claims[0]}.reason(), err), nil
	}
	return "", client.IgnoreNotFound(err)
}

// retainClaims sets whenDeleted to Retain, and waits until the StatefulSet controller has seen that.
// Until then the controller would put back the claims' owner references.
func retainClaims(ctx context.Context, c client.Client, live *metadata) error {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: live.Namespace, Name: live.Name}}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Retain"}}}`, live.UID)
	if err := c.Patch(ctx, set, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return err
	}
	err := wait.PollUntilContextTimeout(ctx, retainPoll, retainTimeout, true, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKeyFromObject(set), set)
		return set.Status.ObservedGeneration == 0 || set.Status.ObservedGeneration >= set.Generation, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the StatefulSet controller: %w", err)
	}
	return nil
}
