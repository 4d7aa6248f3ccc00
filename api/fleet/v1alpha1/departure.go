package v1alpha1

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Departure records why an App no longer selects a cluster that still runs it.
type Departure struct {
	// cause is what changed.
	// +required
	Cause DepartureCause `json:"cause"`

	// counted is true once the hub has counted the Apps that a Cluster's edit takes from it.
	// +optional
	Counted bool `json:"counted,omitempty"`

	// unconfirmed is true if the removal needs confirmation, however few clusters the App leaves.
	// +optional
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// DepartureCause is the change that made an App stop selecting a cluster.
type DepartureCause string

const (
	// CauseSelectorEdit is an edit of the App's spec.clusters.
	CauseSelectorEdit DepartureCause = "SelectorEdit"
	// CauseClusterEdit is an edit of the Cluster's labels or values.
	CauseClusterEdit DepartureCause = "ClusterEdit"
	// CauseFacts is a change in the facts that the cluster's agent reports.
	CauseFacts DepartureCause = "Facts"
)

// ClusterRemovalStatus is the state of the guard on taking many Apps off one cluster.
type ClusterRemovalStatus struct {
	// recent lists the Apps that edits of the Cluster have taken from it in quick succession, as namespace/name.
	// +optional
	// +listType=atomic
	Recent []string `json:"recent,omitempty"`

	// lastAt is when the last of them was taken.
	// +optional
	LastAt *metav1.Time `json:"lastAt,omitempty"`

	// confirmed is the last confirmation that was acted on.
	// +optional
	Confirmed string `json:"confirmed,omitempty"`
}

// Departure returns why the App no longer selects the cluster, or nil. It is nil again once the removal has been ordered.
func (a *ClusterApp) Departure() *Departure {
	if a.Claim == nil {
		return nil
	}
	return a.Claim.Departure
}

// Digest identifies a selector in a claim.
func (s ClusterSelector) Digest() string { return shortDigest(s) }

// Confirmation returns a new value for AnnotationConfirmRemoval on a Cluster. It confirms, once,
// the removals that wait while the Cluster has its present labels and values.
func (c *Cluster) Confirmation() string { return c.confirmationPrefix() + ResumeRequest() }

// ConfirmationApplies says whether the Cluster's AnnotationConfirmRemoval was made for its present labels and values.
func (c *Cluster) ConfirmationApplies() bool {
	return strings.HasPrefix(c.Annotations[AnnotationConfirmRemoval], c.confirmationPrefix())
}

// confirmationPrefix cannot use the generation, which an edit of labels does not raise.
func (c *Cluster) confirmationPrefix() string {
	return shortDigest([]any{c.Labels, c.Spec.Values}) + "/"
}

const editOnlySuffix = "/edit"

// EditOnly narrows a confirmation to what an edit of the annotated object causes. Otherwise
// `pennant apply --yes` would also confirm a removal that waits because a node is away.
func EditOnly(confirmation string) string { return confirmation + editOnlySuffix }

// IsEditOnly says whether a confirmation was narrowed by EditOnly.
func IsEditOnly(confirmation string) bool { return strings.HasSuffix(confirmation, editOnlySuffix) }

func shortDigest(value any) string {
	encoded, _ := json.Marshal(value) // API types always encode
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:6])
}
