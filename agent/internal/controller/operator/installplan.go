package operator

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/controller/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

// annotationReplanned is on the Subscription. It holds the planInputs for which the agent last had OLM plan again.
const annotationReplanned = "pennant.dev/replanned"

// planAction is what to do with an install plan.
type planAction int

const (
	leavePlan planAction = iota
	approvePlan
	// deletePlan makes OLM plan again. OLM never revises a plan that awaits approval, even if its Subscription changes.
	deletePlan
)

// offer is what OLM proposes for the App's Subscription.
type offer struct {
	wanted string
	own    *olmSubscription
	// all are the Subscriptions of the namespace, for which OLM makes one plan.
	all []*olmSubscription
	// plan is nil if there is none.
	plan *installPlan
}

// advancePlan approves OLM's plan if it installs the wanted version and nothing that it should not. It returns what to wait for.
func (s subscription) advancePlan(ctx context.Context) (*installation.Blocker, error) {
	o, err := s.readOffer(ctx)
	if err != nil {
		return nil, err
	}
	action, blocker := o.decide()
	if action == leavePlan {
		return blocker, nil
	}
	plan := s.refTo(planKind, o.plan.Name)
	if action == approvePlan {
		patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "spec": {"approved": true}}`, o.plan.ResourceVersion)
		return blocker, wrapWriteError("approve", plan, s.client.Patch(ctx, plan.Object(), client.RawPatch(types.MergePatchType, patch)))
	}
	// The precondition spares a plan that somebody has just approved.
	err = s.client.Delete(ctx, plan.Object(), client.Preconditions{ResourceVersion: &o.plan.ResourceVersion})
	if client.IgnoreNotFound(err) != nil {
		return nil, wrapWriteError("delete", plan, err)
	}
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, annotationReplanned, o.planInputs())
	return blocker, wrapWriteError("change", s.ref(), s.client.Patch(ctx, s.ref().Object(), client.RawPatch(types.MergePatchType, patch)))
}

func (s subscription) readOffer(ctx context.Context) (offer, error) {
	all, err := listOLM[olmSubscription](ctx, s, subscriptionKind)
	if err != nil {
		return offer{}, err
	}
	o := offer{wanted: s.csv().Name, all: all, own: &olmSubscription{}}
	if i := slices.IndexFunc(all, func(each *olmSubscription) bool { return each.Name == s.ref().Name }); i >= 0 {
		o.own = all[i]
	}
	if o.own.Status.Plan.Name == "" {
		return o, nil
	}
	plan, err := s.get(ctx, s.refTo(planKind, o.own.Status.Plan.Name))
	if err == nil {
		o.plan, err = decode[installPlan](plan.Live)
	}
	return o, err
}

func (o offer) decide() (planAction, *installation.Blocker) {
	offered, installed := o.own.Status.CurrentCSV, o.own.Status.InstalledCSV
	switch {
	case offered != o.wanted && isLater(installed, o.wanted):
		return leavePlan, failure(agentv1.ReasonVersionNotOffered,
			"OLM has installed %s, and does not downgrade to %s; set operator.subscription.csv to %[1]s or later", installed, o.wanted)
	case o.plan == nil || offered == "" || offered == installed:
		return leavePlan, o.awaitPlan("")
	case o.plan.Status.Phase == "Failed" && offered == o.wanted:
		return leavePlan, failure(agentv1.ReasonInstallFailed,
			"InstallPlan %s/%s failed; once the cause is mended, delete it to try again%s",
			o.plan.Namespace, o.plan.Name, quoteCondition(o.plan.Status.Conditions, "False", "Installed"))
	case o.plan.Spec.Approved && o.plan.Status.Phase != "Failed":
		return leavePlan, o.awaitInstall()
	case offered == o.wanted && slices.Contains(o.plan.Spec.CSVs, o.wanted):
		return o.decideOnOtherCSVs()
	case o.mayBeStale():
		return deletePlan, o.awaitPlan("")
	case installed != "" && isLater(offered, o.wanted):
		return leavePlan, failure(agentv1.ReasonVersionNotOffered,
			"From %s, OLM offers only %s, which skips %s; "+
				"set operator.subscription.csv to %[2]s, or name a channel or source that ends at %[3]s",
			installed, offered, o.wanted)
	}
	return leavePlan, o.awaitPlan("; its latest plan is for " + offered +
		". If that is an earlier version, set operator.subscription.csv to it first; otherwise check the channel and source")
}

// decideOnOtherCSVs approves a plan for the wanted version only if each other CSV in it is wanted too.
func (o offer) decideOnOtherCSVs() (planAction, *installation.Blocker) {
	for _, csv := range slices.Sorted(slices.Values(o.plan.Spec.CSVs)) {
		i := slices.IndexFunc(o.all, func(other *olmSubscription) bool { return other.Status.CurrentCSV == csv })
		switch {
		case csv == o.wanted, i >= 0 && consentsTo(o.all[i], csv), i < 0 && o.plan.addsDependency(csv):
		case i >= 0:
			return leavePlan, failure(agentv1.ReasonInstallPlanShared,
				"InstallPlan %s/%s would also install %s, for Subscription %s, whose owner has not approved that; "+
					"have them approve the plan, or create the App anew with an operator.namespace of its own",
				o.plan.Namespace, o.plan.Name, csv, o.all[i].Name)
		case o.mayBeStale():
			return deletePlan, o.awaitPlan("")
		default:
			return leavePlan, o.awaitPlan("; InstallPlan " + o.plan.Name + " would also install " + csv +
				", which no Subscription asks for. If this lasts, approve or delete that plan")
		}
	}
	return approvePlan, o.awaitInstall()
}

// consentsTo is true of a Subscription that takes every upgrade, and of another App's that names this very version.
func consentsTo(other *olmSubscription, csv string) bool {
	return other.Spec.Approval != "Manual" || other.Labels[labelCreatedFor] != "" && other.Spec.StartingCSV == csv
}

// addsDependency says whether OLM brings a CSV in to satisfy another. It then creates a Subscription for it.
func (p *installPlan) addsDependency(csv string) bool {
	return slices.ContainsFunc(p.Status.Steps, func(step planStep) bool {
		return step.Resolving == csv && step.Resource.Kind == subscriptionKind.Kind
	})
}

// mayBeStale says whether the pending plan may date from before the last change to a Subscription.
func (o offer) mayBeStale() bool {
	return o.own.Status.State == "UpgradePending" && o.own.Annotations[annotationReplanned] != o.planInputs()
}

// planInputs changes whenever a Subscription of the namespace comes, goes or is edited.
func (o offer) planInputs() string {
	var inputs []byte
	for _, each := range o.all {
		inputs = fmt.Appendln(inputs, each.UID, each.Generation)
	}
	return blob.Digest(inputs)
}

func (o offer) awaitPlan(detail string) *installation.Blocker {
	return waiting(agentv1.ReasonAwaitingOperator, "Waiting for OLM to plan the install of %s%s%s", o.wanted, detail,
		quoteCondition(o.own.Status.Conditions, "True", "ResolutionFailed", "BundleUnpackFailed", "CatalogSourcesUnhealthy"))
}

func (o offer) awaitInstall() *installation.Blocker {
	return waiting(agentv1.ReasonAwaitingOperator, "Waiting for OLM to carry out InstallPlan %s/%s, for %s",
		o.plan.Namespace, o.plan.Name, o.own.Status.CurrentCSV)
}
