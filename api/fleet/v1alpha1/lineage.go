package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// AnnotationRestoredFrom is on each object of the hub that `pennant restore` made, and identifies the backup.
const AnnotationRestoredFrom = "fleet.pennant.dev/restored-from"

// Ancestor is the App or Cluster that a restored one stands for. The API server gives the
// copy another UID and generation, while agents still hold the old ones.
type Ancestor struct {
	// uid is the one that agents know it by.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	UID types.UID `json:"uid"`

	// edits is how many times the spec had changed when the backup was taken.
	// +optional
	Edits int64 `json:"edits,omitempty"`
}

// Lineage returns the UID and the generation that go into stamps and claims. They outlast a restore.
func (a *App) Lineage() (types.UID, int64) { return a.Status.Ancestor.lineageOf(a) }

// Is says whether the UID in a stamp or a claim is this App's.
func (a *App) Is(uid types.UID) bool {
	own, _ := a.Lineage()
	return uid == own
}

// Lineage returns the UID and the generation that go into stamps and tombstones. They outlast a restore.
func (c *Cluster) Lineage() (types.UID, int64) { return c.Status.Ancestor.lineageOf(c) }

func (a *Ancestor) lineageOf(object metav1.Object) (types.UID, int64) {
	if a == nil {
		return object.GetUID(), object.GetGeneration()
	}
	return a.UID, a.Edits + object.GetGeneration()
}

// Placement records when an App's selector or windows last changed. Agents store
// that generation, so a restored hub does not act on an earlier selector.
type Placement struct {
	// digest identifies spec.clusters and spec.rollout.windows.
	// +optional
	Digest string `json:"digest,omitempty"`

	// generation is the App's when the digest last changed.
	// +optional
	Generation int64 `json:"generation,omitempty"`
}
