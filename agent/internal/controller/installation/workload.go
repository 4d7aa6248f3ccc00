package installation

import (
	"fmt"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// SameWorkload says whether two installations manage the same workload. If not, updating one to the
// other would orphan the first workload, so that must be removed first.
func SameWorkload(from, to agentv1.Installation) bool { return workloadOf(from) == workloadOf(to) }

type workload struct{ kind, namespace, name string }

func workloadOf(object agentv1.Installation) workload {
	switch object := object.(type) {
	case *agentv1.Chart:
		return workload{"Chart", object.Spec.TargetNamespace, object.Spec.ReleaseName}
	case *agentv1.NATS:
		return workload{"NATS", object.Spec.TargetNamespace, object.Spec.Name}
	case *agentv1.Operator:
		name := object.Spec.OperatorNamespace
		if release := object.Spec.Release; release != nil {
			name += "/release/" + release.ReleaseName
		} else if subscription := object.Spec.Subscription; subscription != nil {
			name += "/package/" + subscription.Package
		}
		return workload{"Operator", object.Spec.TargetNamespace, name}
	}
	panic(fmt.Sprintf("%T is not a kind of installation", object))
}
