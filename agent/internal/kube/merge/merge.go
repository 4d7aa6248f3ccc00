// Package merge works out what a live object becomes when a new manifest is applied to it.
//
// The result is what creating the object from that manifest would give, together with whatever the API server
// allocated and other controllers added. A strategic merge patch cannot express that for a list whose merge key
// repeats, such as ports 53/TCP and 53/UDP. Server-side apply refuses repeated keys, such as two env of one name.
package merge

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// sharedMaps hold entries from many writers. If a manifest drops one of them, only the manifest's own entries go.
var sharedMaps = []string{"metadata", "labels", "annotations", "data"}

// Input is one object, in each of its states.
type Input struct {
	// Live has its managedFields.
	Live *unstructured.Unstructured
	// Previous are the manifests that may have been applied to it: the last good one, and any that failed since.
	Previous []*unstructured.Unstructured
	Desired  *unstructured.Unstructured
	// Ours says whether a field manager is one that applied those manifests.
	Ours func(manager string) bool
	// Exclusive also removes what other managers have set, apart from metadata.
	Exclusive bool
}

// ThreeWay returns the live object with the desired manifest applied. The result shares maps with the input.
func ThreeWay(in Input) *unstructured.Unstructured {
	root := node{
		live:    in.Live.Object,
		desired: Normalize(in.Desired),
		ours:    FieldsOf(in.Live, in.Ours),
		theirs:  FieldsOf(in.Live, func(manager string) bool { return !in.Ours(manager) }),
	}
	if in.Exclusive {
		root.ours, root.theirs = slices.Concat(root.ours, root.theirs), nil
	}
	for _, previous := range in.Previous {
		root.previous = append(root.previous, Normalize(previous))
	}

	merged := map[string]any{}
	for _, name := range root.fieldNames() {
		field := root.field(name)
		// Keep the defaults in a spec that has not changed. Resetting them needlessly could fail on an immutable object.
		field.keepDefaults = name == "metadata" || name == "spec" && field.unchanged() && !in.Exclusive
		if value := field.merge(); value != nil {
			merged[name] = value
		}
	}
	return &unstructured.Unstructured{Object: merged}
}

// node is one place in an object. Nil stands for a value that is absent.
type node struct {
	name          string
	live, desired any
	// previous has the value in each previous manifest that sets one.
	previous []any
	// ours are the fields that were set by applying manifests, with the defaults that the API server added. theirs are all the others.
	ours, theirs Fields
	// keepDefaults leaves those defaults, and removes only what previous manifests set.
	keepDefaults bool
}

func (n node) merge() any {
	switch live := n.live.(type) {
	case nil:
		return n.desired
	case map[string]any:
		if _, ok := n.desired.(map[string]any); ok || n.desired == nil {
			return n.mergeMap(live)
		}
	case []any:
		keys, itemized := slices.Concat(n.ours, n.theirs).listKeys()
		if _, ok := n.desired.([]any); itemized && (ok || n.desired == nil) {
			return n.mergeList(live, keys)
		}
	}
	switch {
	case n.desired == nil && !n.dropped() && !n.staleDefault():
		return n.live
	case Placeholder(n.desired) && len(n.previous) > 0 && n.unchanged() && len(n.ours) == 0:
		return n.live
	default:
		return n.desired
	}
}

func (n node) unchanged() bool {
	return !slices.ContainsFunc(n.previous, func(previous any) bool { return !reflect.DeepEqual(previous, n.desired) })
}

// dropped says whether a previous manifest set the value, and the desired one does not.
func (n node) dropped() bool { return n.desired == nil && len(n.previous) > 0 }

// staleDefault says whether the value is a default that must be removed, so that the API server computes it again.
func (n node) staleDefault() bool {
	return n.desired == nil && !n.keepDefaults && len(n.ours) > 0 && len(n.theirs) == 0
}

func (n node) mergeMap(live map[string]any) any {
	if n.dropped() && !slices.Contains(sharedMaps, n.name) {
		return nil
	}
	merged := map[string]any{}
	for _, name := range n.fieldNames() {
		if value := n.field(name).merge(); value != nil {
			merged[name] = value
		}
	}
	if len(merged) == 0 && n.desired == nil && (len(live) > 0 || n.staleDefault()) {
		return nil
	}
	return merged
}

func (n node) fieldNames() []string {
	live, _ := n.live.(map[string]any)
	desired, _ := n.desired.(map[string]any)
	names := slices.AppendSeq(slices.Collect(maps.Keys(live)), maps.Keys(desired))
	slices.Sort(names)
	return slices.Compact(names)
}

func (n node) field(name string) node {
	field := node{
		name: name, live: fieldOf(n.live, name), desired: fieldOf(n.desired, name),
		ours: n.ours.Field(name), theirs: n.theirs.Field(name), keepDefaults: n.keepDefaults,
	}
	for _, previous := range n.previous {
		if value := fieldOf(previous, name); value != nil {
			field.previous = append(field.previous, value)
		}
	}
	return field
}

func fieldOf(object any, name string) any {
	fields, _ := object.(map[string]any)
	return fields[name]
}
