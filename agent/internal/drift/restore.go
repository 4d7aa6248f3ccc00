package drift

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"pennant.dev/pennant/agent/internal/kube/merge"
)

// restore returns the live object with every field of the manifest restored. It keeps the fields that controllers added,
// and removes those that a person added with kubectl. With wholeLists, it removes every item that was added to a list.
func restore(desired, live *unstructured.Unstructured, ignored []string, wholeLists bool) *unstructured.Unstructured {
	merged := merger{wholeLists}.object(managedPart(desired), live.Object, manualFields(live))
	merged = runtime.DeepCopyJSON(merged)
	for _, pointer := range ignored {
		copyField(merged, live.Object, splitPointer(pointer))
	}
	return &unstructured.Unstructured{Object: merged}
}

// managedPart returns the fields that a manifest controls, in the form that the API server stores.
func managedPart(desired *unstructured.Unstructured) map[string]any {
	part := merge.Normalize(desired)
	delete(part, "status")
	metadata, _ := part["metadata"].(map[string]any)
	part["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}
	return part
}

type merger struct{ wholeLists bool }

// value merges one field. Nil stands for an absent field. If the manifest has null, an empty string or an empty
// list, the live value stays, since controllers fill in fields such as caBundle, clusterIP and aggregated rules.
func (m merger) value(desired, live any, manual merge.Fields) any {
	if live == nil || manual.Whole() {
		return desired
	}
	switch desired := desired.(type) {
	case nil:
		if liveObject, ok := live.(map[string]any); ok && len(manual) > 0 {
			return m.object(nil, liveObject, manual)
		}
		return live
	case map[string]any:
		if liveObject, ok := live.(map[string]any); ok {
			return m.object(desired, liveObject, manual)
		}
	case []any:
		if liveList, ok := live.([]any); ok {
			return m.list(desired, liveList, manual)
		}
	case string:
		if merge.Placeholder(desired) {
			return live
		}
	}
	return desired
}

func (m merger) object(desired, live map[string]any, manual merge.Fields) map[string]any {
	merged := make(map[string]any, len(live))
	for key, value := range desired {
		if _, present := live[key]; !present && value != nil {
			merged[key] = value
		}
	}
	for key, value := range live {
		edited := manual.Field(key)
		if key == "metadata" {
			edited = nil // anyone may add labels and annotations
		}
		if result := m.value(desired[key], value, edited); result != nil || value == nil {
			merged[key] = result
		}
	}
	return merged
}

func (m merger) list(desired, live []any, manual merge.Fields) []any {
	if len(desired) == 0 && len(manual) == 0 {
		return live
	}
	if m.wholeLists {
		return desired
	}
	// partner[i] is the index of the desired item that live item i stands for.
	partner, complete := pair(desired, live)
	if !complete {
		restored := slices.Clone(desired)
		for i, j := range partner {
			restored[j] = m.value(desired[j], live[i], manual.Item(live[i]))
		}
		return restored
	}
	merged := make([]any, 0, len(live))
	for i, item := range live {
		if j, ok := partner[i]; ok {
			merged = append(merged, m.value(desired[j], item, manual.Item(item)))
		} else if !manual.Item(item).Whole() {
			merged = append(merged, item)
		}
	}
	return merged
}

// pair matches items by name where they all have one, and otherwise by position
// if the lengths agree. It also says whether every desired item found a partner.
func pair(desired, live []any) (partner map[int]int, complete bool) {
	partner = map[int]int{}
	named := !slices.ContainsFunc(desired, func(item any) bool { return nameOf(item) == "" })
	for j, item := range desired {
		if !named {
			if _, isObject := item.(map[string]any); isObject && len(desired) == len(live) {
				partner[j] = j
			}
			continue
		}
		for i := range live {
			if _, taken := partner[i]; !taken && nameOf(live[i]) == nameOf(item) {
				partner[i] = j
				break
			}
		}
	}
	return partner, len(partner) == len(desired)
}

func nameOf(item any) string {
	object, _ := item.(map[string]any)
	name, _ := object["name"].(string)
	return name
}
