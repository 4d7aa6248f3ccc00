package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/kube/deletion"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var csvProbe = sync.OnceValues(func() (*health.Probe, error) {
	return health.NewProbe(agentv1.ResourceTerms{Health: &agentv1.ResourceHealth{
		Healthy: `self.status.phase == "Succeeded"`, Failed: `self.status.phase == "Failed"`,
	}}, nil)
})

// subscription is an operator that comes from the Operator Lifecycle Manager.
type subscription struct{ *reconciliation }

func (s subscription) refTo(kind schema.GroupVersionKind, name string) watch.Ref {
	return watch.Ref{GroupVersionKind: kind, Namespace: s.operator.Spec.OperatorNamespace, Name: name}
}

func (s subscription) ref() watch.Ref {
	return s.refTo(subscriptionKind, s.operator.Spec.Subscription.Package)
}

func (s subscription) csv() watch.Ref { return s.refTo(csvKind, s.operator.Spec.Subscription.CSV) }

func (s subscription) inNamespace() client.ListOption {
	return client.InNamespace(s.operator.Spec.OperatorNamespace)
}

// desiredObjects returns the OperatorGroup and the Subscription, with their tracking metadata.
func (s subscription) desiredObjects() (group, subscribed *unstructured.Unstructured, err error) {
	want := s.operator.Spec.Subscription
	object := func(kind schema.GroupVersionKind, spec map[string]any) *unstructured.Unstructured {
		made := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
		made.SetGroupVersionKind(kind)
		made.SetNamespace(s.operator.Spec.OperatorNamespace)
		made.SetName(want.Package)
		err = cmp.Or(err, s.addTrackingMetadata(made))
		return made
	}
	watched := map[string]any{}
	if !want.AllNamespaces {
		watched["targetNamespaces"] = []any{s.operator.Spec.TargetNamespace}
	}
	wanted := map[string]any{
		"name": want.Package, "source": want.Source, "sourceNamespace": want.SourceNamespace,
		"startingCSV": want.CSV, "installPlanApproval": "Manual",
	}
	if want.Channel != "" {
		wanted["channel"] = want.Channel
	}
	group, subscribed = object(groupKind, watched), object(subscriptionKind, wanted)
	return group, subscribed, err
}

// objectsToApply returns those of the desired objects that are missing or out of date.
func (s subscription) objectsToApply(ctx context.Context) (pending []*unstructured.Unstructured, err error) {
	group, subscribed, err := s.desiredObjects()
	if err != nil {
		return nil, err
	}
	// OLM refuses a namespace with two groups, so somebody else's is used if checkGroup passes it.
	groups, err := s.list(ctx, groupKind.GroupKind(), s.inNamespace())
	if err != nil {
		return nil, err
	}
	if len(groups) == 0 || s.owns(&groups[0]) && !upToDate(&groups[0], group) {
		pending = append(pending, group)
	}
	found, err := s.get(ctx, s.ref())
	switch {
	case meta.IsNoMatchError(err):
		return nil, &refusedError{agentv1.ReasonOLMMissing,
			"This cluster has no Operator Lifecycle Manager: it does not serve Subscriptions; " +
				"install OLM, or take the operator from a chart"}
	case err != nil:
		return nil, err
	case !found.Missing() && !s.owns(found.Live):
		return nil, &refusedError{agentv1.ReasonOwnershipConflict,
			fmt.Sprintf("%s exists and was not created for this App; delete it and its ClusterServiceVersion", found.Ref)}
	case found.Missing() || !upToDate(found.Live, subscribed) || !needsApproval(found.Live):
		pending = append(pending, subscribed)
	}
	return pending, nil
}

func needsApproval(subscription *unstructured.Unstructured) bool {
	approval, _, _ := unstructured.NestedString(subscription.Object, "spec", "installPlanApproval")
	return approval == "Manual"
}

func (s subscription) outdated(ctx context.Context) (bool, error) {
	pending, err := s.objectsToApply(ctx)
	return len(pending) > 0, err
}

func (s subscription) install(ctx context.Context, held bool) (operatorState, error) {
	if held {
		return operatorState{}, nil
	}
	pending, err := s.objectsToApply(ctx)
	if err != nil {
		return operatorState{}, err
	}
	if err := s.labelCSVs(ctx); err != nil {
		return operatorState{}, err
	}
	if blocker, err := s.checkNamespace(ctx); blocker != nil || err != nil {
		return operatorState{blocker: blocker}, err
	}
	for _, object := range pending {
		if err := s.apply(ctx, object); err != nil {
			return operatorState{}, err
		}
	}
	csv, err := s.get(ctx, s.csv())
	if err != nil {
		return operatorState{}, err
	}
	if csv.Missing() {
		blocker, err := s.advancePlan(ctx)
		return operatorState{blocker: blocker}, err
	}
	return s.readCSV(ctx, csv)
}

