package messaging

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

// Limits that keep a report within one message, and a Cluster within one object.
const (
	// MaxApps is the most Apps that one cluster takes.
	MaxApps = 250
	// MaxTombstones is how many removals an agent remembers.
	MaxTombstones = 100
	// MaxMessage is the length in bytes at which a message for people is cut.
	MaxMessage = 1024

	maxReported = 2 * MaxApps // leaves room for Apps that are unclaimed or on their way out
	maxWord     = 128
	maxOutputs  = 16
)

// Report is all that a cluster holds. The same state must give the same report,
// so its lists are sorted.
type Report struct {
	// Amends, which only the session sets, is the digest of the report before. Installations
	// then lists only those that are new or have changed, and all else is as it was.
	Amends string `json:"amends,omitempty"`

	AgentVersion  string         `json:"agentVersion"`
	Facts         fleetv1.Facts  `json:"facts"`
	Installations []Installation `json:"installations,omitempty"`
	// Refusals are assignments that the agent turned down, changing nothing.
	Refusals []Refusal `json:"refusals,omitempty"`
	// Removed holds the ID of each removal in the last Desired that is complete:
	// nothing of the App is stored, or on its way to being stored.
	Removed []string `json:"removed,omitempty"`
	// Tombstones are those of the last removals, oldest first.
	Tombstones []Tombstone `json:"tombstones,omitempty"`
}

// MaxKeep bounds the entries of an Operator's Keep. It has room for the listed resources, and as many that have left the list.
const MaxKeep = 128

// Installation is the state of one App. The conditions describe the content that
// the stamp names, never earlier content.
type Installation struct {
	App agentv1.AppReference `json:"app"`
	agentv1.Stamp
	// Rollback is that of the stored assignment.
	Rollback bool `json:"rollback,omitempty"`
	// Removing is true once the agent has stored a removal.
	Removing bool `json:"removing,omitempty"`
	// DeletingData is true if that removal deletes data too.
	DeletingData bool `json:"deletingData,omitempty"`
	// Keep is that of an Operator's spec, and may be empty. It is nil if the installation has no such field.
	Keep map[string]bool `json:"keep,omitzero"`
	// Gate is the GateDigest of the stored gate.
	Gate string `json:"gate,omitempty"`
	// Cordoned is true while the site's own cordon is in force.
	Cordoned    bool                   `json:"cordoned,omitempty"`
	Installed   metav1.ConditionStatus `json:"installed"`
	Healthy     metav1.ConditionStatus `json:"healthy"`
	Progressing metav1.ConditionStatus `json:"progressing"`
	// Reason and Message are those of the condition that most needs attention.
	// They are empty when there is nothing to say.
	Reason   string            `json:"reason,omitempty"`
	Message  string            `json:"message,omitempty"`
	Versions agentv1.Versions  `json:"versions,omitzero"`
	Outputs  map[string]string `json:"outputs,omitempty"`
}

// Refusal turns down the content with one digest.
type Refusal struct {
	App     agentv1.AppReference `json:"app"`
	Digest  string               `json:"digest"`
	Reason  string               `json:"reason"`
	Message string               `json:"message"`
}

// Clip makes text fit a status: printable, on one line, and at most MaxMessage bytes.
func Clip(text string) string { return clip(text, MaxMessage) }

func clip(text string, limit int) string {
	const more = "…"
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(more)], "") + more
}

// GateDigest names a gate in a report. That of the empty gate is empty.
func GateDigest(gate agentv1.Gate) string {
	if gate.Cordon == nil && len(gate.Windows) == 0 {
		return ""
	}
	return shortDigest(encode(gate))
}

// shortDigest names an encoded report or gate. It is short because every heartbeat carries one.
func shortDigest(encoded []byte) string {
	return strings.TrimPrefix(blob.Digest(encoded), "sha256:")[:16]
}

// admit checks a report from an agent, and trims it to what a status may hold.
func (r *Report) admit() error {
	if count := max(len(r.Installations), len(r.Refusals), len(r.Removed)); count > maxReported {
		return fmt.Errorf("the report lists %d apps, and the limit is %d", count, maxReported)
	}
	r.Tombstones = slices.DeleteFunc(r.Tombstones[max(len(r.Tombstones)-MaxTombstones, 0):], func(tombstone Tombstone) bool {
		return len(tombstone.AppUID) > maxWord || len(tombstone.ClusterUID) > maxWord
	})
	clipWords(&r.AgentVersion, &r.Facts.KubernetesVersion)
	r.Facts.Architectures = r.Facts.Architectures[:min(len(r.Facts.Architectures), maxOutputs)]
	for i := range r.Facts.Architectures {
		clipWords(&r.Facts.Architectures[i])
	}
	for i := range r.Refusals {
		clipWords(&r.Refusals[i].Reason)
		r.Refusals[i].Message = Clip(r.Refusals[i].Message)
	}
	for i := range r.Installations {
		if err := r.Installations[i].admit(); err != nil {
			return fmt.Errorf("installations[%d]: %w", i, err)
		}
	}
	return nil
}

func (i *Installation) admit() error {
	if len(validation.IsDNS1123Label(i.App.Namespace))+len(validation.IsDNS1123Subdomain(i.App.Name)) > 0 {
		return fmt.Errorf("%.80q is not the name of an App", i.App)
	}
	if uid := string(i.AppUID); uid != clip(uid, 64) || !blob.IsDigest(i.Digest) || !blob.IsDigest(i.RevisionDigest) {
		return fmt.Errorf("the stamp of %s is malformed", i.App)
	}
	for _, status := range []*metav1.ConditionStatus{&i.Installed, &i.Healthy, &i.Progressing} {
		if *status != metav1.ConditionTrue && *status != metav1.ConditionFalse {
			*status = metav1.ConditionUnknown
		}
	}
	clipWords(&i.Reason, &i.Versions.Chart, &i.Versions.App)
	i.Message = Clip(i.Message)
	for n, key := range slices.Sorted(maps.Keys(i.Outputs)) {
		if n >= maxOutputs || key != clip(key, maxWord) {
			delete(i.Outputs, key)
		} else {
			i.Outputs[key] = Clip(i.Outputs[key])
		}
	}
	for n, key := range slices.Sorted(maps.Keys(i.Keep)) {
		if n >= MaxKeep || key != Clip(key) {
			delete(i.Keep, key)
		}
	}
	return nil
}

func clipWords(words ...*string) {
	for _, word := range words {
		*word = clip(*word, maxWord)
	}
}
