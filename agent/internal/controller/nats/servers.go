package nats

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/kube/deletion"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// No watch tells of an election or of a stream catching up, so the servers are asked on a timer.
const (
	askEvery     = 15 * time.Second
	askWhileBusy = time.Second
)

// reconcileServers moves the servers one step on, and judges them. Without a builder, as
// under a cordon, it only judges.
func (r *reconciler) reconcileServers(
	ctx context.Context, pass *installation.Reconciliation, nats *agentv1.NATS, s *snapshot, want settings, b *builder,
) (time.Duration, error) {
	set, err := r.statefulSet(ctx, s)
	if err != nil {
		return askWhileBusy, err
	}
	pods, err := r.watcher.Pods(ctx, s.pods())
	if err != nil {
		return askWhileBusy, err
	}
	last := ptr.Deref(s.last, record{Running: want.Servers})
	servers := newGroup(s.instance, last, pods)
	next := r.nextMove(ctx, servers, set, want)
	if b != nil {
		err = r.execute(ctx, s, b, servers, next)
	}

	var fault string
	if next.action == idle {
		up, _ := servers.links()
		fault = last.AwaitedLinks.missingFrom(up, want)
		if fault == "" && b != nil && b.AwaitedLinks != (links{}) {
			// From now on, a link that goes down is not this content's fault.
			b.AwaitedLinks = links{}
			err = r.apply(ctx, s, b)
		}
	}
	leadership := servers.leadership()
	if leadership.Status == metav1.ConditionFalse {
		fault = leadership.Message
	}
	verdict := r.checker.Check(ctx, nats, s.criteria(want, set, next, fault))
	pass.SetAll(verdict.Healthy, verdict.Progressing, leadership)

	settled := verdict.Healthy.Reason == agentv1.ReasonHealthy && next.action == idle
	if settled && r.inTooFewZones(ctx, servers) {
		pass.Set(agentv1.ConditionHealthy, metav1.ConditionTrue, agentv1.ReasonTooFewZones,
			"The servers run in fewer than three zones, so losing one zone can stop JetStream; add nodes in other zones")
	}
	linkDown := reportLinks(pass, nats, servers, want, settled)
	nats.Status.Versions.App = imageTag(want.Image)
	setOutputs(nats, s.instance, want, servers, next)

	recheck := askEvery
	switch {
	case agentv1.FailedHealth(verdict.Progressing.Reason), agentv1.FailedHealth(verdict.Healthy.Reason), len(next.blockers) > 0:
		recheck = blockedRecheck
	case next.action != idle, fault != "":
		recheck = askWhileBusy
	case linkDown:
		recheck = blockedRecheck
	}
	return min(recheck, cmp.Or(verdict.RecheckIn, recheck)), err
}

// criteria tell the health check what the objects do not show. A fault is why the servers are not serving, if they are not.
func (s *snapshot) criteria(want settings, set *appsv1.StatefulSet, next move, fault string) health.Criteria {
	criteria := health.Criteria{Optional: s.unused(want), Faults: map[watch.Ref]string{s.servers: fault}}
	if s.rule != nil {
		criteria.Unchecked = []watch.Ref{*s.rule} // Istio writes no status
	}
	if next.action != idle {
		serving := set.Status.ReadyReplicas >= max(want.Servers-1, 1)
		criteria.Steps = map[watch.Ref]health.Step{s.servers: {Detail: next.detail, Serving: serving}}
	}
	return criteria
}

// reportLinks sets the condition and the output of the leaf links, and says whether one is down.
// On servers that are otherwise settled, that also becomes the reason of Healthy, which the hub shows.
func reportLinks(pass *installation.Reconciliation, nats *agentv1.NATS, servers group, want settings, settled bool) (down bool) {
	hosts := want.remoteHosts()
	if len(hosts) == 0 {
		clearLinkStatus(nats)
		return false
	}
	condition, output := servers.linkStatus(hosts)
	pass.SetAll(condition)
	setOutput(nats, outputLeafLinks, output)
	down = condition.Status == metav1.ConditionFalse
	if down && settled {
		pass.Set(agentv1.ConditionHealthy, metav1.ConditionTrue, condition.Reason, condition.Message)
	}
	return down
}

// statefulSet is empty if there is none.
func (r *reconciler) statefulSet(ctx context.Context, s *snapshot) (*appsv1.StatefulSet, error) {
	set := &appsv1.StatefulSet{}
	for _, object := range r.watcher.Read(ctx, s.key) {
		if object.Ref == s.servers && object.Live != nil {
			return set, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Live.Object, set)
		}
	}
	return set, nil
}

// nextMove asks the servers as much as the next move needs.
func (r *reconciler) nextMove(ctx context.Context, servers group, set *appsv1.StatefulSet, want settings) move {
	size, asked := want.Servers, questions{leaves: want.hasLeaves()}
	updating := move{action: wait, detail: "is updating"}
	if set.Status.ObservedGeneration < max(set.Generation, 1) {
		// Which pods are outdated is not known yet.
		r.monitor.ask(ctx, servers, asked)
		return updating
	}
	asked.streams = len(servers) > int(size)
	for _, s := range servers {
		s.outdated = s.pod != nil && s.pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
		s.oldRoutes = s.outdated && s.pod.Annotations[routesAnnotation] != set.Spec.Template.Annotations[routesAnnotation]
		asked.streams = asked.streams || s.outdated
	}
	r.monitor.ask(ctx, servers, asked)
	next := plan(servers, size)
	if next.action == idle && set.Status.UpdatedReplicas < size {
		return updating
	}
	return next
}

var subjects = map[action]string{
	evacuate:   "$JS.API.SERVER.EVACUATE",
	removePeer: "$JS.API.SERVER.REMOVE",
	stepDown:   "$JS.API.META.LEADER.STEPDOWN",
}

func (r *reconciler) execute(ctx context.Context, s *snapshot, b *builder, servers group, next move) error {
	switch next.action {
	case restart:
		for _, server := range next.servers {
			if err := deletion.Delete(ctx, r.client, server.pod); err != nil {
				return fmt.Errorf("restarting %s: %w", server.podName, err)
			}
		}
	case evacuate, removePeer, stepDown:
		request := map[string]string{}
		for _, server := range next.servers {
			request["peer"] = server.name
		}
		body, err := json.Marshal(request)
		if err != nil {
			return err
		}
		// An election can make any of these fail, and the next pass plans afresh.
		if err := b.command(ctx, servers.leader().pod, subjects[next.action], body); err != nil {
			log.FromContext(ctx).Info("Scaling down will be tried again", "reason", err.Error())
		}
	case drop:
		for _, claim := range s.claims {
			if claim.Name != "data-"+next.servers[0].podName {
				continue
			}
			if err := deletion.Delete(ctx, r.client, &claim); err != nil {
				return fmt.Errorf("deleting %s: %w", claimName(&claim), err)
			}
		}
		b.Running--
		return r.apply(ctx, s, b)
	}
	return nil
}

// inTooFewZones says that three or more servers are known to be in fewer than three zones.
func (r *reconciler) inTooFewZones(ctx context.Context, servers group) bool {
	const enough = 3
	zones := sets.New[string]()
	for _, s := range servers {
		node := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
		if len(servers) < enough || s.pod == nil ||
			r.installations.AgentClient.Get(ctx, client.ObjectKey{Name: s.pod.Spec.NodeName}, node) != nil ||
			node.Labels[corev1.LabelTopologyZone] == "" {
			return false
		}
		zones.Insert(node.Labels[corev1.LabelTopologyZone])
	}
	return zones.Len() < enough
}
