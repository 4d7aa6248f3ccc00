package check

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/view"
)

// checkAgent needs no hub: the agent keeps all of this in its own cluster.
func checkAgent(ctx context.Context, agent *program) []Result {
	results := agent.basics(ctx)
	if agent.deployment != nil {
		results = append(results, agentRights(ctx, agent))
	}
	return append(append(results, hubLink(agent)), installations(ctx, agent)...)
}

func agentRights(ctx context.Context, agent *program) Result {
	const is checkName = "Rights"
	switch allowed, err := agent.can(ctx, authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"}); {
	case err != nil:
		return is.readError(err)
	case !allowed:
		return is.fail("the agent is not cluster-admin").fix("Install its chart again to restore its binding.", agent.setup)
	}
	return is.ok("the agent is cluster-admin")
}

// linkAdvice says what is wrong in each state, and what to do.
var linkAdvice = map[agentv1.LinkState]struct{ problem, fix string }{
	agentv1.LinkConnecting: {"the agent is still trying for the first time",
		"Check again in half a minute."},
	agentv1.LinkLost: {"the agent is dialling again",
		"Check again in half a minute, when that attempt has ended. " +
			"If links keep being lost, look at the site's uplink and at idle timeouts on the way."},
	agentv1.LinkNameNotResolved: {"the hub's name does not resolve",
		"Check the name, and that this cluster's DNS resolves names from outside. To dial another address, set the agent's hubAddresses."},
	agentv1.LinkRefused: {"nothing listens at the hub's address",
		"The hub is down, or the address leads elsewhere. Run 'pennant check' against the hub's cluster. " +
			"To dial another address, set the agent's hubAddresses."},
	agentv1.LinkNoAnswer: {"nothing comes back from the hub",
		"Check the site's uplink, and that its firewall and network policies let the agent out to the hub's port. " +
			"If the only way out is a proxy, name it with 'pennant join --proxy'."},
	agentv1.LinkCertificateExpired: {"the hub's certificate is not valid at this cluster's time",
		"Check the clock of the agent's node. If it is right, renew the hub's certificate."},
	agentv1.LinkCertificateRejected: {"the server's certificate is not the hub's",
		"If a proxy or an ingress on the way ends TLS, have it pass the hub's address through, " +
			"or give its CA with 'pennant join --ca-file'. If the hub lacks this address, add it with 'pennant install --address'. " +
			"If the hub was made anew, join the cluster again."},
	agentv1.LinkHubUnavailable: {"the hub is reached, and cannot answer",
		"This passes when a hub has just started. If it lasts, run 'pennant check' against the hub's cluster."},
	agentv1.LinkTokenRefused: {"the agent cannot enrol",
		"Do what the cause says. A new token needs no restart: 'pennant join' delivers one, or put it in the agent's token Secret."},
	agentv1.LinkAwaitingAcceptance: {"the agent has enrolled, and is not let in yet",
		"Have the hub's administrator compare the key above with the one that 'pennant accept' lists, and accept it."},
	agentv1.LinkIdentityConflict: {"another cluster uses this one's identity",
		"This happens when a disk is cloned. Stop the copy, and set it up from an image that has never run."},
	agentv1.LinkKeyRefused: {"the hub does not know this cluster",
		"If it was revoked by mistake, join it again; its Apps carry on as they are. " +
			"If the hub has lost its state, restore the hub, and the agent returns by itself."},
	agentv1.LinkFailed: {"the agent cannot connect",
		"Check that the address leads to the hub's Service, and that whatever is on the way carries WebSockets."},
}

func hubLink(agent *program) Result {
	const is checkName = "Hub"
	var link agentv1.Link
	if agent.leaseErr != nil {
		return is.readError(agent.leaseErr)
	}
	if json.Unmarshal([]byte(agent.lease.Annotations[agentv1.AnnotationLink]), &link) != nil {
		return is.warn("the agent has not reported the state of its link").fix("Read its log.", agent.logs())
	}

	advice := cmp.Or(linkAdvice[link.State], linkAdvice[agentv1.LinkFailed])
	switch running := kube.LeaseHeld(agent.lease); {
	case !running && link.State == agentv1.LinkConnected:
		return is.warn("connected as %s, when the agent last ran", link.Cluster).fix("Get the agent running again.")
	case !running:
		return is.warn("%s, when it last ran (%s): %s", advice.problem, link.State, link.Cause).fix(advice.fix)
	case link.State == agentv1.LinkConnected:
		return is.ok("connected as %s for %s", link.Cluster, since(link.Since.Time))
	}
	return is.fail("%s (%s), after %s: %s", advice.problem, link.State, since(link.Since.Time), link.Cause).
		fix(advice.fix+" Meanwhile the agent keeps trying, and looks after what it has.", agent.logs())
}

// installations has a result for each App. One in trouble is only a warning, since Pennant itself works.
func installations(ctx context.Context, agent *program) []Result {
	const is checkName = "Apps"
	var results []Result
	for _, list := range []client.ObjectList{&agentv1.ChartList{}, &agentv1.NATSList{}, &agentv1.OperatorList{}} {
		if err := agent.List(ctx, list, client.InNamespace(agent.namespace)); err != nil && !meta.IsNoMatchError(err) {
			return []Result{is.readError(err)}
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			if held := item.(agentv1.Installation); held.GetAnnotations()[agentv1.AnnotationPartOf] == "" {
				results = append(results, installation(held, kube.LeaseHeld(agent.lease)))
			}
			return nil
		})
	}
	if results == nil {
		return []Result{is.ok("none")}
	}
	slices.SortFunc(results, func(a, b Result) int { return strings.Compare(a.Name, b.Name) })
	return results
}

func installation(held agentv1.Installation, current bool) Result {
	is := checkName("App " + held.Assigned().App.String())
	finding := view.ExplainLocal(held, time.Now())
	text := strings.Join(slices.Concat([]string{finding.Title()}, finding.Facts, finding.Why), "; ")
	switch {
	case !current:
		return is.warn("last known %s", text).fix("Nothing repairs or upgrades it until the agent runs again.")
	case agentv1.Ready(held) && finding.Reason == "":
		return is.ok("%s", text)
	}
	return is.warn("%s", text).fix(finding.Do, finding.Run...)
}
