package chart

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// expiringJob is a Job with ttlSecondsAfterFinished. Kubernetes deletes it after it finishes, so the Chart's status records its outcome.
type expiringJob struct {
	ref     watch.Ref
	digest  string
	checked bool
}

// expiringJobOf digests the Job's spec and annotations. It omits the Job's labels, since most contain the chart's version.
func expiringJobOf(object *unstructured.Unstructured) expiringJob {
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, "meta.helm.sh/") })
	encoded, _ := json.Marshal([]any{object.Object["spec"], annotations}) // they were decoded from JSON
	return expiringJob{ref: watch.RefTo(object), digest: fmt.Sprintf("%.16x", sha256.Sum256(encoded)), checked: !health.Skipped(object)}
}

// runIn returns the recorded run that has this Job's name and digest. If there is none, it returns a new, pending run.
func (j expiringJob) runIn(runs []agentv1.JobRun) (run agentv1.JobRun, found bool) {
	for _, run := range runs {
		if run.Namespace == j.ref.Namespace && run.Name == j.ref.Name && run.Digest == j.digest {
			return run, true
		}
	}
	return agentv1.JobRun{Namespace: j.ref.Namespace, Name: j.ref.Name, Digest: j.digest, Outcome: agentv1.JobPending}, false
}

// runJobsOnce makes a request skip the Jobs that have already run. Call remember after deploying, even
// if that failed: it records the Jobs that were started, so that a retry does not repeat them.
func (r *reconciliation) runJobsOnce(ctx context.Context, request *helm.Request) (remember func()) {
	var (
		mu      sync.Mutex
		started []agentv1.JobRun
	)
	runs := slices.Clone(r.chart.Status.Jobs)
	request.Finished = func(object *unstructured.Unstructured) bool {
		if !health.Expires(object) {
			return false
		}
		job := expiringJobOf(object)
		run, found := job.runIn(runs)
		if found && (run.Outcome != agentv1.JobPending || r.watcher.SeenJobEnd(job.ref, "") != nil) {
			return true
		}
		r.watcher.ExpectJob(ctx, job.ref)
		mu.Lock()
		defer mu.Unlock()
		if !found {
			started = append(started, run)
		}
		return false
	}
	return func() {
		if len(started) == 0 {
			return
		}
		// Drop a pending run of an earlier version of the same Job, because the new Job's outcome would be mistaken for its outcome.
		runs = slices.DeleteFunc(runs, func(old agentv1.JobRun) bool {
			return old.Outcome == agentv1.JobPending && slices.ContainsFunc(started, func(run agentv1.JobRun) bool {
				return run.Namespace == old.Namespace && run.Name == old.Name
			})
		})
		r.chart.Status.Jobs = slices.Concat(runs, started)
		_ = r.Save(ctx) // Reconcile saves again when it ends, unless new content interrupts it
	}
}

// updateJobRuns records the outcome of each expiring Job of a deployed revision in the status, and drops the runs of other Jobs.
func (r *reconciliation) updateJobRuns(ctx context.Context, record helm.Record, objects []watch.Object) {
	var runs []agentv1.JobRun
	for _, object := range objects {
		job, expires := r.tracker.inventory.jobs[object.Ref]
		if !expires {
			continue
		}
		run, found := job.runIn(r.chart.Status.Jobs)
		switch {
		case object.Live != nil:
			run.UID = object.Live.GetUID()
			run.Outcome, run.Message = agentv1.JobRunning, ""
			var live batchv1.Job
			if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Live.Object, &live) == nil {
				run = watch.WithEnd(run, watch.EndOf(&live))
			}
			r.watcher.WatchJobs()
		case !object.Missing() && !found:
			continue
		case !object.Missing(), run.Outcome == agentv1.JobSucceeded, run.Outcome == agentv1.JobFailed:
		case !found && r.Previous.Versions.Release == int64(record.Revision):
			// Version 0.1.0 recorded no Jobs. It reconciled this revision, and treated a Job that had gone as a success.
			run.Outcome = agentv1.JobSucceeded
		default:
			end := r.watcher.SeenJobEnd(job.ref, run.UID)
			if end == nil {
				end = r.watcher.RecordedJobEnd(impersonate.Agent(ctx), job.ref, run.UID, record.Created)
			}
			run.Outcome = agentv1.JobUnknown
			run = watch.WithEnd(run, end)
		}
		runs = append(runs, run)
	}
	r.chart.Status.Jobs = runs
}

// checkedJobs returns the runs that count towards health.
func (r *reconciliation) checkedJobs() map[watch.Ref]agentv1.JobRun {
	runs := map[watch.Ref]agentv1.JobRun{}
	for ref, job := range r.tracker.inventory.jobs {
		if job.checked {
			runs[ref], _ = job.runIn(r.chart.Status.Jobs)
		}
	}
	return runs
}
