package nats

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// server is what is known of one of a cluster's servers.
type server struct {
	// podName is how messages name it, and name is how its peers do.
	podName, name string
	// pod is nil while there is none.
	pod *corev1.Pod
	// ready is false of a pod that is leaving, whatever its status says.
	ready, leaving, outdated bool
	// alone says that it was started with no peers.
	alone bool
	// oldRoutes says that it cannot connect to servers that are up to date.
	oldRoutes bool
	// leaves is nil if the server was not asked about its leaf links, or did not answer.
	leaves *leafAnswer
	// answer is nil if the server could not be asked.
	answer *answer
	// caughtUp says that it has a leader, and that its streams and consumers are current.
	caughtUp bool
}

// group is a cluster's servers, by ordinal.
type group []*server

func newGroup(i instance, applied record, pods []corev1.Pod) group {
	servers := make(group, applied.Running)
	for ordinal := range applied.Running {
		s := &server{podName: i.podName(ordinal), name: applied.serverName(i.podName(ordinal))}
		if n := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Name == s.podName }); n >= 0 {
			s.pod, s.leaving = &pods[n], pods[n].DeletionTimestamp != nil
			s.alone = s.pod.Annotations[aloneAnnotation] == "true"
			s.ready = !s.leaving && slices.ContainsFunc(s.pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
			})
		}
		servers[ordinal] = s
	}
	return servers
}

func (g group) where(test func(*server) bool) group {
	return slices.DeleteFunc(slices.Clone(g), func(s *server) bool { return !test(s) })
}

func answered(s *server) bool { return s.answer != nil }

// leader is the server that any server takes for JetStream's leader, or nil.
func (g group) leader() *server {
	for _, s := range g.where(answered) {
		if s.answer.Meta == nil && len(g) == 1 && !s.answer.Disabled {
			return s
		}
		if s.answer.Meta != nil {
			if named := g.where(func(other *server) bool { return other.name == s.answer.Meta.Leader }); len(named) > 0 {
				return named[0]
			}
		}
	}
	return nil
}

// members are the names of JetStream's peers, or nil if the leader itself did not give them all.
func (g group) members() []string {
	leader := g.leader()
	if leader == nil || leader.answer == nil || leader.answer.Meta == nil || leader.answer.Meta.Leader != leader.name {
		return nil
	}
	names := leader.answer.Meta.names()
	// A peer that has been down since the leader started has a sentence for a name. It could be any server.
	if slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, " ") }) {
		return nil
	}
	return names
}

func (r *raftGroup) names() []string {
	names := []string{r.Leader}
	for _, replica := range r.Replicas {
		names = append(names, replica.Name)
	}
	return names
}

// streams lists each stream once for every server that holds it.
func (g group) streams() []stream {
	var streams []stream
	for _, s := range g.where(answered) {
		for _, account := range s.answer.Accounts {
			streams = append(streams, account.Streams...)
		}
	}
	return streams
}

// widerThan names the streams that have more replicas than so many servers could hold.
func (g group) widerThan(servers int32) []string {
	var names []string
	for _, s := range g.streams() {
		if s.Config.Replicas > servers {
			names = append(names, "stream "+s.Name)
		}
	}
	return names
}

// inMemory names the streams that are not on disk.
func (g group) inMemory() []string {
	var names []string
	for _, s := range g.streams() {
		if s.Config.Storage == "memory" {
			names = append(names, "stream "+s.Name)
		}
	}
	return names
}

// removalBlockers names all streams, and the servers that might hide one.
func (g group) removalBlockers(size int32) []string {
	return append(g.widerThan(-1), g.unasked(size)...)
}

// unasked names the servers whose streams are not known. A server that is still starting has not loaded its streams yet.
func (g group) unasked(size int32) []string {
	var names []string
	for ordinal, s := range g {
		retired := ordinal >= int(size) && s.answer != nil && s.answer.Disabled
		if !retired && (!s.ready || s.answer == nil || s.answer.Disabled) {
			names = append(names, s.unasked())
		}
	}
	return names
}

func (s *server) unasked() string { return "unreachable server " + s.podName }

// leadership is the JetStream condition. Only a majority can deny that there is
// a leader: fewer may just be cut off from the rest, as the agent is.
func (g group) leadership() metav1.Condition {
	condition := metav1.Condition{Type: agentv1.ConditionJetStream}
	switch {
	case g.leader() != nil:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, agentv1.ReasonLeaderElected, "JetStream has a leader"
	case len(g.where(answered)) > len(g)/2:
		condition.Status, condition.Reason = metav1.ConditionFalse, agentv1.ReasonNoLeader
		condition.Message = "JetStream has no leader; see the servers' logs, and check that they reach each other on port 6222"
	default:
		condition.Status, condition.Reason = metav1.ConditionUnknown, agentv1.ReasonServersUnreachable
		condition.Message = "The agent cannot reach the servers on port 8222, so the StatefulSet alone decides their health"
	}
	return condition
}
