package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LabelStagedBy is on each object that an agent makes to stage images. Its value is the agent's namespace.
const LabelStagedBy = "pennant.dev/staged-by"

// Staging pulls the images of one App's next revision onto the nodes, and keeps them
// there until that revision has settled. It changes nothing that the App runs.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pennant
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=`.spec.revision`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.message`
type Staging struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec StagingSpec `json:"spec"`
	// +optional
	Status StagingResult `json:"status,omitzero"`
}

// StagingList is a list of Stagings.
// +kubebuilder:object:root=true
type StagingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Staging `json:"items"`
}

// StagingSpec says what to stage.
type StagingSpec struct {
	// app is the App whose images are staged.
	// +required
	App AppReference `json:"app"`

	StagingRequest `json:",inline"`

	// blobs are the digests of the stored chart or manifests that the content names.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Blobs []string `json:"blobs,omitempty"`

	// withdrawn is true once the hub no longer asks for this. Nothing more is pulled,
	// and the object is deleted as soon as the App's installation is ready and not on trial.
	// +optional
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// StagingRequest is what the hub asks a cluster to stage.
type StagingRequest struct {
	// revision is the number of the AppRevision.
	// +required
	Revision int64 `json:"revision"`

	// digest identifies the content as rendered for this cluster.
	// +required
	// +kubebuilder:validation:MaxLength=71
	Digest string `json:"digest"`

	// extra lists images to pull besides those that the content names.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Extra []string `json:"extra,omitempty"`

	// byDefault is true if the App does not ask for staging itself. If the cluster refuses
	// the pods that pull images, staging is then skipped with a warning, and does not fail.
	// +optional
	ByDefault bool `json:"byDefault,omitempty"`

	// rollback is true if the content puts an earlier revision back. Images that the hub delivers
	// then wait for no window of the link, and are staged once they are in the image store.
	// +optional
	Rollback bool `json:"rollback,omitempty"`
}

// StagingResult is the status of a Staging. The hub is told only its StagingStatus.
type StagingResult struct {
	StagingStatus `json:",inline"`

	// fromHub is true once the agent has read the content, and found that the hub delivers its images.
	// +optional
	FromHub bool `json:"fromHub,omitempty"`

	// images are those that the hub delivers for the request, as far as they are known.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Images []Image `json:"images,omitempty"`
}

// StagingStatus says how far staging has come.
type StagingStatus struct {
	// revision is the one that is being staged.
	// +optional
	Revision int64 `json:"revision,omitempty"`

	// request identifies the request that the state describes.
	// +optional
	Request string `json:"request,omitempty"`

	// state is Pulling, Staged or Failed. In a Cluster's status it is Waiting until the cluster may start.
	// +optional
	State StagingState `json:"state,omitempty"`

	// message says what is being pulled, or what failed. With Staged, it is a warning.
	// +optional
	Message string `json:"message,omitempty"`
}

// StagingState is how far a cluster is with the images of a revision.
type StagingState string

const (
	// StagingWaiting means that the cluster has not been asked to stage the revision yet.
	StagingWaiting StagingState = "Waiting"
	// StagingPulling means that some node lacks some image.
	StagingPulling StagingState = "Pulling"
	// StagingStaged means that the revision may be applied.
	StagingStaged StagingState = "Staged"
	// StagingFailed means that an image is missing or refused, or has no room. The agent keeps trying.
	StagingFailed StagingState = "Failed"
)
