package rollout

import (
	"maps"
	"slices"

	"pennant.dev/pennant/messaging"
)

// keepForRemoval returns every keep that the App sets on an operator's resources. A resource that has
// left the App's list goes on being false if it was, since the agent may have yet to delete it.
func (s *Situation) keepForRemoval(earlier map[string]bool) map[string]bool {
	if s.Listed == nil && earlier == nil {
		return nil
	}
	keep := map[string]bool{}
	for key, value := range s.Listed {
		if value != nil {
			keep[key] = *value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(earlier)) {
		if _, listed := s.Listed[key]; !listed && !earlier[key] && len(keep) < messaging.MaxKeep {
			keep[key] = false
		}
	}
	if len(keep) == 0 {
		return nil // as it reads back from a status
	}
	return keep
}

// keepForAssignment leaves out `keep: true`, which the content says.
func (s *Situation) keepForAssignment() map[string]bool {
	keep := s.keepForRemoval(s.heldKeep())
	maps.DeleteFunc(keep, func(_ string, value bool) bool { return value })
	return keep
}

func (s *Situation) heldKeep() map[string]bool {
	if s.Held == nil {
		return nil
	}
	return s.Held.Keep
}

// lacksKeep says whether the cluster holds an Operator whose keep is not the one wanted.
func (s *Situation) lacksKeep(wanted map[string]bool) bool {
	return s.heldKeep() != nil && !maps.Equal(s.heldKeep(), wanted)
}
