package v1alpha1

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// MaxCommands is how many commands one grant may start, and so how many its record holds.
const MaxCommands = 200

// Reasons that access has, or has not, been given in a cluster.
const (
	// ReasonGranted means that the Role is bound, and its pod can be used.
	ReasonGranted = "Granted"
	// ReasonGranting means that the pod or the Role is not there yet.
	ReasonGranting = "Granting"
	// ReasonAccessExpired means that the time is up.
	ReasonAccessExpired = "Expired"
	// ReasonAccessRevoked means that access was taken back before its time.
	ReasonAccessRevoked = "Revoked"
	// ReasonTargetNotFound means that the cluster has no such workload.
	ReasonTargetNotFound = "TargetNotFound"
	// ReasonPodNotFound means that the workload has no pod, or the granted one has gone.
	ReasonPodNotFound = "PodNotFound"
	// ReasonPodNotInTarget means that the pod asked for is not one of the workload's.
	ReasonPodNotInTarget = "PodNotInTarget"
	// ReasonGrantFailed means that the clone cannot be made, or the cluster refused it or the Role.
	ReasonGrantFailed = "GrantFailed"
)

// AccessGrant is one person's access to one pod, until a deadline. It is named by
// the UID of its AccessRequest. Deleting it ends the access.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pennant
// +kubebuilder:printcolumn:name="Requester",type=string,JSONPath=`.spec.requester`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.target.name`
// +kubebuilder:printcolumn:name="Pod",type=string,JSONPath=`.status.pod`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expiresAt`
// +kubebuilder:printcolumn:name="Why",type=string,priority=1,JSONPath=`.spec.reason`
type AccessGrant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec AccessGrantSpec `json:"spec"`
	// +optional
	Status AccessGrantStatus `json:"status,omitzero"`
}

// AccessGrantList is a list of AccessGrants.
// +kubebuilder:object:root=true
type AccessGrantList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AccessGrant `json:"items"`
}

// AccessGrantSpec is what the hub granted, and when that ends by the agent's own clock.
type AccessGrantSpec struct {
	AccessTerms `json:",inline"`

	// receivedAt is when the grant arrived, by the agent's clock.
	// +required
	ReceivedAt metav1.MicroTime `json:"receivedAt"`

	// deadline is expiresAt by the agent's clock, which may differ from the hub's.
	// +required
	Deadline metav1.MicroTime `json:"deadline"`

	// revoked ends the access now.
	// +optional
	Revoked bool `json:"revoked,omitempty"`
}

// AccessTerms say who gets into what, and for how long.
type AccessTerms struct {
	// request is the namespace and name of the AccessRequest on the hub.
	// +required
	Request string `json:"request"`

	// requester is the user who is given access.
	// +required
	Requester string `json:"requester"`

	// reason is why they asked.
	// +required
	Reason string `json:"reason"`

	// target is the workload.
	// +required
	Target AccessTarget `json:"target"`

	// mode is Exec for a live pod, or Clone for a copy of one.
	// +required
	Mode AccessMode `json:"mode"`

	// pod is the one that was asked for, in mode Exec. Without it the agent picks one.
	// +optional
	Pod string `json:"pod,omitempty"`

	// clone says how the copy differs from the workload's pods.
	// +optional
	Clone *Clone `json:"clone,omitempty"`

	// kubectlAccess binds the Role to the requester's own name too.
	// +optional
	KubectlAccess bool `json:"kubectlAccess,omitempty"`

	// grant confines a team's access. The Role and any clone are made as its account.
	// +optional
	Grant *Grant `json:"grant,omitempty"`

	// expiresAt is when the access ends, by the hub's clock.
	// +required
	ExpiresAt metav1.Time `json:"expiresAt"`
}

// AccessTarget names a workload.
type AccessTarget struct {
	// kind is Deployment, DaemonSet, StatefulSet, or Argo's Rollout.
	// +required
	// +kubebuilder:validation:Enum=Deployment;DaemonSet;StatefulSet;Rollout
	Kind string `json:"kind"`

	// namespace is the workload's, in the workload cluster.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be a namespace's name: lower-case letters, digits and hyphens"
	Namespace string `json:"namespace"`

	// name is the workload's.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be a workload's name: lower-case letters, digits, dots and hyphens"
	Name string `json:"name"`
}

