package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// NATSConfig is what a user may set on a NATS cluster. It has no defaults or
// transition rules of its own, so that it also serves as an override.
type NATSConfig struct {
	// size is the number of servers, an odd one. The default is 3.
	// +optional
	// +kubebuilder:validation:Maximum=31
	// +kubebuilder:validation:XValidation:rule="self >= 1 && self % 2 == 1",message="must be an odd number of servers, such as 1, 3 or 5"
	Size *int32 `json:"size,omitempty"`

	// image is the server's image. The default is docker.io/library/nats:2.15.3-alpine.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Image string `json:"image,omitempty"`

	// memoryStorage is for streams that are kept in memory.
	// +optional
	MemoryStorage *NATSMemoryStorage `json:"memoryStorage,omitempty"`

	// fileStorage is each server's volume.
	// +optional
	FileStorage *NATSFileStorage `json:"fileStorage,omitempty"`

	// domain names this JetStream, so that it can be addressed over a leaf link.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Domain string `json:"domain,omitempty"`

	// auth says how clients log in. By default they use a generated login, from the Secret NAME-client.
	// +optional
	Auth *NATSAuth `json:"auth,omitempty"`

	// tls makes clients use TLS.
	// +optional
	TLS *NATSTLS `json:"tls,omitempty"`

	// secureRoutes moves a cluster that Pennant 0.1.0 made to routes with TLS and their own password. All its
	// servers restart together, once, and the move is not undone. Newer clusters always have such routes.
	// +optional
	SecureRoutes *bool `json:"secureRoutes,omitempty"`

	// networkPolicy admits only the servers to the route port, and only the agent to the monitoring port.
	// The default is true.
	// +optional
	NetworkPolicy *bool `json:"networkPolicy,omitempty"`

	// leafNodes links this cluster with others.
	// +optional
	LeafNodes *NATSLeafNodes `json:"leafNodes,omitempty"`

	// logging says how much the servers log.
	// +optional
	Logging *NATSLogging `json:"logging,omitempty"`

	// extraConfig is merged into the servers' configuration. It cannot replace
	// what Pennant sets.
	// +optional
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	ExtraConfig *runtime.RawExtension `json:"extraConfig,omitempty"`

	// resources are those of each server.
	// +optional
	Resources *NATSResources `json:"resources,omitempty"`

	// scheduling says where the servers may run.
	// +optional
	Scheduling *NATSScheduling `json:"scheduling,omitempty"`

	// imagePullSecrets name Secrets in the target namespace.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// labels are added to the cluster's objects and pods.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Labels map[string]string `json:"labels,omitempty"`

	// annotations are added to the cluster's objects and pods.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Annotations map[string]string `json:"annotations,omitempty"`
}

// NATSAuth says how clients log in.
// +kubebuilder:validation:XValidation:rule="!has(self.secretName) || !has(self.none) || !self.none",message="set either secretName or none: true"
type NATSAuth struct {
	// secretName replaces the generated login with the users in a Secret of the target namespace. The Secret
	// has the keys username and password, or else a key for each user that holds the user's password.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName,omitempty"`

	// none lets every client in without a login, if true. If false, it requires a login even on a cluster that
	// Pennant 0.1.0 made without one.
	// +optional
	None *bool `json:"none,omitempty"`
}

// NATSLeafAuth says which other clusters may link to a listener.
type NATSLeafAuth struct {
	// secretName names a Secret in the target namespace. It has the keys username
	// and password, or else a key for each user that holds the user's password.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName"`
}

// NATSTLS names the certificates of one end of a connection.
type NATSTLS struct {
	// secretName names a Secret in the target namespace. To accept connections it
	// needs tls.crt and tls.key. For a remote it holds ca.crt, or that pair, or both.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName"`
}

// NATSLeafNodes are the links to and from other NATS clusters.
type NATSLeafNodes struct {
	// listener accepts links on port 7422, through the Service NAME-leaf.
	// +optional
	Listener *NATSLeafListener `json:"listener,omitempty"`

	// remotes are the clusters that this one dials.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Remotes []NATSLeafRemote `json:"remotes,omitempty"`
}

