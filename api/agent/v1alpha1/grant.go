package v1alpha1

import (
	"cmp"
	"slices"
	"strings"
)

// Grant is what a team's App may do in a workload cluster.
type Grant struct {
	// targetNamespaces are the only namespaces that an App may touch, whatever
	// its account may. One that ends in * stands for all that begin so, except the
	// account's own.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?|([a-z0-9][-a-z0-9]*)?[*])$')",message="must be a namespace name, or the start of one followed by *, as in pos-*"
	TargetNamespaces []string `json:"targetNamespaces"`

	// serviceAccount is impersonated for all that is done on an App's behalf, so
	// the workload cluster's RBAC decides what that may be.
	// +required
	ServiceAccount ServiceAccountReference `json:"serviceAccount"`

	// podSecurity is the Pod Security level that the target namespaces must enforce. The default is baseline.
	// The agent labels the namespaces that it creates, and refuses any other namespace that enforces less.
	// +optional
	PodSecurity PodSecurityLevel `json:"podSecurity,omitempty"`
}

// PodSecurityLevel is a level of Kubernetes' Pod Security Standards.
// +kubebuilder:validation:Enum=privileged;baseline;restricted
type PodSecurityLevel string

// The levels, from the least strict.
const (
	PodSecurityPrivileged PodSecurityLevel = "privileged"
	PodSecurityBaseline   PodSecurityLevel = "baseline"
	PodSecurityRestricted PodSecurityLevel = "restricted"
)

// AtLeast says whether a level is as strict as another. The empty level counts as privileged.
func (l PodSecurityLevel) AtLeast(other PodSecurityLevel) bool {
	strictness := []PodSecurityLevel{PodSecurityBaseline, PodSecurityRestricted}
	return slices.Index(strictness, l) >= slices.Index(strictness, other)
}

// PodSecurityLevel returns the level that a grant requires. An App without a grant may run any pod.
// The default is applied here and never stored, since the grant is part of an App's content.
func (g *Grant) PodSecurityLevel() PodSecurityLevel {
	if g == nil {
		return PodSecurityPrivileged
	}
	return cmp.Or(g.PodSecurity, PodSecurityBaseline)
}

// ServiceAccountReference names a ServiceAccount of a workload cluster.
type ServiceAccountReference struct {
	// namespace is the account's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be a namespace name: lower-case letters, digits and hyphens"
	Namespace string `json:"namespace"`

	// name is the account's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be an account's name: lower-case letters, digits, hyphens and dots"
	Name string `json:"name"`
}

// Permits says whether a namespace is within the grant. No pattern takes in the
// account's own: a pod there could run as the account, and so be free of this limit.
func (g *Grant) Permits(namespace string) bool {
	return slices.ContainsFunc(g.TargetNamespaces, func(target string) bool {
		if prefix, pattern := strings.CutSuffix(target, "*"); pattern {
			return strings.HasPrefix(namespace, prefix) && namespace != g.ServiceAccount.Namespace
		}
		return namespace == target
	})
}
