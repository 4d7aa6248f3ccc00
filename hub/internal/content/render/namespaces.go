package render

import (
	"cmp"
	"slices"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// Namespaces returns those that an agent creates for an App. They are the same on every cluster.
func Namespaces(app *fleetv1.App) []string {
	target := targetNamespace(app.Name, &app.Spec.Content)
	if app.Spec.Operator == nil {
		return []string{target}
	}
	return slices.Compact([]string{target, operatorNamespace(target, app.Spec.Operator)})
}

func targetNamespace(app string, spec *fleetv1.Content) string {
	return cmp.Or(spec.TargetNamespace, agentv1.Label(app, maxNamespace))
}

func operatorNamespace(target string, spec *fleetv1.Operator) string {
	return cmp.Or(spec.Namespace, agentv1.Label(target+"-operator", maxNamespace))
}
