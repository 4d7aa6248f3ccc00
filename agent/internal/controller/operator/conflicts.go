package operator

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// checkNamespace refuses what others have put in the way of an install or upgrade. After that, trouble is a matter of health.
func (s subscription) checkNamespace(ctx context.Context) (*installation.Blocker, error) {
	if s.completed() {
		return nil, nil
	}
	if blocker, err := s.checkOtherInstalls(ctx); blocker != nil || err != nil {
		return blocker, err
	}
	return s.checkGroup(ctx)
}

// checkOtherInstalls refuses to subscribe to an operator that somebody else runs here. OLM would report their CSV as
// this Subscription's, or replace their CRDs and only then find the conflict.
func (s subscription) checkOtherInstalls(ctx context.Context) (*installation.Blocker, error) {
	const wayOut = "uninstall that one, or use it as it is, with the resources in an App of manifests"
	spec := &s.operator.Spec
	subscriptions, err := listOLM[olmSubscription](ctx, s, subscriptionKind)
	if err != nil {
		return nil, err
	}
	subscribed := false
	for _, other := range subscriptions {
		if other.Name == s.ref().Name {
			subscribed = true
		} else if other.Spec.Package == spec.Subscription.Package {
			return failure(agentv1.ReasonOwnershipConflict, "Subscription %s/%s already installs package %s; %s",
				other.Namespace, other.Name, other.Spec.Package, wayOut), nil
		}
	}
	for _, namespace := range []string{spec.OperatorNamespace, spec.TargetNamespace} {
		csvs, err := s.list(ctx, csvKind.GroupKind(), client.InNamespace(namespace))
		if err != nil {
			return nil, err
		}
		for _, csv := range csvs {
			switch origin := copiedFrom(&csv); {
			case !sameOperator(csv.Name, s.csv().Name) || origin == spec.OperatorNamespace:
			case origin != "":
				return failure(agentv1.ReasonOwnershipConflict, "%s already runs in namespace %s, and watches namespace %s; %s",
					csv.Name, origin, namespace, wayOut), nil
			case namespace == spec.OperatorNamespace && !subscribed && !s.owns(&csv):
				return failure(agentv1.ReasonOwnershipConflict,
					"%s exists and was not created for this App; %s", watch.RefTo(&csv), wayOut), nil
			}
		}
	}
	return nil, nil
}
