package rollout

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// A cluster that stages images is given the target only once it has reported them staged. It is asked to stage before its turn, and
// gets no turn while it pulls. One whose staging has failed does get its turn, and fails in it, so the rollout's limits apply as usual.

// ImagesIntent is what an App asks of its clusters about images.
type ImagesIntent struct {
	fleetv1.Images
	// LastStage is the index of the last stage whose clusters may stage the target now.
	LastStage int
}

// imagesIntentOf lets every cluster stage once some stage has tried the target. So a release that fails there costs the rest no data.
func imagesIntentOf(app *fleetv1.App) ImagesIntent {
	var intent ImagesIntent
	if app.Spec.Images != nil {
		intent.Images = *app.Spec.Images
	}
	status := app.Status.Rollout
	if app.Spec.Rollout == nil || status == nil || intent.Delivery == fleetv1.DeliveryNone {
		return intent
	}
	intent.LastStage = max(slices.IndexFunc(status.Stages, func(s fleetv1.StageStatus) bool { return s.Name == status.Stage }), 0)
	if slices.ContainsFunc(status.Stages[:intent.LastStage], func(s fleetv1.StageStatus) bool { return s.Members > 0 }) {
		intent.LastStage = math.MaxInt
	}
	return intent
}

// asksForStaging says whether the App itself asks for it.
func (i ImagesIntent) asksForStaging() bool {
	return i.Delivery == fleetv1.DeliveryPrePull || i.Delivery == fleetv1.DeliveryHub || len(i.Extra) > 0
}

// stagesImages says whether staging applies to the App on this cluster.
func (in *Input) stagesImages() bool {
	images := in.Intent.Images
	byDefault := images.Delivery == "" && (len(in.Intent.Windows) > 0 || len(in.Cluster.Calendars.Items) > 0)
	return in.Selection == Selected && in.Cluster.Features.Has(fleetv1.FeatureStaging) && (byDefault || images.asksForStaging())
}

// mayNeedStaging says whether the cluster is to move to the target, by a change that may wait for staging.
func (in *Input) mayNeedStaging() bool {
	intent := in.Intent
	switch {
	// A held hub lists the changes that it would make, and this is one.
	case !in.stagesImages() || in.HubHeld || in.Cluster.Pin != nil || intent.RolledBack || in.Claim == nil || in.Claim.Removal != nil:
		return false
	// A first install outside a rollout has no window to meet, no timeout, and nothing to break.
	case !in.hasApp():
		return intent.InStages && !in.ahead()
	default:
		return (intent.InStages || in.dueWithoutTurn()) && in.Reported.Revision != intent.Target &&
			!in.ahead() && !in.isRollback(agentv1.Stamp{Revision: intent.Target})
	}
}

// stagingRequest returns what the cluster must stage before it is given the target, or nil.
func (in *Input) stagingRequest() *agentv1.StagingRequest {
	if !in.mayNeedStaging() {
		return nil
	}
	target, found := in.rendered(in.Intent.Target)
	if !found || target.Problem != (Problem{}) || in.Reported != nil && in.Reported.Digest == target.Digest {
		return nil
	}
	if target.HubImages {
		return &agentv1.StagingRequest{Revision: target.Revision, Digest: target.Digest}
	}
	images := in.Intent.Images
	return &agentv1.StagingRequest{Revision: target.Revision, Digest: target.Digest, Extra: images.Extra, ByDefault: !images.asksForStaging()}
}

// stagingOf returns how far the cluster is with a request.
func (in *Input) stagingOf(request *agentv1.StagingRequest, mayStart bool) agentv1.StagingStatus {
	switch {
	case in.Staging != nil && in.Staging.Request == messaging.StagingDigest(*request):
		return *in.Staging
	case mayStart:
		return agentv1.StagingStatus{Revision: request.Revision, State: agentv1.StagingPulling}
	default:
		return agentv1.StagingStatus{Revision: request.Revision, State: agentv1.StagingWaiting}
	}
}

func (in *Input) mayStageTarget() bool {
	return in.heldBy() == "" && (in.dueWithoutTurn() || in.Stage <= in.Intent.Images.LastStage)
}

// stagingState is Staged for a cluster that has nothing to stage.
func (in *Input) stagingState() agentv1.StagingState {
	if request := in.stagingRequest(); request != nil {
		return in.stagingOf(request, in.mayStageTarget()).State
	}
	return agentv1.StagingStaged
}

