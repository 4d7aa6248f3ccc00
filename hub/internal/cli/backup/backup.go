// Package backup copies a hub's whole state into one file, and from that onto
// another management cluster.
package backup

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/broker/certificate"
	"pennant.dev/pennant/hub/internal/broker/endpoint"
	"pennant.dev/pennant/hub/internal/server/crds"
	"pennant.dev/pennant/hub/internal/state/hubhold"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

const (
	kindApp       = "App"
	kindCluster   = "Cluster"
	kindRevision  = "AppRevision"
	kindToken     = "JoinToken"
	kindNamespace = "Namespace"
	kindSecret    = "Secret"
	kindConfigMap = "ConfigMap"

	// pageSize allows for every object being a megabyte of a chart.
	pageSize = 100
)

// Hub describes the installation that a backup is of.
type Hub struct {
	Namespace       string   `json:"namespace"`
	AdminNamespaces []string `json:"adminNamespaces"`
	// TLSSecret names the Secret that it serves, if it has no CA of its own.
	TLSSecret string `json:"tlsSecret,omitempty"`
	// Values are those of its chart.
	Values map[string]any `json:"values"`
}

// Backup is a hub's state at one time.
type Backup struct {
	Format  string    `json:"format"`
	ID      string    `json:"id"`
	TakenAt time.Time `json:"takenAt"`
	// Version is that of the program that took it.
	Version string `json:"version"`
	Hub     Hub    `json:"hub"`
	// Endpoint is what the hub was telling its agents.
	Endpoint messaging.Endpoint `json:"endpoint"`
	// UnboundNamespaces are in a ClusterGrant, but no administrator had let the hub into them. A restore does not either.
	UnboundNamespaces []string `json:"unboundNamespaces,omitempty"`

	Objects []*unstructured.Unstructured `json:"-"`
}

// Take reads a hub's state. The hub may be running.
func Take(ctx context.Context, config *rest.Config, hub Hub) (*Backup, error) {
	c, err := connect(config)
	if err != nil {
		return nil, err
	}
	b := &Backup{
		Format: format, ID: rand.Text()[:12], TakenAt: time.Now().UTC().Truncate(time.Second), Version: messaging.Version, Hub: hub,
	}
	if b.Endpoint, err = endpoint.Read(ctx, c, hub.Namespace); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	kinds, err := kindsServed(config)
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		if err := b.add(ctx, c, fleetv1.GroupVersion.WithKind(kind)); err != nil {
			return nil, err
		}
	}
	if err := b.noteUnbound(ctx, c); err != nil {
		return nil, err
	}
	used, honoured := b.namespaces()
	for _, name := range sets.List(used) {
		if err := b.addNamespace(ctx, c, name, honoured.Has(name)); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(b.Objects, b.isCertificate) {
		return nil, fmt.Errorf("the Secret %s/%s is missing, and no agent would trust a hub restored without it; "+
			"if the hub was in another namespace, name that with -n", hub.Namespace, b.certificateName())
	}
	return b, nil
}

func connect(config *rest.Config) (client.Client, error) {
	return client.New(config, client.Options{Scheme: crds.Scheme(), FieldOwner: "pennant", FieldValidation: metav1.FieldValidationStrict})
}

// kindsServed puts each kind before those that it refers to. Whatever an edit adds
// during a backup is then there by the time that it is read.
func kindsServed(config *rest.Config) ([]string, error) {
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	served, err := api.ServerResourcesForGroupVersion(fleetv1.GroupVersion.String())
	if err != nil {
		return nil, fmt.Errorf("listing the hub's kinds: %w", err)
	}
	kinds := []string{kindCluster, kindApp}
	for _, resource := range served.APIResources {
		if !strings.Contains(resource.Name, "/") && resource.Kind != "AppPreview" && !slices.Contains(kinds, resource.Kind) {
			kinds = append(kinds, resource.Kind)
		}
	}
	return kinds, nil
}

// namespaces returns those that the hub's objects need, and those of them in which it reads Secrets.
func (b *Backup) namespaces() (used, honoured sets.Set[string]) {
	used, honoured = sets.New[string](), sets.New(b.Hub.AdminNamespaces...).Insert(b.Hub.Namespace)
	for _, object := range b.Objects {
		used.Insert(object.GetNamespace())
		if object.GetKind() == kindRevision {
			honoured.Insert(object.GetNamespace())
		}
	}
	honoured = honoured.Union(b.teamNamespaces().Delete(b.UnboundNamespaces...))
	return used.Delete("").Union(honoured).Union(b.teamNamespaces()), honoured
}

func (b *Backup) addNamespace(ctx context.Context, c client.Reader, name string, honoured bool) error {
	err := b.add(ctx, c, corev1.SchemeGroupVersion.WithKind(kindNamespace), client.MatchingFields{"metadata.name": name})
	// An expression may name any Secret, so there is no telling which ones Apps need.
	for _, kind := range []string{kindConfigMap, kindSecret} {
		if err == nil && honoured {
			err = b.add(ctx, c, corev1.SchemeGroupVersion.WithKind(kind), client.InNamespace(name))
		}
	}
	return err
}

func (b *Backup) add(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) error {
	for page := ""; ; {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := c.List(ctx, &list, append(options, client.Limit(pageSize), client.Continue(page))...); err != nil {
			return fmt.Errorf("listing %ss: %w", kind.Kind, err)
		}
		for _, object := range list.Items {
			if object.SetManagedFields(nil); !b.foreign(&object) {
				b.Objects = append(b.Objects, &object)
			}
		}
		if page = list.GetContinue(); page == "" {
			return nil
		}
	}
}

// foreign says whether an object belongs to its cluster, to an agent there or to a chart, and not to the hub's state.
func (b *Backup) foreign(object *unstructured.Unstructured) bool {
	name, labels := object.GetName(), object.GetLabels()
	ownChart := labels["app.kubernetes.io/managed-by"] == "Helm" &&
		slices.Contains([]string{charts.Hub, charts.Agent}, labels["app.kubernetes.io/name"])
	switch object.GetKind() {
	case kindConfigMap:
		return ownChart || name == "kube-root-ca.crt" || name == endpoint.ConfigMap || name == hubhold.ConfigMap
	case kindSecret:
		kind := object.Object["type"]
		return ownChart && !b.isCertificate(object) || kind == string(corev1.SecretTypeServiceAccountToken) ||
			kind == "helm.sh/release.v1" ||
			labels[blob.Label] == string(blob.Agent) || name == "pennant-agent-identity"
	default:
		return false
	}
}

func (b *Backup) certificateName() string {
	if b.Hub.TLSSecret != "" {
		return b.Hub.TLSSecret
	}
	return certificate.AuthoritySecret
}

func (b *Backup) isCertificate(object *unstructured.Unstructured) bool {
	return object.GetKind() == kindSecret && object.GetNamespace() == b.Hub.Namespace && object.GetName() == b.certificateName()
}

// Count returns how many objects of a kind there are.
func (b *Backup) Count(kind string) (count int) {
	for _, object := range b.Objects {
		if object.GetKind() == kind {
			count++
		}
	}
	return count
}

// Clusters returns the Clusters, as far as this program knows their fields.
func (b *Backup) Clusters() (clusters []fleetv1.Cluster) {
	for _, object := range b.Objects {
		if object.GetKind() == kindCluster {
			clusters = append(clusters, *typed[fleetv1.Cluster](object))
		}
	}
	return clusters
}
