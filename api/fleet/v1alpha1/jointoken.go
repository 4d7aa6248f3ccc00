package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// JoinToken lets one named cluster enrol, or several that name themselves. The hub
// keeps only a hash of its secret.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=pennant
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Uses",type=integer,JSONPath=`.status.uses`
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=`.spec.maxUses`
// +kubebuilder:printcolumn:name="Approval",type=string,JSONPath=`.spec.approval`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expiresAt`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Last refusal",type=string,priority=1,JSONPath=`.status.refusal`
type JoinToken struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a token cannot be changed; create another"
	Spec JoinTokenSpec `json:"spec"`
	// +optional
	Status JoinTokenStatus `json:"status,omitzero"`
}

// JoinTokenList is a list of JoinTokens.
// +kubebuilder:object:root=true
type JoinTokenList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []JoinToken `json:"items"`
}

// JoinTokenSpec says who may enrol, and as what.
// +kubebuilder:validation:XValidation:rule="has(self.clusterName) != has(self.maxUses)",message="set clusterName for one cluster, or else maxUses for a token that several share"
// +kubebuilder:validation:XValidation:rule="has(self.clusterName) || !has(self.replace) || !self.replace",message="needs clusterName: a shared token never takes over a name",fieldPath=".replace"
type JoinTokenSpec struct {
	// clusterName is the name of the one cluster that may enrol.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be a DNS label: lower-case letters, digits and hyphens"
	ClusterName string `json:"clusterName,omitempty"`

	// replace lets another cluster take clusterName, as new hardware does. The
	// Cluster keeps its labels and values, and its old key stops working.
	// +optional
	Replace bool `json:"replace,omitempty"`

	// maxUses is how many clusters may enrol, each under a name that its agent gives.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=5000
	MaxUses int32 `json:"maxUses,omitempty"`

	// approval, if Manual, keeps each cluster out until `pennant accept`.
	// The default is Manual for a shared token, and Automatic for one with clusterName.
	// +optional
	// +kubebuilder:validation:Enum=Automatic;Manual
	Approval JoinApproval `json:"approval,omitempty"`

	// labels are put on the Cluster at enrolment.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Labels map[string]string `json:"labels,omitempty"`

	// secretHash is the digest of the token's secret.
	// +required
	SecretHash Digest `json:"secretHash"`

	// ttl is how long after its creation the token works. The default is 24h.
	// +optional
	TTL *agentv1.Duration `json:"ttl,omitempty"`
}

// MaxTokenUses is the most clusters that share a token, whose status lists them all.
const MaxTokenUses = 5000

// JoinApproval says whether a cluster that enrols must wait to be accepted.
type JoinApproval string

// The kinds of approval.
const (
	JoinAutomatic JoinApproval = "Automatic"
	JoinManual    JoinApproval = "Manual"
)

// JoinTokenStatus holds the public parts of the token, and what became of it.
type JoinTokenStatus struct {
	// conditions has Ready, which is True while the token can be used.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// addresses are where agents reach the hub.
	// +optional
	// +listType=atomic
	Addresses []string `json:"addresses,omitempty"`

	// caPin is the digest of the public key of the hub's CA. It is absent when the
	// hub's certificate comes from a public CA.
	// +optional
	CAPin string `json:"caPin,omitempty"`

	// alsoTrust lists other CAs that the hub's certificate may come from.
	// +optional
	// +listType=atomic
	AlsoTrust []string `json:"alsoTrust,omitempty"`

	// expiresAt is when the token stops working.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`

	// uses counts the clusters that have enrolled.
	// +optional
	Uses int32 `json:"uses,omitempty"`

	// usedBy has the UID of each. None may use the token again, so a cluster that
	// is revoked stays so.
	// +optional
	// +listType=atomic
	UsedBy []types.UID `json:"usedBy,omitempty"`

	// unfinished lists the keys that have been counted, and may not be on their Cluster yet.
	// +optional
	// +listType=atomic
	Unfinished []string `json:"unfinished,omitempty"`

	// refusal says why the last cluster that held this token was turned away.
	// +optional
	Refusal string `json:"refusal,omitempty"`
}

// Shared says whether clusters name themselves.
func (t *JoinToken) Shared() bool { return t.Spec.ClusterName == "" }

// NeedsAcceptance says whether a cluster that enrols gets nothing until someone accepts it.
func (t *JoinToken) NeedsAcceptance() bool {
	return t.Spec.Approval == JoinManual || t.Spec.Approval == "" && t.Shared()
}

// UsedUp says whether as many clusters have enrolled as may.
func (t *JoinToken) UsedUp() bool { return t.Status.Uses >= max(t.Spec.MaxUses, 1) }

// Expiry returns when the token stops working.
func (t *JoinToken) Expiry() time.Time {
	return t.CreationTimestamp.Add(t.Spec.TTL.Or(24 * time.Hour))
}