// stagingUnderWay says whether a state keeps a cluster from its turn.
func stagingUnderWay(state agentv1.StagingState) bool {
	return state == agentv1.StagingWaiting || state == agentv1.StagingPulling
}

// withStaging adds to a decision what the cluster is to stage or withdraw, and says in the entry how far it is.
func (in *Input) withStaging(decision Decision) Decision {
	if decision.Entry == nil || decision.Remove != nil {
		return decision // a removal withdraws it too
	}
	request := in.stagingRequest()
	if in.requiredNow {
		request, decision.Entry.Staging = in.required, new(in.requiredStatus())
	} else if request != nil {
		decision.Entry.Staging = new(in.stagingOf(request, in.mayStageTarget()))
		in.explainStaging(decision.Entry)
	}
	switch {
	case request != nil && decision.Entry.Staging.State != agentv1.StagingWaiting:
		decision.Stage = &messaging.Staging{App: in.App, Request: request}
		decision.Outstanding = decision.Outstanding || decision.Entry.Staging.Request == ""
	case request == nil && in.keepsStaging():
		decision.Entry.Staging = in.Staging
	case in.Staging != nil:
		decision.Stage, decision.Outstanding = &messaging.Staging{App: in.App}, true
	}
	return decision
}

// keepsStaging says whether the cluster has been given the revision that it staged, and has yet to install it.
func (in *Input) keepsStaging() bool {
	return in.Staging != nil && in.stagesImages() && in.hasApp() && in.Reported.Installed != metav1.ConditionTrue &&
		in.Staging.Revision == in.Intent.Target && in.Reported.Revision == in.Intent.Target
}

// explainStaging gives the entry a reason. Until the cluster's turn, a reason that is about what it runs comes first.
func (in *Input) explainStaging(entry *fleetv1.ClusterApp) {
	status := entry.Staging
	failed := status.State == agentv1.StagingFailed
	if failed && entry.State != fleetv1.StateHeld && in.dueForTarget() {
		entry.State, entry.Reason = fleetv1.StateFailed, ""
	}
	if problem := stagingProblem(*status); entry.Reason == "" && problem != (Problem{}) {
		entry.Reason, entry.Message = problem.Reason, problem.Message
	}
}

// stagingProblem says why staging keeps a revision from a cluster, if it does.
func stagingProblem(status agentv1.StagingStatus) Problem {
	switch status.State {
	case agentv1.StagingFailed:
		return Problem{fleetv1.ReasonStagingFailed,
			messaging.Truncate(fmt.Sprintf("Revision %d cannot be staged, so nothing was changed. %s", status.Revision, status.Message))}
	case agentv1.StagingPulling:
		return Problem{fleetv1.ReasonStaging, messaging.Truncate(fmt.Sprintf("The cluster is pulling the images of revision %d: %s",
			status.Revision, cmp.Or(status.Message, "it has just been asked to")))}
	default:
		return Problem{}
	}
}

// StagingOf returns the report that a stored entry's staging was made from, if any.
func StagingOf(entry fleetv1.ClusterApp) *agentv1.StagingStatus {
	if entry.Staging == nil || entry.Staging.Request == "" {
		return nil
	}
	return entry.Staging
}

// summarizeStaging returns nil unless some cluster stages the target, or has yet to install what it staged.
func summarizeStaging(clusters []Observation, target int64) *fleetv1.StagingSummary {
	var summary fleetv1.StagingSummary
	var failure, warning string
	stages := false
	for _, cluster := range clusters {
		if !cluster.Selected() || cluster.Entry.HeldBy == fleetv1.HoldPin {
			continue
		}
		summary.Clusters++
		status := cluster.Entry.Staging
		stages = stages || status != nil && status.Revision == target
		switch {
		case status == nil:
			summary.Staged++
		case status.Revision != target:
		case status.State == agentv1.StagingStaged:
			summary.Staged++
			if warning == "" && status.Message != "" {
				warning = cluster.Name + ": " + status.Message
			}
		case status.State == agentv1.StagingFailed:
			summary.Failed++
			failure = cmp.Or(failure, cluster.Name+": "+status.Message)
		}
	}
	if !stages {
		return nil
	}
	summary.Message = cmp.Or(failure, warning)
	return &summary
}
