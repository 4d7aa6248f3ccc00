package kube

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// DependantsFirst puts each item after all that need it, and otherwise keeps their order. A cycle is cut anywhere.
func DependantsFirst[T any](items []T, needs func(dependant, other T) bool) []T {
	var ordered []T
	seen := make([]bool, len(items))
	var add func(int)
	add = func(i int) {
		if seen[i] {
			return
		}
		seen[i] = true
		for other := range items {
			if needs(items[other], items[i]) {
				add(other)
			}
		}
		ordered = append(ordered, items[i])
	}
	for i := range items {
		add(i)
	}
	return ordered
}

// DependsOn says whether an App's dependsOn names another App.
func DependsOn(app *fleetv1.App, other client.Object) bool {
	return app.Namespace == other.GetNamespace() && slices.Contains(app.Spec.DependsOn, agentv1.Dependency{Name: other.GetName()})
}

// MayNeed is DependsOn for objects of any kind. An App may need any object that is not an App, such as a Secret.
func MayNeed(object, other *unstructured.Unstructured) bool {
	if object.GetKind() != AppKind.Name || other.GetKind() != AppKind.Name {
		return object.GetKind() == AppKind.Name
	}
	return DependsOn(TypedApp(object), other)
}

// TypedApp converts an App that the API server has validated.
func TypedApp(object *unstructured.Unstructured) *fleetv1.App {
	var app fleetv1.App
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &app) // the API server has checked its types
	return &app
}
