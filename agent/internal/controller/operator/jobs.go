package operator

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// Kubernetes deletes a Job with ttlSecondsAfterFinished once it has finished. The Operator's status
// remembers each such run, so that the Job is created again only if its object changes.

// jobRun finds the run of a Job as the spec has it, or else returns one that is pending.
func (r *reconciliation) jobRun(c *compiledSpec, ref watch.Ref) (run agentv1.JobRun, found bool) {
	for _, run := range r.operator.Status.Jobs {
		if run.Namespace == ref.Namespace && run.Name == ref.Name && run.Digest == c.jobs[ref] {
			return run, true
		}
	}
	return agentv1.JobRun{Namespace: ref.Namespace, Name: ref.Name, Digest: c.jobs[ref], Outcome: agentv1.JobPending}, false
}

// startJob creates a Job and records that at once, since it may have gone by the next read.
func (r *reconciliation) startJob(ctx context.Context, c *compiledSpec, job *unstructured.Unstructured) error {
	ref := watch.RefTo(job)
	r.watcher.ExpectJob(ctx, ref)
	if err := r.apply(ctx, job); err != nil {
		return err
	}
	if run, found := r.jobRun(c, ref); !found {
		r.operator.Status.Jobs = append(slices.Clone(r.operator.Status.Jobs), run)
	}
	return r.save(ctx)
}

// followJobs brings the status up to date with the resources that are such Jobs, and returns their runs.
func (r *reconciliation) followJobs(ctx context.Context, c *compiledSpec, resources []watch.Object) map[watch.Ref]agentv1.JobRun {
	runs := map[watch.Ref]agentv1.JobRun{}
	var stored []agentv1.JobRun
	for i, object := range resources {
		if c.jobs[object.Ref] == "" {
			continue
		}
		r.watcher.WatchJobs()
		run, found := r.jobRun(c, object.Ref)
		switch {
		case object.Live != nil && upToDate(object.Live, c.objects[i]):
			run.UID, run.Outcome, run.Message = object.Live.GetUID(), agentv1.JobRunning, ""
			if job, err := decode[batchv1.Job](object.Live); err == nil {
				run = watch.WithEnd(run, watch.EndOf(job))
			}
		case !found && object.Missing() && r.completed():
			run.Outcome = agentv1.JobSucceeded // an agent that remembered no Jobs completed this content
		case !found:
			continue
		case object.Missing() && run.Outcome != agentv1.JobSucceeded && run.Outcome != agentv1.JobFailed:
			end := r.watcher.SeenJobEnd(object.Ref, run.UID)
			if end == nil && run.UID != "" {
				end = r.watcher.RecordedJobEnd(impersonate.Agent(ctx), object.Ref, run.UID, time.Time{})
			}
			run.Outcome = agentv1.JobUnknown
			run = watch.WithEnd(run, end)
		}
		runs[object.Ref], stored = run, append(stored, run)
	}
	r.operator.Status.Jobs = stored
	return runs
}

// readDeletedJob judges a Job by its run. Its outputs stay as they were last read.
func (r *reconciliation) readDeletedJob(resource agentv1.Resource, run agentv1.JobRun, redact func(string) string) health.Reading {
	reading := health.ReadJobRun(refOf(resource), run, redact)
	for name := range resource.Outputs {
		if value, found := r.operator.Status.Outputs[name]; found {
			reading.Outputs[name] = value
		}
	}
	return reading
}
