package v1alpha1

import agentv1 "pennant.dev/pennant/api/agent/v1alpha1"

// AppName names an App as namespace/name.
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:XValidation:rule="self.matches('^[-a-z0-9]+/[-.a-z0-9]+$')",message="must name an App as namespace/name, such as default/web"
type AppName string

// Pin keeps an App at one revision on a cluster.
type Pin struct {
	// app is the App, as namespace/name.
	// +required
	App AppName `json:"app"`

	// revision is the number of the AppRevision to run.
	// +required
	// +kubebuilder:validation:Minimum=1
	Revision int64 `json:"revision"`

	// reason is shown wherever the pin is.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason,omitempty"`
}

// Cordon stops upgrades, removals and drift repair on a cluster.
type Cordon struct {
	// app is the App, as namespace/name. Without it, every App is cordoned.
	// +optional
	App AppName `json:"app,omitempty"`

	agentv1.Cordon `json:",inline"`
}

// Decommission takes every App off a cluster.
type Decommission struct {
	// deleteData deletes every App's data, whatever its own spec.removal.deleteData.
	// +optional
	DeleteData bool `json:"deleteData,omitempty"`
}
