package render

import (
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/expression"
)

// Resources are those that an operator App lists now, whichever revision a cluster runs.
type Resources struct {
	target string
	layers []layer
}

// CompileResources returns nil for an App that is not an operator, or is invalid. Compile reports what is invalid.
func CompileResources(app *fleetv1.App) *Resources {
	if app.Spec.Operator == nil {
		return nil
	}
	layers, err := compileLayers(&fleetv1.AppRevisionSpec{Content: app.Spec.Content})
	if err != nil {
		return nil
	}
	return &Resources{target: targetNamespace(app.Name, &app.Spec.Content), layers: layers}
}

// Keep returns the keep field of each of a cluster's resources, by key. It leaves out a resource that cannot be rendered.
func (r *Resources) Keep(cluster *expression.Cluster) map[string]*bool {
	if r == nil {
		return nil
	}
	var merged operatorLayer
	for _, l := range r.layers {
		if l.selector != nil {
			if picked, err := l.selector.Matches(cluster); err != nil {
				return nil
			} else if !picked {
				continue
			}
		}
		merged.merge(l.operator)
	}
	keep := map[string]*bool{}
	for _, resource := range merged.resources {
		if rendered, _, err := resource.render(cluster, r.target); err == nil {
			keep[rendered.Key()] = rendered.Keep
		}
	}
	return keep
}
