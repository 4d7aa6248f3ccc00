package nats

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	// managedBy is the value of watch.ManagedByLabel on a cluster's objects.
	managedBy = "Pennant"
	// ownerKey is both a label and an annotation, so that an object which loses
	// one is still known and restored.
	ownerKey      = "pennant.dev/nats"
	instanceLabel = "app.kubernetes.io/instance"
)

// instance names the objects of one NATS cluster.
type instance struct {
	key   client.ObjectKey
	owner string

	secret, login, private, config, headless, service, leaf, budget, policy, servers watch.Ref
	// skipPolicy leaves the NetworkPolicy out of refs. A team's account needs no right to it while the cluster has none.
	skipPolicy bool
	// rule is set only where Istio is installed.
	rule *watch.Ref
}

func instanceOf(nats *agentv1.NATS) instance {
	ref := func(version schema.GroupVersion, kind, suffix string) watch.Ref {
		return watch.Ref{GroupVersionKind: version.WithKind(kind), Namespace: nats.Spec.TargetNamespace, Name: nats.Spec.Name + suffix}
	}
	return instance{
		key:      client.ObjectKeyFromObject(nats),
		owner:    agentv1.Label(nats.Name, validation.LabelValueMaxLength),
		secret:   ref(corev1.SchemeGroupVersion, "Secret", "-system"),
		login:    ref(corev1.SchemeGroupVersion, "Secret", "-client"),
		policy:   ref(networkingv1.SchemeGroupVersion, "NetworkPolicy", "-servers"),
		private:  ref(corev1.SchemeGroupVersion, "Secret", "-config"),
		leaf:     ref(corev1.SchemeGroupVersion, "Service", "-leaf"),
		config:   ref(corev1.SchemeGroupVersion, "ConfigMap", "-config"),
		headless: ref(corev1.SchemeGroupVersion, "Service", "-headless"),
		service:  ref(corev1.SchemeGroupVersion, "Service", ""),
		budget:   ref(policyv1.SchemeGroupVersion, "PodDisruptionBudget", ""),
		servers:  ref(appsv1.SchemeGroupVersion, "StatefulSet", ""),
	}
}

// refs lists the objects in the order that they are created.
func (i instance) refs() []watch.Ref {
	refs := []watch.Ref{i.secret, i.login, i.private, i.config, i.headless, i.service, i.leaf, i.budget}
	if !i.skipPolicy {
		refs = append(refs, i.policy)
	}
	if i.rule != nil {
		refs = append(refs, *i.rule)
	}
	return append(refs, i.servers)
}

// selector picks this instance's pods and claims, and no other's.
func (i instance) selector() labels.Set {
	return labels.Set{instanceLabel: i.servers.Name, ownerKey: i.owner}
}

func (i instance) pods() watch.PodSet {
	return watch.PodSet{Namespace: i.servers.Namespace, Selector: i.selector().AsSelector()}
}

func (i instance) labels() map[string]string {
	return labels.Merge(i.selector(), labels.Set{"app.kubernetes.io/name": "nats", watch.ManagedByLabel: managedBy})
}

func (i instance) owns(object metav1.Object) bool {
	return cmp.Or(object.GetAnnotations()[ownerKey], object.GetLabels()[ownerKey]) == i.owner
}

// url leaves out the cluster's domain, which is not always cluster.local.
func (i instance) url() string {
	return fmt.Sprintf("nats://%s.%s.svc:%d", i.service.Name, i.service.Namespace, clientPort)
}

// routeDomain follows a pod's name in its address. Like url, it leaves out the cluster's domain.
func (i instance) routeDomain() string { return i.headless.Name + "." + i.headless.Namespace + ".svc" }

func (i instance) podName(ordinal int32) string { return fmt.Sprint(i.servers.Name, "-", ordinal) }
