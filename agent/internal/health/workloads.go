package health

import (
	"cmp"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"pennant.dev/pennant/agent/internal/watch"
)

const (
	detailUpdating    = "is updating"
	detailUnavailable = "has too few ready pods"
)

func deployment(d *appsv1.Deployment) finding {
	want, status := ptr.Deref(d.Spec.Replicas, 1), d.Status
	observed := status.ObservedGeneration >= d.Generation
	available, blocked, cause, quote := false, false, "", ""
	for _, c := range status.Conditions {
		switch {
		case c.Type == appsv1.DeploymentAvailable:
			available = c.Status == corev1.ConditionTrue
		case !observed:
			// The trouble is that of an earlier spec.
		case c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue:
			cause, quote = "its pods cannot be created", c.Message
		case c.Type == appsv1.DeploymentProgressing && c.Reason == "ProgressDeadlineExceeded":
			cause = cmp.Or(cause, "it passed its progress deadline")
		case c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse:
			blocked, quote = true, cmp.Or(quote, c.Message, c.Reason)
		}
	}
	// With a generous maxUnavailable, Kubernetes calls a Deployment with no pods available.
	available = available && status.AvailableReplicas >= min(want, 1)

	f := workload(d.Spec.Selector, available && cause == "",
		!observed || blocked || status.UpdatedReplicas < want || status.Replicas > status.UpdatedReplicas ||
			status.AvailableReplicas < want,
		status.Replicas, status.UpdatedReplicas, status.AvailableReplicas)
	if cause != "" {
		f.detail, f.cause = "is not rolling out", cause
	}
	f.quote, f.patience = quote, time.Duration(ptr.Deref(d.Spec.ProgressDeadlineSeconds, 0))*time.Second
	if d.Spec.Paused && f.state == serving {
		f.detail, f.patience = "is paused", forever
	}
	return f
}

func statefulSet(s *appsv1.StatefulSet) finding {
	want, status := ptr.Deref(s.Spec.Replicas, 1), s.Status
	updated := status.UpdatedReplicas
	if status.CurrentRevision == status.UpdateRevision {
		updated = max(updated, status.CurrentReplicas)
	}
	progressing := status.ObservedGeneration < s.Generation || status.Replicas > want
	enough := want
	if s.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		rolling := ptr.Deref(s.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
		// The revisions differ until the last updated pod is ready.
		lastPod := status.CurrentRevision != status.UpdateRevision && status.ReadyReplicas < want
		behind := updated < want-ptr.Deref(rolling.Partition, 0)
		progressing = progressing || behind || lastPod
		if lastPod || (behind && status.Replicas > updated) {
			enough = duringUpdate(want, rolling.MaxUnavailable)
		}
	}
	return workload(s.Spec.Selector, status.ReadyReplicas >= enough, progressing, status.Replicas, updated, status.ReadyReplicas)
}

func daemonSet(d *appsv1.DaemonSet) finding {
	want, status := d.Status.DesiredNumberScheduled, d.Status
	updating := d.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType && status.UpdatedNumberScheduled < want
	enough := want
	if updating {
		enough = duringUpdate(want, ptr.Deref(d.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{}).MaxUnavailable)
	}
	return workload(d.Spec.Selector,
		status.ObservedGeneration > 0 && min(status.CurrentNumberScheduled, status.NumberReady, status.NumberAvailable) >= enough,
		status.ObservedGeneration < max(d.Generation, 1) || updating,
		status.CurrentNumberScheduled, status.UpdatedNumberScheduled, status.NumberAvailable)
}

// duringUpdate is how many pods a rolling update leaves ready. None is never enough.
func duringUpdate(want int32, maxUnavailable *intstr.IntOrString) int32 {
	spare, err := intstr.GetScaledValueFromIntOrPercent(maxUnavailable, int(want), true)
	if err != nil {
		spare = 1
	}
	return max(want-int32(spare), min(want, 1))
}

func workload(pods *metav1.LabelSelector, available, progressing bool, counts ...int32) finding {
	f := finding{progressing: progressing, detail: detailUpdating, position: fmt.Sprint(counts)}
	if !available {
		f.state, f.detail = down, detailUnavailable
	}
	if !f.well() {
		f.pods = pods
	}
	return f
}

func job(j *batchv1.Job) finding {
	end := watch.EndOf(j)
	if end != nil && end.Failed {
		return finding{state: failed, detail: "failed", quote: end.Message}
	}
	if end != nil || ptr.Deref(j.Spec.Suspend, false) {
		return finding{}
	}
	return finding{progressing: true, detail: "is running", patience: forever, pods: j.Spec.Selector}
}