// readCSV says how the wanted version is doing.
func (s subscription) readCSV(ctx context.Context, object watch.Object) (operatorState, error) {
	probe, err := csvProbe()
	if err != nil {
		return operatorState{}, err
	}
	csv, err := decode[clusterServiceVersion](object.Live)
	if err != nil {
		return operatorState{}, err
	}
	reading := probe.Read(object)
	switch {
	case reading.Failed && csv.Status.Reason == "UnsupportedOperatorGroup":
		blocker, err := s.explainInstallModes(ctx, csv)
		return operatorState{blocker: blocker}, err
	case reading.Failed && csv.Status.Reason == "InterOperatorGroupOwnerConflict":
		return operatorState{blocker: failure(agentv1.ReasonOwnershipConflict,
			"%s; another operator provides the same kinds in these namespaces, so uninstall one of the two", reading.Problem)}, nil
	case reading.Failed:
		return operatorState{blocker: failure(agentv1.ReasonInstallFailed, "%s", reading.Problem)}, nil
	case reading.Problem != "":
		return operatorState{blocker: waiting(agentv1.ReasonAwaitingOperator, "Waiting for the operator: %s", reading.Problem)}, nil
	}
	return operatorState{versions: agentv1.Versions{App: csv.Spec.Version}}, nil
}

// labelCSVs labels the CSVs that the App's Subscription installed, so that they can be found once it has gone.
func (s subscription) labelCSVs(ctx context.Context) error {
	found, err := s.get(ctx, s.ref())
	if err != nil || found.Missing() || !s.owns(found.Live) {
		return err
	}
	own, err := decode[olmSubscription](found.Live)
	if err != nil {
		return err
	}
	for _, name := range []string{own.Status.InstalledCSV, own.Status.CurrentCSV} {
		if name == "" {
			continue
		}
		csv, err := s.get(ctx, s.refTo(csvKind, name))
		if err != nil {
			return err
		}
		if csv.Missing() || s.owns(csv.Live) || copiedFrom(csv.Live) != "" {
			continue
		}
		labelled := csv.Live.DeepCopy()
		labelled.SetLabels(labels.Merge(labelled.GetLabels(), labels.Set(ownerLabel(s.operator))))
		patch := client.MergeFromWithOptions(csv.Live, client.MergeFromWithOptimisticLock{})
		if err := s.client.Patch(ctx, labelled, patch); err != nil {
			return wrapWriteError("change", csv.Ref, err)
		}
	}
	return nil
}

// ownObjects lists the App's objects of one of OLM's kinds. A copied CSV is never one, whatever its labels say.
func (s subscription) ownObjects(ctx context.Context, kind schema.GroupVersionKind) ([]metav1.PartialObjectMetadata, error) {
	objects, err := s.list(ctx, kind.GroupKind(), s.inNamespace(), ownerLabel(s.operator))
	return slices.DeleteFunc(objects, func(object metav1.PartialObjectMetadata) bool { return copiedFrom(&object) != "" }), err
}

func (s subscription) presence(ctx context.Context) (presence, error) {
	if err := s.labelCSVs(ctx); err != nil && !meta.IsNoMatchError(err) {
		return gone, err
	}
	csvs, err := s.list(ctx, csvKind.GroupKind(), s.inNamespace(), ownerLabel(s.operator))
	if slices.ContainsFunc(csvs, func(csv metav1.PartialObjectMetadata) bool { return csv.DeletionTimestamp == nil }) {
		return running, err
	}
	return gone, err
}

// uninstall deletes the Subscription first, or OLM would plan another install.
func (s subscription) uninstall(ctx context.Context) (*installation.Blocker, error) {
	for _, kind := range []schema.GroupVersionKind{subscriptionKind, csvKind, groupKind} {
		if kind == groupKind {
			// Somebody else's Subscription may have come to rely on the group.
			if others, err := s.list(ctx, subscriptionKind.GroupKind(), s.inNamespace()); len(others) > 0 || err != nil {
				return nil, err
			}
		}
		left, err := s.ownObjects(ctx, kind)
		if err != nil {
			return nil, err
		}
		if kept, err := s.ownsData(ctx, left); kept != "" || err != nil {
			return waiting(agentv1.ReasonRemovalBlocked, "The operator stays, since deleting it would destroy data: %s; "+
				"remove that owner reference, or set removal.deleteData", kept), err
		}
		if len(left) > 0 {
			blocker := waiting(agentv1.ReasonUninstalling, "Uninstalling the operator: waiting for %s to go", names(left))
			return blocker, s.deleteAll(ctx, left)
		}
	}
	return nil, nil
}

// ownsData names one of OLM's objects that must not be deleted, with the reason, or returns "".
func (s subscription) ownsData(ctx context.Context, objects []metav1.PartialObjectMetadata) (string, error) {
	if s.deletingData() {
		return "", nil
	}
	inspector := deletion.NewInspector(s.client)
	for _, object := range objects {
		if reason, err := inspector.Destroys(ctx, &object); reason != "" || err != nil {
			return deletion.Kept{Ref: watch.RefTo(&object), Reason: reason}.String(), err
		}
	}
	return "", nil
}
