package status

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// news is a change of status that a person would want to hear of.
type news struct {
	reason, message string
	warning         bool
}

// announce records events. It logs them too, since Kubernetes keeps an event for only an hour.
func announce(ctx context.Context, recorder events.EventRecorder, object runtime.Object, all []news) {
	for _, n := range all {
		severity, message := corev1.EventTypeNormal, messaging.Truncate(n.message)
		if n.warning {
			severity = corev1.EventTypeWarning
		}
		recorder.Eventf(object, nil, severity, n.reason, "Reconcile", "%s", message)
		log.FromContext(ctx).Info("Event", "type", severity, "reason", n.reason, "message", message)
	}
}

// conditionNews is of a condition whose status or reason has changed.
func conditionNews(before, after []metav1.Condition, conditionType string, warning bool) []news {
	was, is := meta.FindStatusCondition(before, conditionType), meta.FindStatusCondition(after, conditionType)
	if is == nil || was != nil && was.Status == is.Status && was.Reason == is.Reason {
		return nil
	}
	return []news{{reason: is.Reason, message: is.Message, warning: warning}}
}

// clusterNews leaves out the cluster's Apps, which would cost an event for each cluster of each rollout.
func clusterNews(before, after *fleetv1.ClusterStatus) []news {
	all := conditionNews(before.Conditions, after.Conditions, fleetv1.ConditionAPIAvailable, !after.Reachable() && after.AgentVersion != "")
	if meta.IsStatusConditionFalse(after.Conditions, fleetv1.ConditionBootstrapped) {
		all = append(all, conditionNews(before.Conditions, after.Conditions, fleetv1.ConditionBootstrapped, true)...)
	}
	if before.AgentVersion != "" && after.AgentVersion != "" && before.AgentVersion != after.AgentVersion {
		all = append(all, news{reason: "AgentChanged", message: fmt.Sprintf("The agent is version %s, and was %s", after.AgentVersion, before.AgentVersion)})
	}
	return all
}

func appNews(before, after *fleetv1.AppStatus) []news {
	all := rolloutNews(before.Rollout, after.Rollout)
	// Each change passes through Resolving and Progressing, which are not news.
	trouble := meta.IsStatusConditionTrue(after.Conditions, fleetv1.ConditionStalled) || after.Summary != nil && after.Summary.Failed > 0
	if trouble || meta.IsStatusConditionTrue(after.Conditions, fleetv1.ConditionReady) {
		earlier := before.Conditions
		if before.ObservedGeneration != after.ObservedGeneration {
			earlier = nil // a quick edit stores nothing between the last outcome and its own
		}
		all = append(all, conditionNews(earlier, after.Conditions, fleetv1.ConditionReady, trouble)...)
	}
	return all
}

// rolloutNews follows a rollout on its way. How it ends is told by the Ready condition.
func rolloutNews(before, after *fleetv1.RolloutStatus) []news {
	if before != nil && after != nil && after.Phase == fleetv1.PhaseRolledBack && before.NotRolledBack > 0 && after.NotRolledBack == 0 {
		return []news{{reason: "RollbackComplete", message: fmt.Sprintf("Clusters are back on revision %d", after.Target)}}
	}
	if after == nil || !after.Phase.Active() {
		return nil
	}
	var all []news
	if before == nil { // that a new App goes out is no news
		before = &fleetv1.RolloutStatus{}
	} else if before.Serial != after.Serial {
		before = &fleetv1.RolloutStatus{}
		all = append(all, news{reason: "RolloutStarted", message: fmt.Sprintf("Revision %d is being rolled out", after.Target)})
	}
	if after.Stage != before.Stage && after.Stage != "" {
		all = append(all, news{reason: "StageReached", message: fmt.Sprintf("Revision %d has reached stage %s", after.Target, after.Stage)})
	}
	waits := after.Phase != "" && after.Phase != fleetv1.PhaseProgressing
	if waits && (after.Phase != before.Phase || after.Stage != before.Stage) {
		all = append(all, news{reason: string(after.Phase), message: after.Message, warning: after.Phase == fleetv1.PhaseBlocked})
	}
	return all
}
