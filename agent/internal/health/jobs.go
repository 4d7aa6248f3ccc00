package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}

// Expires says whether an object is a Job that Kubernetes deletes once it has finished.
func Expires(object *unstructured.Unstructured) bool {
	ttl, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "ttlSecondsAfterFinished")
	return object.GroupVersionKind().GroupKind() == jobKind && ttl != nil
}

// expired judges a Job that has been deleted, or is being, by what is remembered of it.
func expired(ref watch.Ref, run agentv1.JobRun) finding {
	const rerun = "to run it again, change its spec or an annotation"
	switch run.Outcome {
	case agentv1.JobSucceeded:
		return finding{ref: ref}
	case agentv1.JobFailed:
		return finding{ref: ref, state: failed, detail: "failed, and has been deleted", quote: run.Message, advice: rerun}
	}
	// The news of its end may be on its way, so this gets the grace period.
	return finding{ref: ref, state: down, detail: "has been deleted", cause: "the agent did not see it finish", advice: rerun}
}

// ReadJobRun is Probe.Read for a Job that has been deleted.
func ReadJobRun(ref watch.Ref, run agentv1.JobRun, redact func(string) string) Reading {
	return (&Probe{}).read(watch.Object{Ref: ref}, expired(ref, run), redact)
}
