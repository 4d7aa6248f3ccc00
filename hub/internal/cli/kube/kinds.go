package kube

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// Kind is one of the hub's kinds, as get and delete name it.
type Kind struct {
	Name, Short string
	Namespaced  bool
}

// The kinds. A user never names PreviewKind.
var (
	PreviewKind  = Kind{"AppPreview", "preview", true}
	AppKind      = Kind{"App", "app", true}
	ClusterKind  = Kind{"Cluster", "cluster", false}
	TokenKind    = Kind{"JoinToken", "token", false}
	GrantKind    = Kind{"ClusterGrant", "grant", false}
	RevisionKind = Kind{"AppRevision", "revision", true}
	TemplateKind = Kind{"AccessTemplate", "accesstemplate", true}
	RequestKind  = Kind{"AccessRequest", "accessrequest", true}
)

// Resource returns the kind's name in API paths.
func (k Kind) Resource() string { return strings.ToLower(k.Name) + "s" }

// Object returns an empty object of the kind.
func (k Kind) Object(namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(fleetv1.GroupVersion.WithKind(k.Name))
	object.SetName(name)
	if k.Namespaced {
		object.SetNamespace(namespace)
	}
	return object
}

// KindNamed knows each kind by its name and its short name, singular or plural.
func KindNamed(word string) (Kind, bool) {
	word = strings.TrimSuffix(strings.ToLower(word), "s")
	for _, k := range []Kind{AppKind, ClusterKind, GrantKind, TokenKind, RevisionKind, TemplateKind, RequestKind} {
		if word == k.Short || word == strings.ToLower(k.Name) {
			return k, true
		}
	}
	return Kind{}, false
}

// ExplainNotFound rewords a missing object, and passes any other error on.
func ExplainNotFound(err error, kindName string, key client.ObjectKey) error {
	if !apierrors.IsNotFound(err) {
		return err
	}
	missing := fmt.Sprintf("there is no %s %q", kindName, key.Name)
	k, listed := KindNamed(kindName)
	list := "pennant get " + k.Short + "s"
	if key.Namespace != "" {
		missing += " in namespace " + key.Namespace
		list += " -A"
	}
	if !listed {
		return errors.New(missing)
	}
	return fmt.Errorf("%s; '%s' lists them all", missing, list)
}
