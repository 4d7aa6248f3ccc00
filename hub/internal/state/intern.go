package state

import (
	"reflect"
	"slices"
	"unique"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// The hub keeps an entry for every App on every cluster, and most strings are the
// same in all entries of an App. Interning keeps one copy of each.

// Intern makes a Cluster that is about to be cached take less memory, and changes none of its values.
func Intern(cluster *fleetv1.Cluster) {
	for i := range cluster.Status.Conditions {
		c := &cluster.Status.Conditions[i]
		intern(&c.Type, &c.Reason, &c.Message)
	}
	cluster.Status.Apps = slices.Clone(cluster.Status.Apps) // a decoder leaves up to half of a list spare
	for i := range cluster.Status.Apps {
		entry := &cluster.Status.Apps[i]
		internNames(&entry.AppReference, &entry.Stamp, &entry.Versions)
		intern(&entry.Installed, &entry.Healthy, &entry.Progressing)
		intern(&entry.State)
		if entry.Claim != nil {
			intern(&entry.Claim.AppUID)
			intern(&entry.Claim.Selector)
		}
	}
}

func internInstallation(installation *messaging.InstallationReport) {
	internNames(&installation.App, &installation.Stamp, &installation.Versions)
	intern(&installation.Installed, &installation.Healthy, &installation.Progressing)
}

func internTombstones(tombstones []messaging.Tombstone) []messaging.Tombstone {
	for i := range tombstones {
		intern(&tombstones[i].AppUID, &tombstones[i].ClusterUID)
	}
	return tombstones
}

func internNames(app *agentv1.AppReference, stamp *agentv1.Stamp, versions *agentv1.Versions) {
	intern(&app.Namespace, &app.Name, &stamp.RevisionDigest, &versions.Chart, &versions.App)
	intern(&stamp.AppUID)
}

// intern keeps no handle, so a string gets a new copy after each garbage collection. Thousands of entries still share each copy.
func intern[Text ~string](texts ...*Text) {
	for _, text := range texts {
		*text = Text(unique.Make(string(*text)).Value())
	}
}

// shareEntries replaces each entry with the stored Cluster's, where the two are equal. Neither is ever changed in place.
func (c *clusterState) shareEntries() {
	for i := range c.stored.Status.Apps {
		stored := &c.stored.Status.Apps[i]
		if a := c.apps[stored.AppReference]; a != nil && reflect.DeepEqual(a.decision.Entry, stored) {
			a.decision.Entry = stored
			a.shareDigest(stored.Digest)
		}
	}
}

// shareDigest leaves one copy of the content's digest, where there were three. It differs on each cluster, so interning would not.
func (a *appState) shareDigest(digest string) {
	if a.reported != nil && a.reported.Digest == digest {
		a.reported.Digest = digest
	}
	for i := range a.contents {
		if a.contents[i].Digest == digest {
			a.contents[i].Digest = digest
		}
	}
}
