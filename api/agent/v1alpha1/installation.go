package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Installation is one App on one cluster, whatever its kind.
// +kubebuilder:object:generate=false
type Installation interface {
	metav1.Object
	runtime.Object
	// Assigned returns the part of the spec that every kind has.
	Assigned() *Assignment
	// Observed returns the part of the status that every kind has.
	Observed() *InstallationStatus
}

// AppReference names an App on the hub.
type AppReference struct {
	// namespace is the App's namespace on the hub.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// name is the App's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// Stamp says where a cluster's content came from. A hub compares it with its
// own records, and so learns when it has been restored to an earlier state.
type Stamp struct {
	// appUID is the UID of the App. Serials compare only within one UID.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	AppUID types.UID `json:"appUID,omitempty"`

	// revision is the number of the AppRevision.
	// +optional
	Revision int64 `json:"revision,omitempty"`

	// revisionDigest is the digest of the AppRevision.
	// +optional
	// +kubebuilder:validation:MaxLength=71
	RevisionDigest string `json:"revisionDigest,omitempty"`

	// serial rises with every new target of the App, and when the same target is sent again, as after a failed hook or a revert.
	// +optional
	Serial int64 `json:"serial,omitempty"`

	// clusterSerial rises with every change to the Cluster's labels, values, pins, time zone or decommission.
	// +optional
	ClusterSerial int64 `json:"clusterSerial,omitempty"`

	// claimedAt is the App's generation when it selected this cluster, or when its selector or windows last changed.
	// +optional
	ClaimedAt int64 `json:"claimedAt,omitempty"`

	// secretsSerial rises with every change to the Secrets that the App copies to this cluster.
	// +optional
	SecretsSerial int64 `json:"secretsSerial,omitempty"`

	// cordonedAt is the Cluster's generation when the hub sent its cordon. It is absent if there is none.
	// +optional
	CordonedAt int64 `json:"cordonedAt,omitempty"`

	// calendarsSerial rises with every change to the Calendars that bind this cluster. It is absent if none does.
	// +optional
	CalendarsSerial int64 `json:"calendarsSerial,omitempty"`

	// pinned is true if the revision comes from a pin, and not from the App's rollout.
	// +optional
	Pinned bool `json:"pinned,omitempty"`

	// digest identifies the content as rendered for this cluster.
	// +optional
	// +kubebuilder:validation:MaxLength=71
	Digest string `json:"digest,omitempty"`
}

// Assignment is what the hub asked of this cluster, apart from the component itself.
type Assignment struct {
	// app is the App that this object stands for.
	// +required
	App AppReference `json:"app"`

	Stamp `json:",inline"`

	// rollback is true if the hub is putting an earlier revision back on this cluster: by an automatic rollback, by
	// `pennant rollout undo`, or by a pin to an older revision. The agent then runs a chart's pre-rollback and
	// post-rollback hooks instead of its upgrade hooks, as `helm rollback` does.
	// +optional
	Rollback bool `json:"rollback,omitempty"`

	// allowEmpty is true if someone has confirmed that this revision may leave the release with no objects, with
	// `pennant rollout confirm APP` or with --yes on `pennant apply`.
	// +optional
	AllowEmpty bool `json:"allowEmpty,omitempty"`

	// targetNamespace receives the workload. It is created if absent.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	TargetNamespace string `json:"targetNamespace"`

	// grant confines all that is done for a team's App. Without one, the agent's own rights are used.
	// +optional
	Grant *Grant `json:"grant,omitempty"`

	// dependsOn lists Apps that must be ready on this cluster first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	DependsOn []Dependency `json:"dependsOn,omitempty"`

	// secrets is the digest of the stored Secrets to copy into the target namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=71
	Secrets string `json:"secrets,omitempty"`

	// images are those that the hub has delivered for this content. Its objects refer to them in the site's image store.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Images []Image `json:"images,omitempty"`

	// health tunes how health is judged.
	// +optional
	Health *HealthPolicy `json:"health,omitempty"`

	// gate says when the hub allows changes.
	// +optional
	Gate Gate `json:"gate,omitzero"`

	// rollout is what the App's rollout asks of this cluster. It is absent if the App has none.
	// +optional
	Rollout *RolloutPolicy `json:"rollout,omitempty"`

	// cordon is the site's own. The hub never sets it, and only decommissioning the cluster overrides it.
	// +optional
	Cordon *Cordon `json:"cordon,omitempty"`

	// remove uninstalls the workload and then deletes this object. Nothing else
	// does: deleting this object leaves the workload running.
	// +optional
	Remove *Removal `json:"remove,omitempty"`
}

// Dependency names another App in the same namespace of the hub.
type Dependency struct {
	// name is the other App's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// HealthPolicy tunes how health is judged.
type HealthPolicy struct {
	// gracePeriod is how long a healthy installation may be in trouble before it
	// counts as unhealthy. The default is 30s.
	// +optional
	GracePeriod *Duration `json:"gracePeriod,omitempty"`
}

// Removal says how much an uninstall takes with it.
type Removal struct {
	// deleteData also deletes the installation's data: volumes and their claims, snapshots, CRDs,
	// Namespaces, the objects that own any of those, NATS streams, and all of an operator's resources.
	// +optional
	DeleteData bool `json:"deleteData,omitempty"`
}

// InstallationStatus is what every kind of installation reports.
type InstallationStatus struct {
	// observedGeneration is the generation that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// digest identifies the content that the conditions describe, so that a verdict
	// on earlier content never vouches for newer content.
	// +optional
	Digest string `json:"digest,omitempty"`

	// conditions are Installed, Healthy and Progressing.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// removalStarted is true once the gate has let spec.remove begin. The removal then goes on, even if the gate closes.
	// +optional
	RemovalStarted bool `json:"removalStarted,omitempty"`

	// checks is how far the rollout's checks have got. It is absent if the content was installed without any.
	// +optional
	Checks *ChecksStatus `json:"checks,omitempty"`

	// versions are those of what is running.
	// +optional
	Versions Versions `json:"versions,omitzero"`

	// lastGood is the latest content that passed its trial, or that became ready without one.
	// +optional
	LastGood *LastGood `json:"lastGood,omitempty"`

	// trial is set while the spec's content is on trial. If that fails, it stays, and the rest of the status describes lastGood.
	// +optional
	Trial *Trial `json:"trial,omitempty"`

	// outputs are facts that others need, such as a URL.
	// +optional
	Outputs map[string]string `json:"outputs,omitempty"`
}

// Versions describes what is running.
type Versions struct {
	// chart is the chart's version.
	// +optional
	Chart string `json:"chart,omitempty"`

	// app is the version of the software itself.
	// +optional
	App string `json:"app,omitempty"`

	// release is the revision of the Helm release.
	// +optional
	Release int64 `json:"release,omitempty"`

	// revision is the number of the AppRevision that the agent has gone back to. It is set only after a revert.
	// +optional
	Revision int64 `json:"revision,omitempty"`
}
