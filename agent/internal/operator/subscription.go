package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/deletion"
	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/installation"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const olmGroup = "operators.coreos.com"

var (
	groupKind        = schema.GroupVersionKind{Group: olmGroup, Version: "v1", Kind: "OperatorGroup"}
	subscriptionKind = schema.GroupVersionKind{Group: olmGroup, Version: "v1alpha1", Kind: "Subscription"}
	planKind         = subscriptionKind.GroupVersion().WithKind("InstallPlan")
	csvKind          = subscriptionKind.GroupVersion().WithKind("ClusterServiceVersion")
)

var csvProbe = sync.OnceValues(func() (*health.Probe, error) {
	return health.NewProbe(agentv1.ResourceTerms{Health: &agentv1.ResourceHealth{
		Healthy: `self.status.phase == "Succeeded"`, Failed: `self.status.phase == "Failed"`,
	}}, nil)
})

// subscription is an operator that comes from the Operator Lifecycle Manager.
type subscription struct{ *pass }

func (s subscription) named(kind schema.GroupVersionKind, name string) watch.Ref {
	return watch.Ref{GroupVersionKind: kind, Namespace: s.operator.Spec.OperatorNamespace, Name: name}
}

func (s subscription) ref() watch.Ref {
	return s.named(subscriptionKind, s.operator.Spec.Subscription.Package)
}

func (s subscription) csv() watch.Ref { return s.named(csvKind, s.operator.Spec.Subscription.CSV) }

func (s subscription) here() client.ListOption {
	return client.InNamespace(s.operator.Spec.OperatorNamespace)
}

