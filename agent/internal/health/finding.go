package health

import (
	"context"
	"errors"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"pennant.dev/pennant/agent/internal/watch"
)

// skipAnnotation, set to "true", exempts an object from its check.
const skipAnnotation = "pennant.dev/skip-health-check"

// forever is the patience for what may rightly stand still, such as a running Job.
const forever = time.Duration(math.MaxInt64)

type state int

const (
	serving state = iota
	// down is not serving, which time may cure.
	down
	// failed is not serving, and waiting will not help.
	failed
	unreadable
)

// finding is the result of checking one object. Its texts hold no counts or
// times, so that the same problem always reads the same.
type finding struct {
	ref         watch.Ref
	state       state
	progressing bool
	// detail follows the object's name, as in "is not available".
	detail string
	// cause is a sign of trouble, such as an image that cannot be pulled. It
	// counts against the installation once it outlasts the grace period.
	cause string
	// hint stands in for a cause when trouble shows no sign but delay.
	hint string
	// quote is free text that the agent did not write, such as a controller's message or an expression's error.
	// It may repeat a secret, so it is redacted before it is shown. No other field may hold such text.
	quote string
	// advice says what to do, and comes last.
	advice string
	// position changes whenever the object gets further.
	position string
	// patience is how long the position may stay the same, if not the default.
	patience time.Duration

	// pods selects the pods to look at, while they might hold a cause.
	pods *metav1.LabelSelector
	// class is the StorageClass of a claim that may be waiting for a consumer.
	class string
	// noStatusSince is when a custom resource was created, if it has no status.
	noStatusSince time.Time
}

func (f finding) well() bool { return f.state == serving && !f.progressing }

func (f finding) redacted(redact func(string) string) finding {
	if f.quote != "" && redact != nil {
		f.quote = redact(f.quote)
	}
	return f
}

var builtin = map[schema.GroupKind]func(*unstructured.Unstructured) finding{
	{Group: "apps", Kind: "Deployment"}:                               typed(deployment),
	{Group: "apps", Kind: "StatefulSet"}:                              typed(statefulSet),
	{Group: "apps", Kind: "DaemonSet"}:                                typed(daemonSet),
	{Group: "batch", Kind: "Job"}:                                     typed(job),
	{Kind: "Pod"}:                                                     typed(pod),
	{Kind: "Service"}:                                                 typed(service),
	{Kind: "PersistentVolumeClaim"}:                                   typed(claim),
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: typed(definition),
	{Group: "apiregistration.k8s.io", Kind: "APIService"}:             typed(apiService),
	{Group: "argoproj.io", Kind: "Rollout"}:                           typed(argoRollout),
}

// inspect checks one object by itself.
func inspect(object watch.Object, custom rules) finding {
	var f finding
	switch kind := object.GroupKind(); {
	case object.Err != nil:
		f = finding{state: unreadable, detail: "could not be read: " + whyUnreadable(object.Err)}
	case object.Missing():
		f = finding{state: failed, detail: "is missing"}
	case Skipped(object.Live):
	case object.Live.GetDeletionTimestamp() != nil:
		f = finding{state: down, progressing: true, detail: "is being deleted"}
	case custom[kind] != nil:
		f = custom[kind].check(object.Live)
	case builtin[kind] != nil:
		f = builtin[kind](object.Live)
	case scheme.Scheme.IsGroupRegistered(kind.Group):
		f = conventional(object.Live)
	default:
		f = customResource(object.Live)
	}
	f.ref = object.Ref
	return f
}

// Optional says whether an object of a manifest may be absent: its check is
// skipped, or it is a Job that Kubernetes deletes once it has finished.
func Optional(object *unstructured.Unstructured) bool { return Skipped(object) || Expires(object) }

// Skipped says whether an object is exempt from its check.
func Skipped(object metav1.Object) bool { return object.GetAnnotations()[skipAnnotation] == "true" }

func typed[T any](check func(*T) finding) func(*unstructured.Unstructured) finding {
	return func(live *unstructured.Unstructured) finding {
		var object T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &object); err != nil {
			return malformed(err)
		}
		return check(&object)
	}
}

func malformed(err error) finding {
	return finding{
		state: unreadable, detail: "has a status that cannot be understood", quote: err.Error(),
		advice: "give its kind an entry in healthChecks",
	}
}

// whyUnreadable leaves out the error's own text, which holds ports and times.
func whyUnreadable(err error) string {
	switch {
	case meta.IsNoMatchError(err):
		return "the API server does not serve its kind"
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		return "the agent is not allowed to"
	case errors.Is(err, context.DeadlineExceeded), apierrors.IsTimeout(err), apierrors.IsServerTimeout(err):
		return "the API server did not answer in time"
	default:
		return "the request to the API server failed"
	}
}
