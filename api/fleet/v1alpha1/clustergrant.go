package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// ClusterGrant lets the Apps of a team's namespaces run on some clusters, in some
// namespaces, with the rights of one account. Deleting it leaves their workloads running.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=pennant
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Namespaces",type=string,JSONPath=`.spec.namespaces`
// +kubebuilder:printcolumn:name="Targets",type=string,JSONPath=`.spec.targetNamespaces`
// +kubebuilder:printcolumn:name="Account",type=string,JSONPath=`.spec.serviceAccount.name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ClusterGrant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec ClusterGrantSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status ClusterGrantStatus `json:"status,omitzero"`
}

// ClusterGrantList is a list of ClusterGrants.
// +kubebuilder:object:root=true
type ClusterGrantList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterGrant `json:"items"`
}

// ClusterGrantSpec says who may deploy, where, and as whom.
type ClusterGrantSpec struct {
	// namespaces are the team's, on the hub. An admin namespace needs no grant, and none limits it.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be a namespace name: lower-case letters, digits and hyphens"
	Namespaces []string `json:"namespaces"`

	// clusters picks the clusters that the team's Apps may select.
	// +required
	Clusters ClusterSelector `json:"clusters"`

	// privateSources are the host names, addresses and CIDR ranges on private networks from which the hub may
	// fetch the team's charts and manifests. Public addresses need no entry. No entry allows loopback or link-local ones.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?|[0-9a-f]*:[0-9a-f.]*:[0-9a-f.:]*|[0-9a-f.:]+/[0-9]{1,3})$')",message="must be a host name, an address or a CIDR range, in lower case and with no scheme or port, as in git.example.com or 10.20.0.0/16"
	PrivateSources []string `json:"privateSources,omitempty"`

	agentv1.Grant `json:",inline"`
}

// ClusterGrantStatus says whether the hub honours a grant.
type ClusterGrantStatus struct {
	// observedGeneration is the generation that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has Ready, which is True if the grant is in force in all its namespaces.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
