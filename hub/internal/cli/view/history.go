package view

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/print"
)

// History is the revisions of an App that the hub still keeps, oldest first.
type History []Revision

// Revision is one of them.
type Revision struct {
	Number  int64       `json:"number"`
	Created metav1.Time `json:"created"`
	Version string      `json:"version,omitempty"`
	// Clusters counts those that hold it, as last heard.
	Clusters int `json:"clusters"`
	// Roles are any of target, stable, rejected and pinned.
	Roles []string `json:"roles,omitempty"`
	// Changed names the fields, never their values, that differ from the revision listed before it.
	Changed []string `json:"changed,omitempty"`
}

// NewHistory describes an App's revisions.
func NewHistory(app *fleetv1.App, revisions []fleetv1.AppRevision, clusters []fleetv1.Cluster) History {
	holders, pinned := map[int64]int{}, map[int64]bool{}
	for i := range clusters {
		if entry := clusters[i].Status.App(app.Reference()); entry != nil && app.Is(entry.AppUID) {
			holders[entry.Revision]++
		}
		for _, pin := range clusters[i].Spec.Pins {
			pinned[pin.Revision] = pinned[pin.Revision] || string(pin.App) == app.Reference().String()
		}
	}
	rollout := cmp.Or(app.Status.Rollout, &fleetv1.RolloutStatus{})
	revisions = slices.SortedFunc(slices.Values(revisions),
		func(a, b fleetv1.AppRevision) int { return cmp.Compare(a.Spec.Number, b.Spec.Number) })

	history := make(History, len(revisions))
	for i := range revisions {
		spec := &revisions[i].Spec
		r := Revision{Number: spec.Number, Created: revisions[i].CreationTimestamp, Clusters: holders[spec.Number]}
		if len(spec.Artifacts) > 0 {
			r.Version = spec.Artifacts[0].Version
		}
		r.Roles = keysWhere(map[string]bool{
			"target": rollout.Target == r.Number, "stable": rollout.Stable == r.Number,
			"rejected": slices.Contains(rollout.Rejected, r.Number), "pinned": pinned[r.Number],
		})
		if i > 0 {
			r.Changed = changedFields(&revisions[i-1].Spec, spec)
		}
		history[i] = r
	}
	return history
}

func keysWhere(set map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(set)), func(key string) bool { return !set[key] })
}

func changedFields(before, after *fleetv1.AppRevisionSpec) []string {
	changed := map[string]bool{
		"source content":     !slices.Equal(before.Artifacts, after.Artifacts),
		"secrets":            !slices.Equal(before.Secrets, after.Secrets),
		"valuesFrom content": before.ValuesFrom != after.ValuesFrom,
	}
	was, is := flatten(&before.Content), flatten(&after.Content)
	for _, field := range slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(is))) {
		// An upload's digest says no more than that the source's content changed.
		changed[field] = was[field] != is[field] && !strings.HasSuffix(field, ".digest")
	}
	return keysWhere(changed)
}

// flatten gives the JSON of each field down to the second level, such as chart.values.
func flatten(content *fleetv1.Content) map[string]string {
	var outer map[string]json.RawMessage
	encoded, _ := json.Marshal(content) // it came from JSON
	_ = json.Unmarshal(encoded, &outer)
	fields := map[string]string{}
	for name, value := range outer {
		var inner map[string]json.RawMessage
		if json.Unmarshal(value, &inner) != nil {
			fields[name] = string(value)
		}
		for innerName, innerValue := range inner {
			fields[name+"."+innerName] = string(innerValue)
		}
	}
	return fields
}

// Write prints the history as a table.
func (h History) Write(w io.Writer, now time.Time) {
	rows := [][]string{{"REVISION", "CREATED", "VERSION", "CLUSTERS", "ROLE", "CHANGED"}}
	for _, r := range h {
		rows = append(rows, []string{
			number(r.Number), ago(&r.Created, now), r.Version, strconv.Itoa(r.Clusters),
			strings.Join(r.Roles, ", "), strings.Join(r.Changed, ", "),
		})
	}
	print.Table(w, rows)
}