// objects returns the OperatorGroup and the Subscription, signed.
func (s subscription) objects() (group, subscribed *unstructured.Unstructured, err error) {
	want := s.operator.Spec.Subscription
	object := func(kind schema.GroupVersionKind, spec map[string]any) *unstructured.Unstructured {
		made := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
		made.SetGroupVersionKind(kind)
		made.SetNamespace(s.operator.Spec.OperatorNamespace)
		made.SetName(want.Package)
		err = cmp.Or(err, s.sign(made))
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

// pending returns the objects that must be applied.
func (s subscription) pending(ctx context.Context) (pending []*unstructured.Unstructured, err error) {
	group, subscribed, err := s.objects()
	if err != nil {
		return nil, err
	}
	// OLM refuses a namespace with two groups, so somebody else's is used as it is.
	groups, err := s.list(ctx, groupKind.GroupKind(), s.here())
	if err != nil {
		return nil, err
	}
	if len(groups) == 0 || s.owns(&groups[0]) && !upToDate(&groups[0], group) {
		pending = append(pending, group)
	}
	switch found, err := s.get(ctx, s.ref()); {
	case meta.IsNoMatchError(err):
		return nil, &refusedError{agentv1.ReasonOLMMissing,
			"This cluster has no Operator Lifecycle Manager: it does not serve Subscriptions; install OLM, or take the operator from a chart"}
	case err != nil:
		return nil, err
	case !found.Missing() && !s.owns(found.Live):
		return nil, &refusedError{agentv1.ReasonOwnershipConflict,
			fmt.Sprintf("%s exists and was not created for this App; delete it and its ClusterServiceVersion", found.Ref)}
	case found.Missing() || !upToDate(found.Live, subscribed) || field(found, "spec", "installPlanApproval") != "Manual":
		pending = append(pending, subscribed)
	}
	return pending, nil
}

func (s subscription) outdated(ctx context.Context) (bool, error) {
	pending, err := s.pending(ctx)
	return len(pending) > 0, err
}

func (s subscription) install(ctx context.Context, held bool) (standing, error) {
	if held {
		return standing{}, nil
	}
	pending, err := s.pending(ctx)
	if err != nil {
		return standing{}, err
	}
	for _, object := range pending {
		if err := s.apply(ctx, object); err != nil {
			return standing{}, err
		}
	}
	subscribed, err := s.claim(ctx)
	if err != nil {
		return standing{}, err
	}
	csv, err := s.get(ctx, s.csv())
	if err != nil {
		return standing{}, err
	}
	if csv.Missing() {
		awaited, err := s.approve(ctx, subscribed)
		return standing{awaited: awaited}, err
	}
	probe, err := csvProbe()
	if err != nil {
		return standing{}, err
	}
	switch reading := probe.Read(csv); {
	case reading.Failed:
		return standing{awaited: failure(agentv1.ReasonInstallFailed, "%s", reading.Problem)}, nil
	case reading.Problem != "":
		return standing{awaited: waiting(agentv1.ReasonAwaitingOperator, "Waiting for the operator: %s", reading.Problem)}, nil
	}
	return standing{versions: agentv1.Versions{App: field(csv, "spec", "version")}}, nil
}

// approve lets OLM carry out its plan if that installs the wanted version, and says how things stand.
func (s subscription) approve(ctx context.Context, subscribed watch.Object) (*installation.Hold, error) {
	wanted := s.operator.Spec.Subscription.CSV
	var plan watch.Object
	if name := field(subscribed, "status", "installPlanRef", "name"); name != "" {
		var err error
		if plan, err = s.get(ctx, s.named(planKind, name)); err != nil {
			return nil, err
		}
	}
	if plan.Live == nil {
		return waiting(agentv1.ReasonAwaitingOperator, "Waiting for OLM to plan the install of %s%s", wanted, complaint(subscribed, "ResolutionFailed", "True")), nil
	}
	offered, _, _ := unstructured.NestedStringSlice(plan.Live.Object, "spec", "clusterServiceVersionNames")
	approved, _, _ := unstructured.NestedBool(plan.Live.Object, "spec", "approved")
	switch {
	case !slices.Contains(offered, wanted):
		return waiting(agentv1.ReasonAwaitingOperator, "Waiting for OLM to plan the install of %s; its latest plan is for %s, and if that lies on the way, ask for it first%s",
			wanted, strings.Join(slices.Sorted(slices.Values(offered)), ", "), complaint(subscribed, "ResolutionFailed", "True")), nil
	case field(plan, "status", "phase") == "Failed":
		return failure(agentv1.ReasonInstallFailed, "%s failed%s", plan.Ref, complaint(plan, "Installed", "False")), nil
	case !approved:
		if err := s.amend(ctx, plan, func(object *unstructured.Unstructured) { object.Object["spec"].(map[string]any)["approved"] = true }); err != nil {
			return nil, err
		}
	}
	return waiting(agentv1.ReasonAwaitingOperator, "Waiting for OLM to carry out %s, for %s", plan.Ref, wanted), nil
}

// claim marks the ClusterServiceVersions that the Operator's Subscription brought,
// so that they are known once that has gone. It returns the Subscription.
func (s subscription) claim(ctx context.Context) (watch.Object, error) {
	subscribed, err := s.get(ctx, s.ref())
	if err != nil || subscribed.Missing() || !s.owns(subscribed.Live) {
		return subscribed, err
	}
	for _, name := range []string{field(subscribed, "status", "installedCSV"), field(subscribed, "status", "currentCSV")} {
		if name == "" {
			continue
		}
		csv, err := s.get(ctx, s.named(csvKind, name))
		if csv.Live != nil && !s.owns(csv.Live) {
			err = s.amend(ctx, csv, func(object *unstructured.Unstructured) {
				object.SetLabels(labels.Merge(object.GetLabels(), labels.Set(mark(s.operator))))
			})
		}
		if err != nil {
			return subscribed, err
		}
	}
	return subscribed, nil
}

// amend changes one of OLM's objects, unless it has changed since it was read.
func (s subscription) amend(ctx context.Context, object watch.Object, change func(*unstructured.Unstructured)) error {
	changed := object.Live.DeepCopy()
	change(changed)
	return explain("change", object.Ref, s.client.Patch(ctx, changed, client.MergeFromWithOptions(object.Live, client.MergeFromWithOptimisticLock{})))
}

func (s subscription) presence(ctx context.Context) (presence, error) {
	if _, err := s.claim(ctx); err != nil && !meta.IsNoMatchError(err) {
		return gone, err
	}
	csvs, err := s.list(ctx, csvKind.GroupKind(), s.here(), mark(s.operator))
	if slices.ContainsFunc(csvs, func(csv metav1.PartialObjectMetadata) bool { return csv.DeletionTimestamp == nil }) {
		return running, err
	}
	return gone, err
}

// uninstall deletes the Subscription first, or OLM would plan another install.
func (s subscription) uninstall(ctx context.Context) (*installation.Hold, error) {
	for _, kind := range []schema.GroupVersionKind{subscriptionKind, csvKind, groupKind} {
		if kind == groupKind {
			// Somebody else's Subscription may have come to rely on the group.
			if others, err := s.list(ctx, subscriptionKind.GroupKind(), s.here()); len(others) > 0 || err != nil {
				return nil, err
			}
		}
		left, err := s.list(ctx, kind.GroupKind(), s.here(), mark(s.operator))
		if err != nil {
			return nil, err
		}
		if kept, err := s.ownsData(ctx, left); kept != "" || err != nil {
			return waiting(agentv1.ReasonRemovalBlocked, "The operator stays, since deleting it would destroy data: %s; "+
				"remove that owner reference, or set removal.deleteData", kept), err
		}
		if len(left) > 0 {
			return waiting(agentv1.ReasonUninstalling, "Uninstalling the operator: waiting for %s to go", names(left)), s.deleteAll(ctx, left)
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

// field reads a string, which is empty if it or the object is absent.
func field(object watch.Object, path ...string) string {
	if object.Live == nil {
		return ""
	}
	value, _, _ := unstructured.NestedString(object.Live.Object, path...)
	return value
}

// complaint quotes a condition's message, to follow a sentence, if the condition has that status.
func complaint(object watch.Object, conditionType, status string) string {
	if object.Live == nil {
		return ""
	}
	conditions, _, _ := unstructured.NestedSlice(object.Live.Object, "status", "conditions")
	for _, each := range conditions {
		if condition, _ := each.(map[string]any); condition["type"] == conditionType && condition["status"] == status && condition["message"] != nil {
			return fmt.Sprintf("; OLM says: %s", condition["message"])
		}
	}
	return ""
}
