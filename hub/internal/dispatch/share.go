package dispatch

import (
	"reflect"
	"slices"
	"unique"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// Most of what one cluster says of an App, every other says too. The hub holds all
// of it for every pair of them, so it keeps one copy where it can.

// Share makes a Cluster that is about to be cached take less memory, and changes none of its values.
func Share(cluster *fleetv1.Cluster) {
	for i := range cluster.Status.Conditions {
		c := &cluster.Status.Conditions[i]
		intern(&c.Type, &c.Reason, &c.Message)
	}
	cluster.Status.Apps = slices.Clone(cluster.Status.Apps) // a decoder leaves up to half of a list spare
	for i := range cluster.Status.Apps {
		entry := &cluster.Status.Apps[i]
		shareNames(&entry.AppReference, &entry.Stamp, &entry.Versions)
		intern(&entry.Installed, &entry.Healthy, &entry.Progressing)
		intern(&entry.State)
		if entry.Claim != nil {
			intern(&entry.Claim.AppUID)
			intern(&entry.Claim.Selector)
		}
	}
}

func shareInstallation(installation *messaging.Installation) {
	shareNames(&installation.App, &installation.Stamp, &installation.Versions)
	intern(&installation.Installed, &installation.Healthy, &installation.Progressing)
}

func shareTombstones(tombstones []messaging.Tombstone) []messaging.Tombstone {
	for i := range tombstones {
		intern(&tombstones[i].AppUID, &tombstones[i].ClusterUID)
	}
	return tombstones
}

func shareNames(app *agentv1.AppReference, stamp *agentv1.Stamp, versions *agentv1.Versions) {
	intern(&app.Namespace, &app.Name, &stamp.RevisionDigest, &versions.Chart, &versions.App)
	intern(&stamp.AppUID)
}

// intern keeps no handle, so a text gets a new copy after each garbage collection. That is still one for thousands.
func intern[Text ~string](texts ...*Text) {
	for _, text := range texts {
		*text = Text(unique.Make(string(*text)).Value())
	}
}

// shareEntries drops each entry that the stored Cluster has too. Neither is ever changed in place.
func (m *member) shareEntries() {
	for i := range m.cluster.Status.Apps {
		stored := &m.cluster.Status.Apps[i]
		if s := m.slots[stored.AppReference]; s != nil && reflect.DeepEqual(s.step.Entry, stored) {
			s.step.Entry = stored
		}
	}
}
