package health

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// deepestStatus is how many maps below the status a sign is looked for.
const deepestStatus = 2

// severity orders the signs in a status.
type severity int

const (
	// changing is an update under way. The object still serves if its status also says that it works.
	changing severity = iota + 1
	// notReady may be a slow start.
	notReady
	// failing counts once it has outlasted the grace period.
	failing
	// stalled means that the controller has given up.
	stalled
)

// sign is one thing in a status which says that the object is not ready.
type sign struct {
	severity severity
	// what names the condition or field, as in "Synced=False (ReconcileError)".
	what string
	// quote is the controller's own explanation.
	quote string
	// position changes as the object gets further, where what does not.
	position string
}

// fields are a status, or a map within one.
type fields map[string]any

func (f fields) text(key string) string {
	text, _ := f[key].(string)
	return text
}

func (f fields) number(key string) (int64, bool) {
	switch number := f[key].(type) {
	case int64:
		return number, true
	case float64:
		return int64(number), true
	}
	return 0, false
}

func (f fields) child(key string) fields {
	child, _ := f[key].(map[string]any)
	return child
}

// items returns the maps in a list.
func (f fields) items(key string) (items []fields) {
	list, _ := f[key].([]any)
	for _, item := range list {
		if item, ok := item.(map[string]any); ok {
			items = append(items, item)
		}
	}
	return items
}

func (f fields) keys() []string { return slices.Sorted(maps.Keys(f)) }

// assessment gathers the signs in the status of one custom resource.
type assessment struct {
	generation   int64
	spec, status fields
	// ignored are condition types and fields of the status that say nothing of this object's health.
	ignored []string

	// ready is set if a condition that sums the object up is True, and working if that or a phase says that the object works.
	ready, working bool
	// outdated is set if the conditions describe an earlier spec.
	outdated bool
	// types are those of the current conditions, at any depth.
	types []string
	signs []sign
}

// customResource judges a kind that Kubernetes does not define, by the conventions that controllers follow.
func customResource(live *unstructured.Unstructured) finding {
	object := fields(live.Object)
	a := &assessment{generation: live.GetGeneration(), spec: object.child("spec"), status: object.child("status")}
	known := exceptionFor(live.GroupVersionKind().GroupKind())
	if known.adjust != nil {
		known.adjust(a)
	}
	if replicas, set := a.spec.number("replicas"); set && replicas == 0 {
		a.ignore("Available")
	}
	a.readConditions()
	a.readStates()
	a.readCounts()
	a.readParts(a.status, "status", 1)

	switch {
	case a.outdated || unobserved(live):
		return finding{state: down, progressing: true, detail: detailUnobserved}
	case len(a.signs) > 0:
		return a.finding()
	case known.awaits != "" && !slices.Contains(a.types, known.awaits):
		return finding{
			state: down, progressing: true, detail: detailUnobserved,
			hint: "it has no " + known.awaits + " condition; check that its controller runs, and is meant to handle it",
		}
	case blank(object["status"]), a.status["conditions"] != nil && blank(a.status["conditions"]):
		return finding{noStatusSince: live.GetCreationTimestamp().Time}
	}
	return finding{}
}

func (a *assessment) add(s sign) { a.signs = append(a.signs, s) }

func (a *assessment) ignore(names ...string) { a.ignored = append(a.ignored, names...) }

// finding reports the worst sign, or the first of several that are as bad.
func (a *assessment) finding() finding {
	worst := slices.MaxFunc(a.signs, func(a, b sign) int { return cmp.Compare(a.severity, b.severity) })
	f := finding{state: down, progressing: true, detail: "is not ready: " + worst.what, quote: worst.quote}
	for _, s := range a.signs {
		f.position += s.what + s.position
	}
	switch {
	case worst.severity == stalled:
		f.state, f.progressing, f.detail, f.cause = failed, false, "failed", worst.what
	case worst.severity == failing:
		f.progressing, f.detail, f.cause = false, "is failing", worst.what
	case worst.severity == changing && a.working:
		f.state, f.detail = serving, detailUpdating+": "+worst.what
	}
	return f
}

// notCurrent matches the fields of a status that describe the past, or what is wanted.
var notCurrent = regexp.MustCompile(`(?i)^(last|prev|old|desired|target|expected|requested)|histor|events|backup`)

func (a *assessment) skips(key string) bool {
	return slices.Contains(a.ignored, key) || (notCurrent.MatchString(key) && !strings.HasPrefix(key, "lastOperation"))
}

// readParts reads the maps and lists within a status, which describe the object's parts or its parents.
func (a *assessment) readParts(parent fields, path string, depth int) {
	for _, key := range parent.keys() {
		if key == "conditions" || a.skips(key) {
			continue
		}
		parts := parent.items(key)
		if child := parent.child(key); child != nil {
			parts = []fields{child}
		}
		// Entries of the Gateway API carry this object's generation. Other parts may carry that of another object.
		var generation int64
		if depth == 1 && slices.Contains([]string{"parents", "ancestors", "listeners"}, key) {
			generation = a.generation
			parts = a.currentEntries(parts)
		}
		// A controller may copy a part's name from the spec, so a path stops at the first level.
		partPath := path
		if depth == 1 {
			partPath += "." + key
		}
		for _, part := range parts {
			a.readPartConditions(part, partPath, generation)
			a.readPartStates(part, partPath)
			if !a.working {
				a.compareCounts(part, partPath, nil)
			}
			if depth < deepestStatus {
				a.readParts(part, partPath, depth+1)
			}
		}
	}
}

// blank says whether a value holds nothing but empty maps, lists and strings.
func blank(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return blank(slices.Collect(maps.Values(value)))
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !blank(item) })
	}
	return value == nil || value == ""
}
