package installation

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// dependencyBlocker says why dependsOn blocks an installation, or returns nil. Content that is already applied is blocked only by a cycle.
func dependencyBlocker(self agentv1.Installation, all []agentv1.Installation, applied bool) *Blocker {
	apps := graphOf(self, all)
	name := self.Assigned().App.Name
	if cycle := apps.path(name, name); cycle != nil {
		return &Blocker{
			Status: metav1.ConditionFalse, Reason: agentv1.ReasonDependencyCycle,
			Message: fmt.Sprintf("dependsOn has a cycle (%s); remove one of these dependencies", strings.Join(cycle, " -> ")),
		}
	}
	if applied {
		return nil
	}

	var absent, unready []string
	for _, dependency := range self.Assigned().DependsOn {
		other, present := apps[dependency.Name]
		if !present {
			absent = append(absent, dependency.Name)
		} else if !agentv1.Ready(other) {
			unready = append(unready, dependency.Name)
		}
	}
	switch {
	case len(absent) > 0:
		return &Blocker{
			Status: metav1.ConditionFalse, Reason: agentv1.ReasonDependencyNotSelected,
			Message: fmt.Sprintf("This App depends on %s, which this cluster does not have; "+
				"select this cluster in that App, or take it out of dependsOn", appNames(absent)),
		}
	case len(unready) > 0:
		return &Blocker{
			Status: metav1.ConditionUnknown, Reason: agentv1.ReasonDependencyNotReady,
			Message: fmt.Sprintf("Waiting for %s to be ready; 'pennant explain %s' says why it is not",
				appNames(unready), slices.Min(unready)),
		}
	}
	return nil
}

// dependantBlocker blocks an uninstall until the dependants that are also being removed have gone. A dependant
// that stays does not block it, since the wait would never end. Apps in a cycle do not wait for each other.
func dependantBlocker(self agentv1.Installation, all []agentv1.Installation) *Blocker {
	apps := graphOf(self, all)
	name := self.Assigned().App.Name
	var removing []string
	for otherName, other := range apps {
		if other.Assigned().Remove != nil && dependsOn(other, self) && apps.path(name, otherName) == nil {
			removing = append(removing, otherName)
		}
	}
	if len(removing) == 0 {
		return nil
	}
	return &Blocker{
		Status: metav1.ConditionUnknown, Reason: agentv1.ReasonDependantsRemain,
		Message: fmt.Sprintf("Waiting for %s to be removed first, because of dependsOn", appNames(removing)),
	}
}

func dependsOn(dependant, dependency agentv1.Installation) bool {
	from, to := dependant.Assigned(), dependency.Assigned().App
	return from.App.Namespace == to.Namespace && slices.Contains(from.DependsOn, agentv1.Dependency{Name: to.Name})
}

// graph holds, by name, the installations of the Apps in one namespace of the hub.
type graph map[string]agentv1.Installation

func graphOf(self agentv1.Installation, all []agentv1.Installation) graph {
	apps := graph{}
	for _, other := range all {
		if app := other.Assigned().App; app.Namespace == self.Assigned().App.Namespace {
			apps[app.Name] = other
		}
	}
	apps[self.Assigned().App.Name] = self
	return apps
}

// path returns a chain of dependencies that leads from one App to another, or nil.
func (g graph) path(from, to string) []string {
	seen := map[string]bool{}
	var walk func(name string) []string
	walk = func(name string) []string {
		if seen[name] || g[name] == nil {
			return nil
		}
		seen[name] = true
		for _, next := range g[name].Assigned().DependsOn {
			if next.Name == to {
				return []string{name, to}
			}
			if rest := walk(next.Name); rest != nil {
				return append([]string{name}, rest...)
			}
		}
		return nil
	}
	return walk(from)
}

func appNames(names []string) string {
	if slices.Min(names) == slices.Max(names) {
		return "App " + names[0]
	}
	return "Apps " + ListNames(names)
}
