// Package podsecurity decides which Pod Security level a team's namespace gets, and whether a team may use it.
package podsecurity

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	// LabelEnforce is the label by which the API server refuses pods.
	LabelEnforce = "pod-security.kubernetes.io/enforce"
	labelVersion = LabelEnforce + "-version"
	// annotationLevel records the level that the agent set. A label with another value is someone else's choice.
	annotationLevel = "agent.pennant.dev/pod-security"
)

// Enforced returns the level in a namespace's label, which is empty if there is no label.
func Enforced(namespace *corev1.Namespace) agentv1.PodSecurityLevel {
	return agentv1.PodSecurityLevel(namespace.Labels[LabelEnforce])
}

// Set gives a namespace a level, and records that the agent did so.
func Set(namespace *corev1.Namespace, level agentv1.PodSecurityLevel) {
	metav1.SetMetaDataLabel(&namespace.ObjectMeta, LabelEnforce, string(level))
	metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, annotationLevel, string(level))
}

// Weakens says whether a team's write would weaken a namespace's Pod Security. For a new namespace, before is nil.
func Weakens(before, after *corev1.Namespace, required agentv1.PodSecurityLevel) bool {
	created := before == nil
	if created {
		before = &corev1.Namespace{}
	}
	if level := Enforced(after); created || level != Enforced(before) {
		if !level.AtLeast(required) || !level.AtLeast(Enforced(before)) {
			return true
		}
	}
	// An older version of a level lacks the checks that were added since.
	if version := after.Labels[labelVersion]; version != before.Labels[labelVersion] && version != "" && version != "latest" {
		return true
	}
	return after.Annotations[annotationLevel] != before.Annotations[annotationLevel]
}

// Action is what to do about an existing namespace that a team's App uses.
type Action int

const (
	// Use leaves the namespace as it is.
	Use Action = iota
	// Label sets the grant's level.
	Label
	// LabelIfPodsComply sets the grant's level, unless the namespace has a pod that could not be replaced under it.
	LabelIfPodsComply
	// Refuse keeps the App out of the namespace.
	Refuse
)

// Decide returns the action for a namespace. With installed, the App's content is in the namespace already.
// agentManager is the field manager under which the agent creates namespaces.
func Decide(namespace *corev1.Namespace, grant *agentv1.Grant, installed bool, agentManager string) Action {
	required, enforced := grant.PodSecurityLevel(), Enforced(namespace)
	recorded := agentv1.PodSecurityLevel(namespace.Annotations[annotationLevel])
	byDefault := grant.PodSecurity == ""
	switch {
	case enforced == required:
		return Use
	case recorded != "" && (enforced == recorded || enforced == ""):
		return Label
	case enforced.AtLeast(required):
		return Use
	case recorded == "" && installed && byDefault:
		// The App was there before the namespace needed a level, and upgrading the agent must change nothing.
		return Use
	case enforced != "" || !createdBy(namespace, agentManager):
		return Refuse
	case byDefault:
		return LabelIfPodsComply
	}
	return Label
}

// createdBy says whether a field manager created a namespace, other than as an object of a Helm release.
// The API server adds the label with the namespace's name at creation, so the creator owns that label.
func createdBy(namespace *corev1.Namespace, manager string) bool {
	ownsName := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == manager && strings.Contains(entry.FieldsV1.GetRawString(), corev1.LabelMetadataName)
	}
	return namespace.Annotations["meta.helm.sh/release-name"] == "" && slices.ContainsFunc(namespace.ManagedFields, ownsName)
}
