// Package profile exports each Cluster as a ClusterProfile, the kind in which
// Kubernetes' multicluster tools look for a fleet's members.
package profile

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	inventoryv1 "sigs.k8s.io/cluster-inventory-api/apis/v1alpha2"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

const (
	managerName    = "pennant"
	propertyPrefix = "pennant.dev/"
	// maxValue is the CRD's limit on a property.
	maxValue = 1024
)

func labelsOf(cluster *fleetv1.Cluster) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, cluster.Labels)
	labels[inventoryv1.LabelClusterManagerKey] = managerName
	return labels
}

// statusOf keeps whatever others have put in a profile's status, such as ways to reach the cluster.
func statusOf(cluster *fleetv1.Cluster, profile *inventoryv1.ClusterProfile) inventoryv1.ClusterProfileStatus {
	status := *profile.Status.DeepCopy()
	if api := meta.FindStatusCondition(cluster.Status.Conditions, fleetv1.ConditionAPIAvailable); api != nil {
		healthy := *api
		healthy.Type, healthy.ObservedGeneration = inventoryv1.ClusterConditionControlPlaneHealthy, profile.Generation
		meta.SetStatusCondition(&status.Conditions, healthy)
	}

	properties := map[string]string{
		"agent-version": cluster.Status.AgentVersion, "kube-system-uid": string(cluster.Spec.Identity.ClusterUID),
	}
	status.Version.Kubernetes = ""
	if facts := cluster.Status.Facts; facts != nil {
		status.Version.Kubernetes = facts.KubernetesVersion
		properties["nodes"], properties["architectures"] = strconv.Itoa(int(facts.Nodes)), strings.Join(facts.Architectures, ",")
	}
	status.Properties = slices.DeleteFunc(status.Properties, func(p inventoryv1.Property) bool {
		return strings.HasPrefix(p.Name, propertyPrefix)
	})
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if value := properties[name]; value != "" && len(value) <= maxValue {
			status.Properties = append(status.Properties, inventoryv1.Property{Name: propertyPrefix + name, Value: value})
		}
	}
	return status
}
