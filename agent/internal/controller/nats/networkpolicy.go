package nats

import (
	"context"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// agentPods are the labels that the agent's chart gives its pods.
var agentPods = labels.Set{"app.kubernetes.io/name": "pennant-agent"}

// ambientProbes are the addresses that Istio's ambient mode gives the kubelet's probes. A pod is in the mesh until it is replaced.
var ambientProbes = []networkingv1.NetworkPolicyPeer{
	{IPBlock: &networkingv1.IPBlock{CIDR: "169.254.7.127/32"}},
	{IPBlock: &networkingv1.IPBlock{CIDR: "fd16:9254:7127:1337:ffff:ffff:ffff:ffff/128"}},
}

// networkPolicy closes the route and monitoring ports to all but those who need them.
//
// Policies add up, so a rule that admits anyone to the other ports would undo another policy that restricts
// the clients. Where there is such a policy, the rule is left out.
func (b *builder) networkPolicy() *networkingv1.NetworkPolicy {
	port := func(number int32) networkingv1.NetworkPolicyPort {
		return networkingv1.NetworkPolicyPort{Port: new(intstr.FromInt32(number))}
	}
	portRange := func(first, last int32) networkingv1.NetworkPolicyPort {
		return networkingv1.NetworkPolicyPort{Port: new(intstr.FromInt32(first)), EndPort: &last}
	}
	servers := metav1.LabelSelector{MatchLabels: b.selector()}
	agent := networkingv1.NetworkPolicyPeer{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: labels.Set{corev1.LabelMetadataName: b.key.Namespace}},
		PodSelector:       &metav1.LabelSelector{MatchLabels: agentPods},
	}
	rules := []networkingv1.NetworkPolicyIngressRule{
		{Ports: []networkingv1.NetworkPolicyPort{port(routePort)}, From: []networkingv1.NetworkPolicyPeer{{PodSelector: &servers}}},
		{Ports: []networkingv1.NetworkPolicyPort{port(monitorPort), port(clientPort)}, From: []networkingv1.NetworkPolicyPeer{agent}},
		{Ports: []networkingv1.NetworkPolicyPort{port(monitorPort)}, From: ambientProbes},
	}
	if !b.clientsRestricted {
		// The ranges are for listeners in extraConfig. The usual ports are also named, since some network plugins ignore ranges.
		rules = append(rules, networkingv1.NetworkPolicyIngressRule{Ports: []networkingv1.NetworkPolicyPort{
			port(clientPort), port(leafPort),
			portRange(1, routePort-1), portRange(routePort+1, monitorPort-1), portRange(monitorPort+1, math.MaxUint16),
		}})
	}
	policy := &networkingv1.NetworkPolicy{ObjectMeta: b.meta(b.policy), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: servers, PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}, Ingress: rules,
	}}
	return policy.DeepCopy()
}

// clientsRestricted says whether someone else's NetworkPolicy decides who may reach the servers as a client.
func (r *reconciler) clientsRestricted(ctx context.Context, b *builder) (bool, error) {
	var policies networkingv1.NetworkPolicyList
	if err := r.client.List(ctx, &policies, client.InNamespace(b.policy.Namespace)); err != nil {
		return false, fmt.Errorf("listing NetworkPolicies: %w", err)
	}
	return slices.ContainsFunc(policies.Items, func(policy networkingv1.NetworkPolicy) bool {
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		return err == nil && policy.Name != b.policy.Name && selector.Matches(b.podLabels()) &&
			slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) && !onlyAdmitsToMonitoring(policy.Spec.Ingress)
	}), nil
}

// onlyAdmitsToMonitoring is true of the policy that someone adds for a metrics scraper.
func onlyAdmitsToMonitoring(rules []networkingv1.NetworkPolicyIngressRule) bool {
	other := func(p networkingv1.NetworkPolicyPort) bool {
		return p.Port == nil || p.EndPort != nil || p.Port.IntVal != monitorPort && p.Port.StrVal != monitorPortName
	}
	return len(rules) > 0 && !slices.ContainsFunc(rules, func(rule networkingv1.NetworkPolicyIngressRule) bool {
		return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, other)
	})
}
