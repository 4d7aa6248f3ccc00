package staging

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"pennant.dev/pennant/agent/internal/controller/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	// annotationStaging has the name of the Staging, which may be too long for a label.
	annotationStaging  = "pennant.dev/staging"
	annotationRevision = "pennant.dev/staged-revision"
	annotationDigest   = "pennant.dev/staged-digest"
)

// madeObjects are the pods and the copies of pull secrets that staging has made, in any namespace.
// Each change to one reconciles its Staging, even if that is gone, so none is left behind.
type madeObjects struct {
	cache cache.Cache
	// agent deletes with the agent's rights, since an App's grant may have changed.
	agent     client.Client
	namespace string
}

func newMadeObjects(mgr manager.Manager, installations *installation.Manager) (*madeObjects, error) {
	made, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{agentv1.LabelStagedBy: installations.Namespace}),
		DefaultTransform:     cache.TransformStripManagedFields(),
	})
	if err != nil {
		return nil, err
	}
	return &madeObjects{cache: made, agent: installations.AgentClient, namespace: installations.Namespace}, mgr.Add(made)
}

func (m *madeObjects) sources() []source.Source {
	owner := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		key := client.ObjectKey{Namespace: m.namespace, Name: object.GetAnnotations()[annotationStaging]}
		return []reconcile.Request{{NamespacedName: key}}
	})
	return []source.Source{
		source.Kind[client.Object](m.cache, &corev1.Pod{}, owner),
		source.Kind[client.Object](m.cache, secretMetadata(), owner),
	}
}

func (m *madeObjects) mark(object client.Object, staging *agentv1.Staging) {
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{agentv1.LabelStagedBy: m.namespace}))
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{
		annotationStaging: staging.Name, annotationRevision: strconv.FormatInt(staging.Spec.Revision, 10),
		annotationDigest: staging.Spec.Digest,
	}))
}

// madeFor says whether an object was made for the content that a Staging has now.
func madeFor(object client.Object, staging *agentv1.Staging) bool {
	return object.GetAnnotations()[annotationDigest] == staging.Spec.Digest
}

func keepNothing(client.Object) bool { return false }

// prune deletes what was made for a Staging, apart from what is to be kept.
func (m *madeObjects) prune(ctx context.Context, staging string, keep func(client.Object) bool) error {
	pods := &corev1.PodList{}
	secrets := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	for _, list := range []client.ObjectList{pods, secrets} {
		if err := m.cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("listing what staging has made: %w", err)
		}
	}
	var objects []client.Object
	for i := range pods.Items {
		objects = append(objects, &pods.Items[i])
	}
	for _, secret := range secrets.Items {
		objects = append(objects, &corev1.Secret{ObjectMeta: secret.ObjectMeta})
	}
	for _, object := range objects {
		if object.GetAnnotations()[annotationStaging] != staging || keep(object) {
			continue
		}
		if err := m.delete(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func (m *madeObjects) delete(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	err := m.agent.Delete(ctx, object.DeepCopyObject().(client.Object), client.Preconditions{UID: new(object.GetUID())})
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting %s: %w", client.ObjectKeyFromObject(object), err)
	}
	return nil
}

func secretMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
}
