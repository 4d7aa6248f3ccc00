package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// An AccessRequest is approved and revoked by annotations. The hub's admission
// policy lets a user write only their own name in them, and nobody change it.
const (
	// AnnotationApprovedBy names the second person.
	AnnotationApprovedBy = "fleet.pennant.dev/approved-by"
	// AnnotationRevokedBy names whoever ended the access early.
	AnnotationRevokedBy = "fleet.pennant.dev/revoked-by"
)

// FinalizerRevoke holds a deleted AccessRequest until its cluster has ended the access, or its time is up.
const FinalizerRevoke = "fleet.pennant.dev/revoke"

// AccessPendingLimit is how long a request waits to be granted.
const AccessPendingLimit = 24 * time.Hour

// Reasons that the hub gives for an AccessRequest or an AccessTemplate. The agent's own are in its API.
const (
	// ReasonPolicyMissing means that no admission policy vouches for the requester.
	ReasonPolicyMissing = "PolicyMissing"
	// ReasonTemplateNotFound means that the template does not exist, or was deleted.
	ReasonTemplateNotFound = "TemplateNotFound"
	// ReasonTemplateChanged means that the template now gives something other than what was granted.
	ReasonTemplateChanged = "TemplateChanged"
	// ReasonClusterNotSelected means that the template does not cover the cluster.
	ReasonClusterNotSelected = "ClusterNotSelected"
	// ReasonNotAllowed means that the requester is in none of the allowed groups, or is not a person.
	ReasonNotAllowed = "NotAllowed"
	// ReasonAwaitingApproval means that a second person has yet to approve.
	ReasonAwaitingApproval = "AwaitingApproval"
	// ReasonTargetUnverified means that the cluster has not said whether it has the target.
	ReasonTargetUnverified = "TargetUnverified"
	// ReasonRevocationPending means that the cluster has not yet confirmed the end of the access.
	ReasonRevocationPending = "RevocationPending"
)

// AccessPhase is how far a request has come.
type AccessPhase string

const (
	// AccessPending waits for an approval, or for its cluster. Its time has not begun to run.
	AccessPending AccessPhase = "Pending"
	// AccessGranting has been granted by the hub, and waits for the agent.
	AccessGranting AccessPhase = "Granting"
	// AccessActive can be used.
	AccessActive AccessPhase = "Active"
	// AccessRevoking has been taken back, and its cluster has not confirmed that.
	AccessRevoking AccessPhase = "Revoking"
	// AccessRevoked ended before its time.
	AccessRevoked AccessPhase = "Revoked"
	// AccessExpired ran out of time.
	AccessExpired AccessPhase = "Expired"
	// AccessDenied was given nothing.
	AccessDenied AccessPhase = "Denied"
)

// Over says whether the request can give nothing ever again, in any cluster.
func (p AccessPhase) Over() bool {
	return p == AccessRevoked || p == AccessExpired || p == AccessDenied
}

// AccessRequest is one person's request for one pod in one cluster, and then the record of it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pennant
// +kubebuilder:printcolumn:name="Requester",type=string,JSONPath=`.spec.requester`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Pod",type=string,JSONPath=`.status.pod`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expiresAt`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Template",type=string,priority=1,JSONPath=`.spec.template`
// +kubebuilder:printcolumn:name="Why",type=string,priority=1,JSONPath=`.spec.reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type AccessRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a request cannot be changed; make another"
	Spec AccessRequestSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status AccessRequestStatus `json:"status,omitzero"`
}

// AccessRequestList is a list of AccessRequests.
// +kubebuilder:object:root=true
type AccessRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AccessRequest `json:"items"`
}

// AccessRequestSpec says who asks for what, and why.
type AccessRequestSpec struct {
	// template names an AccessTemplate in the same namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Template string `json:"template"`

	// cluster names a Cluster that the template selects.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster"`

	// requester must be the user who creates the request, as `kubectl auth whoami` shows them.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Requester string `json:"requester"`

	// groups must be among that user's own.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=256
	Groups []string `json:"groups,omitempty"`

	// reason says why, for the record.
	// +required
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.trim().size() > 0",message="must say why access is needed"
	Reason string `json:"reason"`

	// duration is counted from the grant, and cut to the template's maxDuration.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be at least 1s"
	Duration *agentv1.Duration `json:"duration,omitempty"`

	// pod is one of the target's pods, in mode Exec. Without it the agent picks one.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be a pod's name: lower-case letters, digits, dots and hyphens"
	Pod string `json:"pod,omitempty"`

	// key is the public half of a throw-away nkey, which the broker admits to this
	// request's sessions. Without one, the only way in is the template's kubectlAccess.
	// +optional
	// +kubebuilder:validation:MaxLength=56
	// +kubebuilder:validation:XValidation:rule="self.matches('^U[A-Z2-7]{55}$')",message="must be the public half of a user nkey"
	Key string `json:"key,omitempty"`
}

// AccessRequestStatus is what was granted, and what was done with it.
type AccessRequestStatus struct {
	// observedGeneration is the generation that the status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// phase is Pending, Granting, Active or Revoking, and at last Expired, Revoked or Denied.
	// +optional
	Phase AccessPhase `json:"phase,omitempty"`

	// conditions has Ready, which is True while the access can be used.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// expiresAt is when the access ends. It is set once, when the hub grants the request.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`

	// granted is what the template gave at that time.
	// +optional
	Granted *GrantedAccess `json:"granted,omitempty"`

	// revocation says why the hub took the access back.
	// +optional
	Revocation *Revocation `json:"revocation,omitempty"`

	// addresses are where the requester's key reaches the hub, while the access is active.
	// +optional
	// +listType=atomic
	Addresses []string `json:"addresses,omitempty"`

	// caPin is the digest of the public key of the hub's CA, unless that is a public one.
	// +optional
	CAPin string `json:"caPin,omitempty"`

	agentv1.AccessRecord `json:",inline"`
}

// GrantedAccess is the part of a template that a request was granted under.
type GrantedAccess struct {
	// templateUID tells the template from a later one of the same name.
	TemplateUID string `json:"templateUID"`
	// target is the workload.
	Target agentv1.AccessTarget `json:"target"`
	// mode is Exec or Clone.
	Mode agentv1.AccessMode `json:"mode"`
	// kubectlAccess is true if the Role is bound to the requester's own name too.
	// +optional
	KubectlAccess bool `json:"kubectlAccess,omitempty"`
}

// Revocation is the cause of an early end.
type Revocation struct {
	// reason is Revoked if a person asked, and otherwise what no longer holds.
	Reason string `json:"reason"`
	// message says more of the reason.
	Message string `json:"message"`
}

// Withdrawn says whether someone has revoked or deleted the request, whatever its status says so far.
func (r *AccessRequest) Withdrawn() bool {
	return r.DeletionTimestamp != nil || r.Annotations[AnnotationRevokedBy] != ""
}
