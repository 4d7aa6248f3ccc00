package rollout

import (
	"fmt"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// withhold takes all that would be sent out of a step, and has the entry say what it would change.
func (s *Situation) withhold(step Step) Step {
	if change := s.describeChange(step); change != "" && step.Outstanding {
		step.Entry.Reason, step.Entry.Message = fleetv1.ReasonHubHeld, change
		if step.Entry.Attempt != nil {
			step.Entry.Attempt.Since = nil // the timeout runs only once the cluster can be sent something
		}
	}
	return Step{Entry: step.Entry}
}

// describeChange is empty for a step that changes only the stamp.
func (s *Situation) describeChange(step Step) string {
	held, want := s.Held, step.Assign
	switch {
	case step.Remove != nil && held == nil, step.Remove == nil && want == nil:
		return ""
	case step.Remove != nil && step.Remove.DeleteData:
		return "It would be uninstalled, and its data deleted"
	case step.Remove != nil:
		return "It would be uninstalled"
	case held == nil || held.Removing:
		return fmt.Sprintf("Revision %d would be installed", want.Revision)
	case held.Revision != want.Revision && held.Digest != want.Digest:
		return fmt.Sprintf("It would go from revision %d to revision %d", held.Revision, want.Revision)
	case held.Digest != want.Digest:
		return "It would get the hub's copied Secrets and values, which differ from those that it has"
	case held.Gate != messaging.GateDigest(want.Gate):
		return "It would get the hub's cordons and windows, which differ from those that it has"
	default:
		return ""
	}
}
