package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// Operator is an operator, the resources that it is asked to provide, and the
// order in which to take them away.
// +kubebuilder:validation:XValidation:rule="has(self.chart) != has(self.subscription)",message="set exactly one of chart and subscription"
// +kubebuilder:validation:XValidation:rule="has(self.chart) == has(oldSelf.chart)",message="an operator cannot change between chart and subscription; create another App and delete this one"
// +kubebuilder:validation:XValidation:rule="has(self.__namespace__) == has(oldSelf.__namespace__) && (!has(self.__namespace__) || self.__namespace__ == oldSelf.__namespace__)",message="cannot be changed; create another App and delete this one",fieldPath=".namespace"
// +kubebuilder:validation:XValidation:rule="!has(self.chart) || !has(oldSelf.chart) || has(self.chart.releaseName) == has(oldSelf.chart.releaseName) && (!has(self.chart.releaseName) || self.chart.releaseName == oldSelf.chart.releaseName)",message="cannot be changed; create another App and delete this one",fieldPath=".chart.releaseName"
// +kubebuilder:validation:XValidation:rule="!has(self.subscription) || !has(oldSelf.subscription) || self.subscription.__package__ == oldSelf.subscription.__package__",message="cannot be changed; create another App and delete this one",fieldPath=".subscription.package"
type Operator struct {
	// namespace is where the operator runs. The default is the target namespace
	// followed by -operator. It cannot be changed.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be a namespace name: lower-case letters, digits and hyphens"
	Namespace string `json:"namespace,omitempty"`

	// chart installs the operator from a Helm chart.
	// +optional
	Chart *Chart `json:"chart,omitempty"`

	// subscription installs the operator with the Operator Lifecycle Manager.
	// +optional
	Subscription *agentv1.Subscription `json:"subscription,omitempty"`

	// resources are created in order, each once the one before is complete.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Resources []Resource `json:"resources,omitempty"`

	// teardown lists the operator's kinds in the order to delete them, as Postgres
	// or Postgres.integreatly.org. The default is the reverse order of resources.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=317
	// +kubebuilder:validation:items:Pattern=`^[A-Z][A-Za-z0-9]*([.][-a-z0-9]+)*$`
	Teardown []string `json:"teardown,omitempty"`
}

// Resource is an object for an operator to act on.
type Resource struct {
	// object is a Kubernetes object, by default in the target namespace. Strings in
	// it, apart from its apiVersion and kind, may hold ${{ CEL }}; so may secret.
	// +required
	// +kubebuilder:pruning:PreserveUnknownFields
	Object runtime.RawExtension `json:"object"`

	agentv1.ResourceTerms `json:",inline"`
}

// OperatorOverride varies an operator.
type OperatorOverride struct {
	// chart varies the operator's chart.
	// +optional
	Chart *ChartOverride `json:"chart,omitempty"`

	// subscription varies the operator's subscription.
	// +optional
	Subscription *SubscriptionOverride `json:"subscription,omitempty"`

	// resources replaces the list of resources.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	Resources []Resource `json:"resources,omitempty"`
}

// SubscriptionOverride varies a subscription.
type SubscriptionOverride struct {
	// csv replaces the wanted ClusterServiceVersion.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	CSV string `json:"csv,omitempty"`

	// channel replaces the channel.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Channel string `json:"channel,omitempty"`

	// source replaces the CatalogSource.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Source string `json:"source,omitempty"`

	// sourceNamespace replaces the CatalogSource's namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	SourceNamespace string `json:"sourceNamespace,omitempty"`
}

// ResourceLists returns an operator's list of resources, and then those of its overrides.
func (c *Content) ResourceLists() [][]Resource {
	if c.Operator == nil {
		return nil
	}
	lists := [][]Resource{c.Operator.Resources}
	for _, override := range c.Overrides {
		if override.Operator != nil {
			lists = append(lists, override.Operator.Resources)
		}
	}
	return lists
}

// HelmChart returns the content's chart or its operator's, or nil.
func (c *Content) HelmChart() *Chart {
	if c.Operator != nil {
		return c.Operator.Chart
	}
	return c.Chart
}

// HelmChartField is the path of HelmChart below the spec, and below each override.
func (c *Content) HelmChartField() string {
	if c.Operator != nil {
		return "operator.chart"
	}
	return "chart"
}

// HelmChart returns what the override says of the content's HelmChart, or nil.
func (o *Override) HelmChart() *ChartOverride {
	if o.Operator != nil {
		return o.Operator.Chart
	}
	return o.Chart
}
