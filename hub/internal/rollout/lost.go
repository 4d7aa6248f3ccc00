package rollout

import (
	"encoding/json"
	"fmt"
	"slices"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

// A revision has a serial, and so do a Cluster's labels and values. This file covers the other
// inputs, so that a restored hub can tell from an agent's report that it has lost a change to one.

const lostAdvice = ", as happens when a hub is restored, so it is left alone; "

// lostInput says what the cluster has been sent since the state that the hub has, if anything.
// sameContent says that the hub wants the content that the cluster holds.
func (s *Situation) lostInput(sameContent bool) string {
	switch {
	case s.removalLost():
		return "The App was removed from this cluster by a change that the hub does not have" + lostAdvice +
			"delete or deselect the App again, or resume its rollout to install it"
	case s.cordonLost():
		return "The cluster has a cordon that the hub does not have" + lostAdvice + "cordon it again, or resume the App's rollout to lift the cordon"
	case !sameContent && s.secretsLost():
		return "The cluster has newer copied Secrets than the hub" + lostAdvice +
			"put the newer Secrets on the hub, or resume the App's rollout to send the hub's"
	case s.placementLost() && (!sameContent || s.Held.Gate != messaging.GateDigest(s.assign(s.Held.Stamp).Gate)):
		return "The cluster was selected, or given windows, by a later spec than the hub has" + lostAdvice + "edit the App, or resume its rollout"
	default:
		return ""
	}
}

// tombstone returns the cluster's record of a removal of this App, unless it has been given the App again.
func (s *Situation) tombstone() (messaging.Tombstone, bool) {
	i := slices.IndexFunc(s.Tombstones, func(tombstone messaging.Tombstone) bool { return tombstone.AppUID == s.Intent.UID })
	if i < 0 || s.Held != nil && !s.Held.Removing {
		return messaging.Tombstone{}, false
	}
	return s.Tombstones[i], true
}

// holdsSuccessor says whether the cluster has removed this App, and has since been given another App of the same name.
func (s *Situation) holdsSuccessor() bool {
	removed := slices.ContainsFunc(s.Tombstones, func(tombstone messaging.Tombstone) bool { return tombstone.AppUID == s.Intent.UID })
	return removed && s.Held != nil && !s.own()
}

// nextTombstone returns the record of the claim's removal. It is no older than the one that it replaces.
func (s *Situation) nextTombstone() messaging.Tombstone {
	removal := s.Claim.Removal
	next := messaging.Tombstone{
		AppUID: s.Claim.AppUID, Generation: removal.Generation, Serial: removal.Serial,
		ClusterUID: s.Site.UID, ClusterSerial: removal.ClusterSerial, SecretsSerial: s.Secrets.Serial,
	}
	if s.Held != nil {
		next.SecretsSerial = max(next.SecretsSerial, s.Held.SecretsSerial)
	}
	if earlier, found := s.tombstone(); found && earlier.AppUID == next.AppUID {
		next.Generation, next.Serial = max(next.Generation, earlier.Generation), max(next.Serial, earlier.Serial)
		next.SecretsSerial = max(next.SecretsSerial, earlier.SecretsSerial)
		if earlier.ClusterUID == next.ClusterUID {
			next.ClusterSerial = max(next.ClusterSerial, earlier.ClusterSerial)
		}
	}
	return next
}

func (s *Situation) removalLost() bool {
	removed, found := s.tombstone()
	later := removed.Generation > s.Intent.Generation || removed.ClusterUID == s.Site.UID && removed.ClusterSerial > s.Site.Serial
	return found && later && removed.Serial >= s.Intent.Overtook
}

// An edit of the App is no request to lift a cordon or to send an old password. Only resuming its rollout is.

func (s *Situation) cordonLost() bool {
	return s.own() && s.Held.CordonedAt > s.Site.Generation && s.Held.Serial >= s.Intent.Forced
}

func (s *Situation) secretsLost() bool {
	return s.own() && s.Held.SecretsSerial > s.Secrets.Serial && s.Held.Serial >= s.Intent.Forced
}

func (s *Situation) placementLost() bool {
	return s.own() && s.Held.ClaimedAt > s.Intent.Generation && s.Held.Serial >= s.Intent.Overtook
}

// leaveAhead changes nothing of what the cluster holds, and says what the hub has lost.
func (s *Situation) leaveAhead(lost string) Step {
	step := s.leave(fleetv1.StateHeld, Problem{fleetv1.ReasonAhead, lost})
	if removed, found := s.tombstone(); found && s.Held == nil {
		step.Entry.Serial = removed.Serial // for a request to overtake
	}
	return step
}

// mayChangeGate is false if the hub's gate may be older than the cluster's. A new cordon is always safe to send.
func (s *Situation) mayChangeGate() bool {
	return !s.cordonLost() && (s.Site.Cordon != nil || !s.placementLost())
}

// noteSecrets gives the cluster's copied Secrets the next serial if they have changed.
func (s *Situation) noteSecrets(digest string) {
	if s.Secrets != (fleetv1.CopiedSecrets{}) && s.Secrets.Digest != digest {
		s.Secrets.Serial++
	}
	s.Secrets.Digest = digest
	// An install starts above any serial that an earlier state of the hub has for this cluster, which is 0 if it has none.
	if removed, _ := s.tombstone(); digest != "" && s.Held == nil && s.Site.Heard && Believable(removed.SecretsSerial, 0) {
		s.Secrets.Serial = max(s.Secrets.Serial, removed.SecretsSerial+1)
	}
}

// overtakeSecrets carries on from the cluster's serial, once the hub's Secrets are the cluster's or are meant to replace them.
func (s *Situation) overtakeSecrets() {
	if s.own() && Believable(s.Held.SecretsSerial, s.Secrets.Serial) {
		s.Secrets.Serial = max(s.Secrets.Serial, s.Held.SecretsSerial)
	}
}

// secretsUnstored says whether a serial has yet to be stored. Until then it must not be sent, or the hub could forget it.
func (s *Situation) secretsUnstored() bool { return s.Secrets.Serial > s.StoredSecrets.Serial }

// sameStamp says whether a cluster has a stamp. A serial that the cluster's stamp lacks is left
// out: it is sent with the next change, and an agent that does not know it would never report it.
func sameStamp(held, want agentv1.Stamp) bool {
	if held.SecretsSerial == 0 {
		want.SecretsSerial = 0
	}
	if held.CordonedAt == 0 {
		want.CordonedAt = 0
	}
	return held == want
}

// notePlacement records the generation at which an App's selector or windows last changed.
func (c course) notePlacement(app *fleetv1.App) {
	var windows []agentv1.Window
	if app.Spec.Rollout != nil {
		windows = app.Spec.Rollout.Windows
	}
	digest := shortDigest(fmt.Append(nil, app.Spec.Clusters.Digest(), windows))
	if c.Placement.Digest != "" && c.Placement.Digest != digest {
		_, c.Placement.Generation = app.Lineage()
	}
	c.Placement.Digest = digest
}

// SecretsDigest identifies the Secrets that a cluster's content copies. It is empty if there are none.
func SecretsDigest(secrets []messaging.Secret) string {
	if len(secrets) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(secrets) // they are plain data
	return shortDigest(encoded)
}

func shortDigest(data []byte) string {
	digest := blob.Digest(data)
	return digest[len(digest)-12:]
}
