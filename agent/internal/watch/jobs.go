package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// jobEndLifetime is how long a Job's outcome stays in memory for its owner to read.
const jobEndLifetime = 24 * time.Hour

// failureReasons are the reasons of the events that the Job controller records when a Job fails.
var failureReasons = []string{
	batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded, batchv1.JobReasonPodFailurePolicy,
	batchv1.JobReasonFailedIndexes, batchv1.JobReasonMaxFailedIndexesExceeded,
}

// JobEnd is how a Job finished.
type JobEnd struct {
	Failed bool
	// Message says why it failed.
	Message string
}

// WithEnd returns a run with the outcome of its Job. If end is nil, the run is unchanged.
func WithEnd(run agentv1.JobRun, end *JobEnd) agentv1.JobRun {
	switch {
	case end == nil:
	case end.Failed:
		run.Outcome, run.Message = agentv1.JobFailed, messaging.Truncate(end.Message)
	default:
		run.Outcome = agentv1.JobSucceeded
	}
	return run
}

// EndOf returns nil for a Job that has not finished.
func EndOf(job *batchv1.Job) *JobEnd {
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobFailed:
			return &JobEnd{Failed: true, Message: cmp.Or(c.Message, c.Reason)}
		case c.Type == batchv1.JobComplete:
			return &JobEnd{}
		}
	}
	return nil
}

// jobWatch is the only watch that receives whole objects. A Job with ttlSecondsAfterFinished may be
// deleted as soon as it finishes, so a later read could not find its outcome.
type jobWatch struct {
	client cache.Getter
	// start starts the watch when a release first needs it. It then runs until the manager stops.
	start    sync.Once
	informer cache.Controller
	// ends is guarded by the Watcher's lock.
	ends map[types.NamespacedName]seenEnd
}

type seenEnd struct {
	end JobEnd
	uid types.UID
	at  time.Time
}

// ExpectJob starts the watch, and forgets the outcome of any earlier Job of the same name. Call it before creating the Job.
func (w *Watcher) ExpectJob(ctx context.Context, ref Ref) {
	w.WatchJobs()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	cache.WaitForCacheSync(ctx.Done(), w.jobs.informer.HasSynced) // if this times out, RecordedJobEnd can still read the events
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.jobs.ends, types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name})
}

// SeenJobEnd returns the end that the watch saw of a Job with ttlSecondsAfterFinished, or nil. An empty UID matches any.
func (w *Watcher) SeenJobEnd(ref Ref, uid types.UID) *JobEnd {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen, found := w.jobs.ends[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}]
	if found && (uid == "" || uid == seen.uid) {
		return &seen.end
	}
	return nil
}

// RecordedJobEnd reads a Job's outcome from its events, which outlive it by about an hour. It returns nil if there
// are none. If uid is empty, it ignores the events from before since, which belong to earlier Jobs of that name.
func (w *Watcher) RecordedJobEnd(ctx context.Context, ref Ref, uid types.UID, since time.Time) (end *JobEnd) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var events corev1.EventList
	about := client.MatchingFields{"involvedObject.kind": ref.Kind, "involvedObject.name": ref.Name}
	if w.reader.List(ctx, &events, client.InNamespace(ref.Namespace), about) != nil {
		return nil
	}
	slices.SortFunc(events.Items, func(a, b corev1.Event) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, event := range events.Items {
		switch {
		case uid != "" && event.InvolvedObject.UID != uid:
		case uid == "" && event.CreationTimestamp.Time.Before(since.Truncate(time.Second)):
		case event.Reason == "Completed":
			end = &JobEnd{}
		case slices.Contains(failureReasons, event.Reason):
			end = &JobEnd{Failed: true, Message: cmp.Or(event.Message, event.Reason)}
		}
	}
	return end
}

// WatchJobs starts the watch that records how Jobs end. Further calls do nothing.
func (w *Watcher) WatchJobs() {
	w.jobs.start.Do(func() {
		ofReleases := func(options *metav1.ListOptions) { options.LabelSelector = ManagedByLabel + "=" + w.managedBy }
		_, w.jobs.informer = cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewFilteredListWatchFromClient(w.jobs.client, "jobs", metav1.NamespaceAll, ofReleases),
			ObjectType:    &batchv1.Job{},
			Transform:     shrinkJob,
			Handler: cache.ResourceEventHandlerFuncs{
				AddFunc: w.observeJob, UpdateFunc: func(_, item any) { w.observeJob(item) }, DeleteFunc: w.observeJob,
			},
		})
		go w.jobs.informer.RunWithContext(w.running)
	})
}

func shrinkJob(item any) (any, error) {
	if job, ok := item.(*batchv1.Job); ok {
		job.ObjectMeta = metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name, UID: job.UID, ResourceVersion: job.ResourceVersion}
		job.Spec = batchv1.JobSpec{TTLSecondsAfterFinished: job.Spec.TTLSecondsAfterFinished}
	}
	return item, nil
}

// observeJob records a Job's outcome. It enqueues the owner, which may already have found the Job missing.
func (w *Watcher) observeJob(item any) {
	job, ok := item.(*batchv1.Job)
	if !ok || job.Spec.TTLSecondsAfterFinished == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	key, end := client.ObjectKeyFromObject(job), EndOf(job)
	maps.DeleteFunc(w.jobs.ends, func(other types.NamespacedName, seen seenEnd) bool {
		return other == key || time.Since(seen.at) > jobEndLifetime
	})
	if end == nil {
		return
	}
	w.jobs.ends[key] = seenEnd{end: *end, uid: job.UID, at: time.Now()}
	if kw := w.watches[w.scopeOf(Ref{GroupVersionKind: batchv1.SchemeGroupVersion.WithKind("Job")})]; kw != nil {
		for _, e := range kw.entries[job.Name] {
			w.enqueue(e.owner)
		}
	}
}
