package rollout

import (
	"maps"
	"slices"

	"pennant.dev/pennant/messaging"
)

// keepForRemoval returns every keep that the App sets on an operator's resources. A resource that has
// left the App's list goes on being false if it was, since the agent may have yet to delete it.
func (in *Input) keepForRemoval(earlier map[string]bool) map[string]bool {
	if in.ResourceKeep == nil && earlier == nil {
		return nil
	}
	keep := map[string]bool{}
	for key, value := range in.ResourceKeep {
		if value != nil {
			keep[key] = *value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(earlier)) {
		if _, listed := in.ResourceKeep[key]; !listed && !earlier[key] && len(keep) < messaging.MaxKeep {
			keep[key] = false
		}
	}
	if len(keep) == 0 {
		return nil // as it reads back from a status
	}
	return keep
}

// keepForAssignment leaves out `keep: true`, which the content says.
func (in *Input) keepForAssignment() map[string]bool {
	keep := in.keepForRemoval(in.reportedKeep())
	maps.DeleteFunc(keep, func(_ string, value bool) bool { return value })
	return keep
}

func (in *Input) reportedKeep() map[string]bool {
	if in.Reported == nil {
		return nil
	}
	return in.Reported.Keep
}

// lacksKeep says whether the cluster holds an Operator whose keep is not the one wanted.
func (in *Input) lacksKeep(wanted map[string]bool) bool {
	return in.reportedKeep() != nil && !maps.Equal(in.reportedKeep(), wanted)
}
