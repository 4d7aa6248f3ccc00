package deletion

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var (
	claimKind           = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	snapshotKind        = schema.GroupKind{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"}
	volumeKind          = schema.GroupKind{Kind: "PersistentVolume"}
	snapshotContentKind = schema.GroupKind{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshotContent"}
	crdKind             = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	namespaceKind       = schema.GroupKind{Kind: "Namespace"}

	namespacedDataKinds = []schema.GroupKind{claimKind, snapshotKind}
)

func reasonUnknown(err error) string { return fmt.Sprintf("it may own data: %v", err) }

// IsData says whether an object is data by its kind alone. Inspector.Destroys also finds the data that an object owns.
func IsData(object client.Object) bool {
	return agentv1.IsDataKind(kindOf(object)) && !isEphemeral(object)
}

// isEphemeral says whether an object is the claim of a pod's generic ephemeral volume, which is named after the pod.
func isEphemeral(object client.Object) bool {
	owner := metav1.GetControllerOf(object)
	return kindOf(object) == claimKind && owner != nil && owner.APIVersion == "v1" && owner.Kind == "Pod" &&
		strings.HasPrefix(object.GetName(), owner.Name+"-")
}

// Inspector finds the data that depends on live objects. It reads each namespace once, so make a new one for each pass.
type Inspector struct {
	client client.Client
	// graphs are by namespace. The one for "" covers the whole cluster.
	graphs map[string]*graph
}

// NewInspector returns an Inspector, which reads as the agent. The client must have no cache.
func NewInspector(c client.Client) *Inspector {
	return &Inspector{client: c, graphs: map[string]*graph{}}
}

// Destroys says why deleting a live object would destroy data, or may. It returns "" if no data would be lost.
// The object must have its kind set.
func (i *Inspector) Destroys(ctx context.Context, live client.Object) (reason string, err error) {
	if IsData(live) {
		return ReasonData, nil
	}
	dependents, err := i.dependentsOf(ctx, live)
	if apierrors.IsForbidden(err) {
		return reasonUnknown(err), nil
	}
	for _, d := range dependents {
		if d.destroyed {
			return d.reason(), nil
		}
	}
	return unlinkedData(live), err
}

// dependent is data that an object owns, directly or through a chain of owners.
type dependent struct {
	data *metadata
	// direct is true if no other owner is in between.
	direct bool
	// destroyed is false of a claim that its StatefulSet retains, unless an owner above has a finalizer:
	// an operator may delete such claims when it cleans up.
	destroyed bool
}

func (d dependent) reason() string { return "it owns " + watch.RefTo(d.data).String() }

func (i *Inspector) dependentsOf(ctx context.Context, live client.Object) ([]dependent, error) {
	g, known := i.graphs[live.GetNamespace()]
	if !known {
		g = &graph{client: i.client, owners: map[types.UID]*metadata{}, dependents: map[types.UID][]dependent{}}
		g.err = g.read(impersonate.Agent(ctx), live.GetNamespace())
		i.graphs[live.GetNamespace()] = g
	}
	if g.err != nil {
		return nil, g.err
	}
	return g.dependents[live.GetUID()], nil
}

// graph maps owners to their data. It is built upwards from the data, since nothing lists an object's dependents.
type graph struct {
	client     client.Client
	owners     map[types.UID]*metadata
	dependents map[types.UID][]dependent
	err        error
}

func (g *graph) read(ctx context.Context, namespace string) error {
	kinds := namespacedDataKinds
	if namespace == "" {
		kinds = agentv1.DataKinds
	}
	for _, kind := range kinds {
		objects, err := list(ctx, g.client, kind, client.InNamespace(namespace))
		if err != nil {
			return err
		}
		objects = slices.DeleteFunc(objects, func(object *metadata) bool { return !IsData(object) || object.DeletionTimestamp != nil })
		for _, data := range objects {
			if err := g.addToOwnersOf(ctx, data, dependent{data: data, direct: true, destroyed: true}); err != nil {
				return err
			}
		}
		if kind == claimKind && len(objects) > 0 {
			if err := g.addToStatefulSets(ctx, namespace, objects); err != nil {
				return err
			}
		}
	}
	return nil
}

// add records that an owner, and every owner above it, has a dependent.
func (g *graph) add(ctx context.Context, owner *metadata, d dependent) error {
	d.destroyed = d.destroyed || kindOf(owner) != statefulSetKind && len(owner.Finalizers) > 0
	if slices.Contains(g.dependents[owner.UID], d) {
		return nil // Owners may form a cycle.
	}
	g.dependents[owner.UID] = append(g.dependents[owner.UID], d)
	d.direct = false
	return g.addToOwnersOf(ctx, owner, d)
}

func (g *graph) addToOwnersOf(ctx context.Context, object *metadata, d dependent) (err error) {
	for _, reference := range object.OwnerReferences {
		owner, known := g.owners[reference.UID]
		if !known {
			kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
			ref := watch.Ref{GroupVersionKind: kind, Namespace: object.Namespace, Name: reference.Name}
			if owner, err = get(ctx, g.client, ref); err != nil {
				return fmt.Errorf("reading %s: %w", ref, err)
			}
			g.owners[reference.UID] = owner
		}
		if owner == nil || owner.UID != reference.UID {
			continue
		}
		if err := g.add(ctx, owner, d); err != nil {
			return err
		}
	}
	return nil
}
