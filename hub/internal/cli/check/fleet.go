package check

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/view"
)

// fleet is what the hub has stored. Of a hub whose CRDs are missing, it is empty.
type fleet struct {
	clusters                        fleetv1.ClusterList
	apps                            fleetv1.AppList
	tokens                          fleetv1.JoinTokenList
	clustersErr, appsErr, tokensErr error
}

func readFleet(ctx context.Context, hub *program) *fleet {
	unlessUnserved := func(err error) error {
		if meta.IsNoMatchError(err) {
			return nil
		}
		return err
	}
	f := &fleet{}
	f.clustersErr = unlessUnserved(hub.List(ctx, &f.clusters))
	f.appsErr = unlessUnserved(hub.List(ctx, &f.apps))
	f.tokensErr = unlessUnserved(hub.List(ctx, &f.tokens))
	return f
}

func (f *fleet) where(test func(*fleetv1.Cluster) bool) []string {
	var names []string
	for i := range f.clusters.Items {
		if test(&f.clusters.Items[i]) {
			names = append(names, f.clusters.Items[i].Name)
		}
	}
	return names
}

func (f *fleet) connected() int {
	return len(f.where(func(c *fleetv1.Cluster) bool {
		return meta.IsStatusConditionTrue(c.Status.Conditions, fleetv1.ConditionConnected)
	}))
}

func (f *fleet) results(hubVersion string) []Result {
	return slices.Concat(f.clusterResults(hubVersion), f.tokenResults(), []Result{f.appResult()})
}

// clusterResults has one result for each kind of trouble, however many clusters share it.
func (f *fleet) clusterResults(hubVersion string) []Result {
	const is checkName = "Clusters"
	if f.clustersErr != nil {
		return []Result{is.readError(f.clustersErr)}
	}
	connected, silent := f.connected(), f.where(func(c *fleetv1.Cluster) bool { return c.Status.LastSeen != nil })
	results := []Result{is.ok("%d of %d connected", connected, len(f.clusters.Items))}
	if connected == 0 && len(silent) > 1 {
		results[0] = is.fail("none of %d is connected", len(f.clusters.Items)).fix(
			"When all are silent, the fault is likely to be at the hub's address. " +
				"On any one of them, 'pennant check' says why its agent cannot connect.")
	}
	for _, finding := range view.ClusterProblems(f.clusters.Items) {
		results = append(results, is.warn("%s: %s", finding.Reason, view.Summarize(finding.Subjects)).fix(finding.Do, finding.Run...))
	}
	if ahead := f.where(func(c *fleetv1.Cluster) bool { return newer(c.Status.AgentVersion, hubVersion) }); len(ahead) > 0 {
		results = append(results, is.warn("agents newer than the hub's %s: %s", hubVersion, view.Summarize(ahead)).fix(
			"A hub works with earlier agents, and not the other way round. Upgrade the hub.", "pennant install"))
	}
	return results
}

// tokenResults is empty unless an agent is being turned away.
func (f *fleet) tokenResults() []Result {
	const is checkName = "Tokens"
	if f.tokensErr != nil {
		return []Result{is.readError(f.tokensErr)}
	}
	refusing := slices.DeleteFunc(slices.Clone(f.tokens.Items), func(token fleetv1.JoinToken) bool {
		return token.Status.Refusal == "" || !meta.IsStatusConditionTrue(token.Status.Conditions, fleetv1.ConditionReady)
	})
	if len(refusing) == 0 {
		return nil
	}
	count, first := view.Count(len(refusing), "token"), refusing[0]
	return []Result{is.warn("%s turned an agent away; %s did because %s", count, first.Name, first.Status.Refusal).fix(
		"Do what the refusal says, or delete the token.", "pennant get tokens -o wide")}
}

func (f *fleet) appResult() Result {
	const is checkName = "Apps"
	if f.appsErr != nil {
		return is.readError(f.appsErr)
	}
	var ready int
	var failing, explain []string
	for _, app := range f.apps.Items {
		if meta.IsStatusConditionTrue(app.Status.Conditions, fleetv1.ConditionReady) {
			ready++
		}
		if meta.IsStatusConditionTrue(app.Status.Conditions, fleetv1.ConditionStalled) ||
			app.Status.Summary != nil && app.Status.Summary.Failed > 0 {
			failing = append(failing, app.Reference().String())
			explain = append(explain, fmt.Sprintf("pennant explain %s -n %s", app.Name, app.Namespace))
		}
	}
	if len(failing) > 0 {
		return is.warn("%d of %d Ready; stalled or failing: %s", ready, len(f.apps.Items), view.Summarize(failing)).
			fix("Find out why.", explain[0])
	}
	return is.ok("%d of %d Ready", ready, len(f.apps.Items))
}