// String is how messages name the workload, such as "Deployment shop/web".
func (t AccessTarget) String() string { return t.Kind + " " + t.Namespace + "/" + t.Name }

// AccessMode says which pod is given.
// +kubebuilder:validation:Enum=Exec;Clone
type AccessMode string

const (
	// AccessExec gives one of the workload's live pods.
	AccessExec AccessMode = "Exec"
	// AccessClone gives a copy that takes no traffic, and lasts only as long as the access.
	AccessClone AccessMode = "Clone"
)

// Clone says how a copy differs from the workload's pods.
type Clone struct {
	// container is the one that command, env and resources change, and that commands
	// run in. The default is the pod's default container, or else its first.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Container string `json:"container,omitempty"`

	// command replaces the container's command and its arguments. It is required unless runOriginal is true.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Command []string `json:"command,omitempty"`

	// runOriginal starts the workload's own programs: its init containers, its other containers, its lifecycle
	// hooks and, if there is no command, the container's own. They may consume queues or write to databases.
	// +optional
	RunOriginal bool `json:"runOriginal,omitempty"`

	// writableVolumes names the shared volumes that the clone may write to. All others are mounted read-only.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=63
	WritableVolumes []string `json:"writableVolumes,omitempty"`

	// env adds variables, or replaces those of the same name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Env []corev1.EnvVar `json:"env,omitempty"`

	// resources replaces the container's.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// nodeSelector is merged into the pod's.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// patches are a JSON patch of the Pod, applied after the other changes.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Patches []PodPatch `json:"patches,omitempty"`
}

// Validate checks that a clone, which may be nil, says what to run.
func (c *Clone) Validate() error {
	if c == nil || len(c.Command) == 0 && !c.RunOriginal {
		return errors.New(`spec.clone.command is missing; give one, such as [sleep, "86400"], ` +
			"or set spec.clone.runOriginal to start the workload's own programs against its live data")
	}
	return nil
}

// PodPatch is one operation of a JSON patch.
// +kubebuilder:validation:XValidation:rule="has(self.from) == (self.op in ['copy', 'move'])",message="from goes with copy and move, and only with them"
type PodPatch struct {
	// op is add, remove, replace, copy, move or test.
	// +required
	// +kubebuilder:validation:Enum=add;remove;replace;copy;move;test
	Op string `json:"op"`

	// path is a JSON pointer, such as /spec/containers/0/image.
	// +required
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.startsWith('/')",message="must be a JSON pointer, such as /spec/containers/0/image"
	Path string `json:"path"`

	// from is the JSON pointer that copy and move read.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	From string `json:"from,omitempty"`

	// value is what add and replace write, and what test expects.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value *runtime.RawExtension `json:"value,omitempty"`
}

// AccessGrantStatus is what became of a grant.
type AccessGrantStatus struct {
	// reason is Granting, then Granted, and at last why the access ended or never began.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message says more of the reason.
	// +optional
	Message string `json:"message,omitempty"`

	// podUID tells the pod from a later one of the same name.
	// +optional
	PodUID string `json:"podUID,omitempty"`

	// container is where commands run unless they name another.
	// +optional
	Container string `json:"container,omitempty"`

	AccessRecord `json:",inline"`
}

// AccessRecord is what a cluster did for one request. Its times are by the hub's clock.
type AccessRecord struct {
	// pod is the one pod that the Role names.
	// +optional
	Pod string `json:"pod,omitempty"`

	// startedAt is when the Role was bound.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`

	// endedAt is when the cluster had removed all that it gave.
	// +optional
	EndedAt *metav1.Time `json:"endedAt,omitempty"`

	// commands are those started through the agent, oldest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=200
	Commands []AccessCommand `json:"commands,omitempty"`
}

// AccessCommand is one run of pennant exec or pennant logs.
type AccessCommand struct {
	// startedAt is when it was asked for.
	// +required
	StartedAt metav1.Time `json:"startedAt"`

	// container is where it ran.
	// +required
	Container string `json:"container"`

	// exec is the program and its arguments. It is absent where the log was read.
	// +optional
	// +listType=atomic
	Exec []string `json:"exec,omitempty"`

	// terminal is true if it ran in one.
	// +optional
	Terminal bool `json:"terminal,omitempty"`
}
