package operator

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// state is how a resource in the cluster compares with the spec.
type state int

const (
	// unserved: the API server does not know the kind.
	unserved state = iota
	absent
	// foreign: the object exists, and was not created for this Operator.
	foreign
	// outdated: the object was applied from other content.
	outdated
	current
)

// observation is what is known of one resource.
type observation struct {
	ref   watch.Ref
	state state
	// reading is set if the object is current.
	reading health.Reading
	// missingSecret names the promised Secret while that does not exist.
	missingSecret string
}

// none is the index of no resource.
const none = -1

// nextStep returns the resource to apply, or else what to wait for. With neither, all are complete.
func nextStep(operator *installation.Blocker, resources []observation) (apply int, blocker *installation.Blocker) {
	if operator != nil {
		return none, operator
	}
	for i, s := range resources {
		step := fmt.Sprintf("resource %d of %d", i+1, len(resources))
		switch {
		case s.state == unserved:
			return none, waiting(agentv1.ReasonAwaitingOperator,
				"Waiting for the CRD of kind %s, for %s; if it does not come, check that resource's apiVersion and kind",
				s.ref.GroupKind(), step)
		case s.state == foreign:
			return none, failure(agentv1.ReasonOwnershipConflict,
				"%s exists and was not created for this App; delete it, or give %s another name", s.ref, step)
		case s.state != current:
			return i, nil
		case s.reading.Failed:
			return none, failure(agentv1.ReasonResourceFailed, "Stopped at %s: %s", step, s.reading.Problem)
		case s.reading.Problem != "":
			return none, waiting(agentv1.ReasonAwaitingComponents, "Waiting for %s: %s", step, s.reading.Problem)
		case s.missingSecret != "":
			return none, waiting(agentv1.ReasonAwaitingComponents, "Waiting for %s: %s has not made %s", step, s.ref, s.missingSecret)
		}
	}
	return none, nil
}

// presence is how much of the operator itself is in the cluster.
type presence int

const (
	gone presence = iota
	// partial: some of it is there, but it may not clear a finalizer.
	partial
	running
)

// teardownStep holds the objects of one kind that must go before the operator can.
type teardownStep struct {
	// custom is false of the kinds of Kubernetes itself, which need no operator.
	custom bool
	// toDelete are the App's own, and others are somebody else's.
	toDelete, others []metav1.PartialObjectMetadata
	// undecided are the App's own, and have no keep.
	undecided []metav1.PartialObjectMetadata
}

// nextRemoval returns what to delete, and what to report meanwhile. With no blocker, the operator may go.
func nextRemoval(operator presence, steps []teardownStep) ([]metav1.PartialObjectMetadata, *installation.Blocker) {
	var dependent, others, undecided []metav1.PartialObjectMetadata
	for _, t := range steps {
		others, undecided = append(others, t.others...), append(undecided, t.undecided...)
		if t.custom {
			dependent = append(dependent, t.toDelete...)
		}
	}
	if operator != running && len(dependent) > 0 {
		return nil, waiting(agentv1.ReasonRemovalBlocked, "The operator is missing, so nothing would clean up after %s; "+
			"bring the operator back, or clean up by hand and delete them, finalizers and all", names(dependent))
	}
	if toDelete := firstToDelete(steps); toDelete != nil {
		return toDelete, waiting(agentv1.ReasonUninstalling, "Waiting for %s to go; if one stays, read the operator's log", names(toDelete))
	}
	if len(undecided) > 0 {
		return nil, waiting(agentv1.ReasonRemovalBlocked, "Removal is blocked by %s, which may hold data; in operator.resources, "+
			"set keep: true on each to leave it or keep: false to delete it, or set removal.deleteData", names(undecided))
	}
	if operator != gone && len(others) > 0 {
		return nil, waiting(agentv1.ReasonRemovalBlocked, "The operator stays while %s exist, which this App did not create "+
			"and whose finalizers need it; delete them, and the removal goes on", names(others))
	}
	return nil, nil
}

// firstToDelete stops at a step with an undecided resource, since later kinds must not go before it.
func firstToDelete(steps []teardownStep) []metav1.PartialObjectMetadata {
	for _, t := range steps {
		if len(t.toDelete)+len(t.undecided) > 0 {
			return t.toDelete
		}
	}
	return nil
}

// teardownOrder lists the declared kinds, then those of the other resources from
// last to first, then those of resources that have left the spec.
func teardownOrder(operator *agentv1.Operator) []schema.GroupKind {
	var order []schema.GroupKind
	add := func(kind schema.GroupKind) {
		if !slices.Contains(order, kind) {
			order = append(order, kind)
		}
	}
	for _, name := range operator.Spec.Teardown {
		add(schema.ParseGroupKind(name))
	}
	for _, resource := range slices.Backward(operator.Spec.Resources) {
		add(refOf(resource).GroupKind())
	}
	for _, name := range slices.Backward(operator.Status.Kinds) {
		add(schema.ParseGroupKind(name))
	}
	return order
}
