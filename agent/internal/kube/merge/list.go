package merge

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// itemID identifies an item of a list: by its key fields, and by how many items before it have the same ones.
type itemID struct {
	key        string
	occurrence int
}

func identify(list any, keys []string) (items []any, ids []itemID) {
	items, _ = list.([]any)
	seen := map[string]int{}
	for _, item := range items {
		key := keyOf(item, keys)
		ids = append(ids, itemID{key, seen[key]})
		seen[key]++
	}
	return items, ids
}

func keyOf(item any, keys []string) string {
	if len(keys) == 0 {
		return encode(item)
	}
	values := make([]any, len(keys))
	for i, name := range keys {
		// Of the key fields of Kubernetes' own kinds, only this one has a default.
		values[i] = fieldOf(item, name)
		if name == "protocol" && (values[i] == nil || values[i] == "") {
			values[i] = corev1.ProtocolTCP
		}
	}
	return encode(values)
}

// mergeList returns the desired items in order. An item that someone else added keeps its place after the item that it followed.
func (n node) mergeList(live []any, keys []string) any {
	desired, desiredIDs := identify(n.desired, keys)
	previous := map[itemID][]any{}
	for _, list := range n.previous {
		items, ids := identify(list, keys)
		for i, id := range ids {
			previous[id] = append(previous[id], items[i])
		}
	}

	// after[i+1] holds desired item i and the added items that follow it, and after[0] those that come first.
	after := make([][]any, len(desired)+1)
	for i, item := range desired {
		after[i+1] = []any{item}
	}
	position := 0
	_, liveIDs := identify(live, keys)
	for i, id := range liveIDs {
		item := node{live: live[i], previous: previous[id], ours: n.ours.Item(live[i]), theirs: n.theirs.Item(live[i])}
		item.keepDefaults = n.keepDefaults
		if match := slices.Index(desiredIDs, id); match >= 0 {
			position, item.desired = match+1, desired[match]
			after[position][0] = item.merge()
		} else if !item.dropped() && !item.staleDefault() {
			after[position] = append(after[position], live[i])
		}
	}
	if merged := slices.Concat(after...); len(merged) > 0 {
		return merged
	}
	return n.desired
}
