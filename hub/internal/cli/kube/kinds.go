package cli

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// kind is one of the hub's kinds, as get and delete name it.
type kind struct {
	name, short string
	namespaced  bool
}

var (
	appKind      = kind{"App", "app", true}
	clusterKind  = kind{"Cluster", "cluster", false}
	tokenKind    = kind{"JoinToken", "token", false}
	grantKind    = kind{"ClusterGrant", "grant", false}
	revisionKind = kind{"AppRevision", "revision", true}
	templateKind = kind{"AccessTemplate", "accesstemplate", true}
	requestKind  = kind{"AccessRequest", "accessrequest", true}
)

func (k kind) resource() string { return strings.ToLower(k.name) + "s" }

func (k kind) object(namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(fleetv1.GroupVersion.WithKind(k.name))
	object.SetName(name)
	if k.namespaced {
		object.SetNamespace(namespace)
	}
	return object
}

// kindNamed knows each kind by its name and its short name, singular or plural.
func kindNamed(word string) (kind, bool) {
	word = strings.TrimSuffix(strings.ToLower(word), "s")
	for _, k := range []kind{appKind, clusterKind, grantKind, tokenKind, revisionKind, templateKind, requestKind} {
		if word == k.short || word == strings.ToLower(k.name) {
			return k, true
		}
	}
	return kind{}, false
}