// NATSLeafListener accepts links from other clusters.
type NATSLeafListener struct {
	// auth says who may link. A listener must have it.
	// +optional
	Auth *NATSLeafAuth `json:"auth,omitempty"`

	// tls makes links use TLS. A NodePort or LoadBalancer listener must have it, unless allowPlaintext is true.
	// +optional
	TLS *NATSTLS `json:"tls,omitempty"`

	// allowPlaintext permits a NodePort or LoadBalancer listener without tls, for a network that is encrypted already.
	// +optional
	AllowPlaintext *bool `json:"allowPlaintext,omitempty"`

	// serviceType is ClusterIP (the default), NodePort or LoadBalancer.
	// +optional
	// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer
	ServiceType corev1.ServiceType `json:"serviceType,omitempty"`

	// nodePort fixes the port on the nodes.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	NodePort int32 `json:"nodePort,omitempty"`
}

// NATSLeafRemote is another cluster's listener.
type NATSLeafRemote struct {
	// urls are its addresses, such as tls://central.example.com:7422. If any starts with tls:// or wss://,
	// the link uses TLS or stays down.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=512
	URLs []string `json:"urls"`

	// credentials are what this cluster logs in with.
	// +optional
	Credentials *NATSCredentials `json:"credentials,omitempty"`

	// tls says which CA to trust, and which certificate to show. The default is to trust the image's public CAs.
	// +optional
	TLS *NATSTLS `json:"tls,omitempty"`
}

// NATSCredentials are one user's.
type NATSCredentials struct {
	// secretName names a Secret in the target namespace. It has the keys username
	// and password, or the key creds with a NATS credentials file.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName"`
}

// NATSLogging says how much the servers log.
type NATSLogging struct {
	// debug logs connections and elections in detail.
	// +optional
	Debug *bool `json:"debug,omitempty"`

	// trace logs every message, with its content.
	// +optional
	Trace *bool `json:"trace,omitempty"`
}

// NATSResources are a server's share of its node.
type NATSResources struct {
	// requests default to 20m of CPU and 64Mi of memory, or to the limits if those are set.
	// +optional
	Requests NATSAmounts `json:"requests,omitzero"`

	// limits default to none.
	// +optional
	Limits NATSAmounts `json:"limits,omitzero"`
}

// NATSAmounts are amounts of CPU and memory.
type NATSAmounts struct {
	// cpu is a number of cores such as "2" or 500m.
	// +optional
	// +kubebuilder:validation:MaxLength=12
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,6}(m|[.][0-9]{1,3})?$')",message="must be a number of cores such as 0.5 or 500m"
	CPU string `json:"cpu,omitempty"`

	// memory is a size such as 512Mi.
	// +optional
	Memory ByteSize `json:"memory,omitempty"`
}

// NATSScheduling says where the servers may run. Its fields are those of a pod.
type NATSScheduling struct {
	// nodeSelector picks nodes by their labels.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// nodeAffinity picks nodes by expressions.
	// +optional
	NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity,omitempty"`

	// tolerations let the servers run on tainted nodes.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// priorityClassName is the pods' PriorityClass.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	PriorityClassName string `json:"priorityClassName,omitempty"`
}

// NATSMemoryStorage is the memory that each server gives to streams.
type NATSMemoryStorage struct {
	// enabled allows streams in memory. The default is true.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`

	// size is the most that they may take on one server. The default is 256Mi,
	// or half the memory limit if that is less.
	// +optional
	Size ByteSize `json:"size,omitempty"`
}

// NATSFileStorage is the volume that each server keeps streams on.
type NATSFileStorage struct {
	// storageClassName cannot be changed. The default is the cluster's default class.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	StorageClassName string `json:"storageClassName,omitempty"`

	// size is the size of the volume, of which streams may fill nine tenths. It
	// can grow if the class allows, and cannot shrink. The default is 1Gi.
	// +optional
	Size ByteSize `json:"size,omitempty"`

	// syncInterval is how often writes are synced to disk. With the default, always, a message is on disk before it is
	// acknowledged. A duration such as 2m is faster, and a power cut can then lose that much of the acknowledged messages.
	// +optional
	// +kubebuilder:validation:MaxLength=8
	// +kubebuilder:validation:XValidation:rule="self.matches('^(always|[1-9][0-9]{0,4}(ms|s|m|h))$')",message="must be always, or a duration in one unit such as 10s or 2m"
	SyncInterval string `json:"syncInterval,omitempty"`
}

// ByteSize is an amount of storage such as 512Mi or 10Gi. It stays a string so
// that it reads back as it was written.
// +kubebuilder:validation:MaxLength=12
// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,6}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$')",message="must be a size such as 512Mi or 10Gi"
type ByteSize string
