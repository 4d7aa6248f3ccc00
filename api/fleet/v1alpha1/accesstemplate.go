package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// AccessTemplate says who may ask for a shell in which workload, and for how long.
// Deleting it revokes all that it granted.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pennant
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.target.kind`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.target.name`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type AccessTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec AccessTemplateSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status AccessTemplateStatus `json:"status,omitzero"`
}

// AccessTemplateList is a list of AccessTemplates.
// +kubebuilder:object:root=true
type AccessTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AccessTemplate `json:"items"`
}

// AccessTemplateSpec is the most that a request can get.
// +kubebuilder:validation:XValidation:rule="!has(self.clone) || self.mode == 'Clone'",message="clone needs mode: Clone"
type AccessTemplateSpec struct {
	// clusters are those where access may be asked for.
	// +required
	Clusters ClusterSelector `json:"clusters"`

	// target is the workload, in each of those clusters.
	// +required
	Target agentv1.AccessTarget `json:"target"`

	// mode is Exec for a live pod, or Clone for a copy of one.
	// +optional
	// +kubebuilder:default=Exec
	Mode agentv1.AccessMode `json:"mode,omitempty"`

	// clone says how the copy differs from the workload's pods. Mode Clone needs its command or runOriginal.
	// +optional
	Clone *agentv1.Clone `json:"clone,omitempty"`

	// kubectlAccess also lets the requester use kubectl, with a kubeconfig for the cluster. Such commands
	// are not on the request's record, and if the agent is down at expiry the right lasts until it is back.
	// +optional
	KubectlAccess bool `json:"kubectlAccess,omitempty"`

	// allowedGroups are groups of the management cluster. A requester must be in one.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	AllowedGroups []string `json:"allowedGroups,omitempty"`

	// requireApproval holds each request until a second person approves it.
	// +optional
	RequireApproval bool `json:"requireApproval,omitempty"`

	// defaultDuration is for a request that names none. The default is 1h, or maxDuration if that is less.
	// +optional
	DefaultDuration *agentv1.Duration `json:"defaultDuration,omitempty"`

	// maxDuration is what a longer request is cut to. The default is 24h.
	// +optional
	MaxDuration *agentv1.Duration `json:"maxDuration,omitempty"`
}

// AccessTemplateStatus says where the template can be used.
type AccessTemplateStatus struct {
	// observedGeneration is the generation that the status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has Ready, which is True if every selected cluster within reach has the target.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// summary counts the selected clusters.
	// +optional
	Summary *TargetSummary `json:"summary,omitempty"`

	// unready lists the first 20 clusters where the target is not known to be, those that lack it first.
	// +optional
	// +listType=atomic
	Unready []UnreadyTarget `json:"unready,omitempty"`
}

// TargetSummary counts clusters by whether they have a template's target.
type TargetSummary struct {
	// selected is how many clusters the template covers.
	Selected int32 `json:"selected"`
	// ready is how many of them have the target.
	Ready int32 `json:"ready"`
	// missing is how many lack it.
	Missing int32 `json:"missing"`
	// unknown is how many are out of reach, or have not said.
	Unknown int32 `json:"unknown"`
}

// UnreadyTarget says why a template grants nothing on one cluster.
type UnreadyTarget struct {
	// cluster is the Cluster's name.
	Cluster string `json:"cluster"`
	// reason is TargetNotFound, or why that cannot be told.
	Reason string `json:"reason"`
	// message says more of the reason.
	Message string `json:"message"`
}
