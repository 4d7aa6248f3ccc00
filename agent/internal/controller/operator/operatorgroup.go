package operator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/controller/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// The install modes of a CSV, which say what sets of namespaces it can watch.
const (
	modeOwn    = "OwnNamespace"
	modeSingle = "SingleNamespace"
	modeMulti  = "MultiNamespace"
	modeAll    = "AllNamespaces"
)

const moveOperator = "create the App anew with another operator.namespace"

// watchScope is where an operator from OLM acts.
type watchScope struct {
	all        bool
	namespaces []string
	// foreignGroups names the OperatorGroups that are not the App's. If there is one, it decides the scope.
	foreignGroups []string
	groups        int
}

func (w watchScope) covers(namespace string) bool {
	return w.all || slices.Contains(w.namespaces, namespace)
}

// requiredModes returns the install modes that a CSV in a namespace must support.
func (w watchScope) requiredModes(namespace string) []string {
	switch own := slices.Contains(w.namespaces, namespace); {
	case w.all:
		return []string{modeAll}
	case len(w.namespaces) > 1 && own:
		return []string{modeMulti, modeOwn}
	case len(w.namespaces) > 1:
		return []string{modeMulti}
	case own:
		return []string{modeOwn}
	}
	return []string{modeSingle}
}

// watchScope is what the App asks for, unless the operator's namespace has somebody else's OperatorGroup.
func (s subscription) watchScope(ctx context.Context) (watchScope, error) {
	groups, err := listOLM[operatorGroup](ctx, s, groupKind)
	scope := watchScope{all: s.operator.Spec.Subscription.AllNamespaces, namespaces: []string{s.operator.Spec.TargetNamespace}}
	scope.groups = len(groups)
	for _, group := range groups {
		if !s.owns(group) && err == nil {
			scope.foreignGroups = append(scope.foreignGroups, group.Name)
			scope.all, scope.namespaces, err = s.targetsOf(ctx, group)
		}
	}
	return scope, err
}

// targetsOf evaluates a selector itself, since the group's status may not show a namespace that was just created.
func (s subscription) targetsOf(ctx context.Context, group *operatorGroup) (all bool, names []string, err error) {
	if len(group.Spec.TargetNamespaces) > 0 {
		return false, group.Spec.TargetNamespaces, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&group.Spec.Selector)
	if err != nil {
		return false, nil, fmt.Errorf("reading the selector of OperatorGroup %s: %w", group.Name, err)
	}
	if selector.Empty() {
		return true, nil, nil
	}
	var namespaces corev1.NamespaceList
	if err := s.installations.AgentClient.List(ctx, &namespaces, client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return false, nil, fmt.Errorf("listing the namespaces of OperatorGroup %s: %w", group.Name, err)
	}
	for _, namespace := range namespaces.Items {
		names = append(names, namespace.Name)
	}
	return false, names, nil
}

// checkGroup refuses somebody else's OperatorGroup unless the operator would then see the App's resources.
func (s subscription) checkGroup(ctx context.Context) (*installation.Blocker, error) {
	scope, err := s.watchScope(ctx)
	if err != nil || len(scope.foreignGroups) == 0 {
		return nil, err
	}
	spec, foreign := &s.operator.Spec, strings.Join(scope.foreignGroups, ", ")
	switch {
	case scope.groups > 1:
		return failure(agentv1.ReasonOperatorGroupMismatch,
			"Namespace %s has %d OperatorGroups, and OLM allows one; those that are not this App's are %s. Delete all but one, or %s",
			spec.OperatorNamespace, scope.groups, foreign, moveOperator), nil
	case spec.Subscription.AllNamespaces && !scope.all:
		return failure(agentv1.ReasonOperatorGroupMismatch,
			"OperatorGroup %s/%s is not this App's, and does not cover every namespace; remove operator.subscription.allNamespaces, or %s",
			spec.OperatorNamespace, foreign, moveOperator), nil
	case !scope.covers(spec.TargetNamespace):
		return failure(agentv1.ReasonOperatorGroupMismatch,
			"OperatorGroup %s/%s is not this App's, and does not cover namespace %s; add that namespace to it, or %s",
			spec.OperatorNamespace, foreign, spec.TargetNamespace, moveOperator), nil
	}
	return nil, nil
}

// explainInstallModes says what to do about a CSV that OLM has failed for its install modes.
// The agent never widens the group by itself, since the operator would then act on other people's namespaces.
func (s subscription) explainInstallModes(ctx context.Context, csv *clusterServiceVersion) (*installation.Blocker, error) {
	scope, err := s.watchScope(ctx)
	if err != nil {
		return nil, err
	}
	var supported []string
	for _, mode := range csv.Spec.InstallModes {
		if mode.Supported {
			supported = append(supported, mode.Type)
		}
	}
	supports := func(mode string) bool { return slices.Contains(supported, mode) }
	spec := &s.operator.Spec
	lacking := slices.DeleteFunc(scope.requiredModes(spec.OperatorNamespace), supports)
	if len(lacking) == 0 {
		return waiting(agentv1.ReasonAwaitingOperator, "Waiting for OLM to notice that the OperatorGroup now fits %s", s.csv()), nil
	}

	var wayOut string
	switch targetOnly := (watchScope{namespaces: []string{spec.TargetNamespace}}); {
	case len(scope.foreignGroups) > 0:
		wayOut = fmt.Sprintf("have the owner of OperatorGroup %s change it, or %s", scope.foreignGroups[0], moveOperator)
	case supports(modeAll):
		wayOut = "set operator.subscription.allNamespaces: true, which lets the operator act on every namespace"
	case supports(targetOnly.requiredModes(spec.OperatorNamespace)[0]):
		wayOut = "remove operator.subscription.allNamespaces"
	case supports(modeOwn):
		wayOut = "create the App anew with operator.namespace: " + spec.TargetNamespace + ", and without allNamespaces"
	case supports(modeSingle):
		wayOut = moveOperator + ", and without allNamespaces"
	default:
		wayOut = "choose another version"
	}
	return failure(agentv1.ReasonOperatorGroupMismatch, "%s lacks the install mode %s, and supports only %v; %s",
		s.csv(), lacking[0], supported, wayOut), nil
}
