package messaging

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// DefaultHeartbeat is the interval that an agent uses until the hub sets one.
const DefaultHeartbeat = 10 * time.Second

// MissedBeats is how many heartbeats in a row must be lost for either end to
// give the other up.
const MissedBeats = 3

// Pulse is the state of an agent's process.
type Pulse struct {
	// Leading is true of the one process that holds the cluster's Lease. Only it
	// reports and pulls.
	Leading bool `json:"leading,omitempty"`
	// APIError says why the agent's API server does not answer.
	APIError string `json:"apiError,omitempty"`
	// Bootstrapped is true once the agent's CRDs are established.
	Bootstrapped bool `json:"bootstrapped,omitempty"`
	// BootstrapError says why they are not.
	BootstrapError string `json:"bootstrapError,omitempty"`
}

// Heartbeat says that an agent is alive.
type Heartbeat struct {
	Pulse
	// Process tells the processes of one agent apart.
	Process string `json:"process"`
	// Time is the agent's clock, in seconds since 1970. The hub reports a skew, and goes by its own.
	Time int64 `json:"time,omitempty"`
	// Access is the digest of the last AccessReport that the agent sent.
	Access string `json:"access,omitempty"`
	// Reported is the digest of the last report that the agent sent.
	Reported string `json:"reported,omitempty"`
	// Custody is sent until the hub has it.
	Custody Custody `json:"custody,omitzero"`
}

// Advice is the hub's reply to a heartbeat or a report.
type Advice struct {
	// Interval is the time between heartbeats.
	Interval time.Duration `json:"interval"`
	// Spread is the time over which the fleet should spread its reconnects.
	Spread time.Duration `json:"spread,omitempty"`
	// Report asks for a report, because the hub does not hold the last one.
	Report bool `json:"report,omitempty"`
	// MayAmend, in the reply to a report, says that the next may amend it.
	MayAmend bool `json:"mayAmend,omitempty"`
	// Pull says that there is desired state to ask for.
	Pull bool `json:"pull,omitempty"`
	// Endpoint is the hub's, if the agent has stored another.
	Endpoint *Endpoint `json:"endpoint,omitempty"`
	// RotateKey asks the agent to offer a new key.
	RotateKey bool `json:"rotateKey,omitempty"`
	// Preview says that there is a preview to ask for.
	Preview bool `json:"preview,omitempty"`
	// Access asks for an AccessReport, to which the reply is the cluster's orders.
	Access bool `json:"access,omitempty"`
}

// DesiredRequest asks how the cluster differs from what the hub wants.
type DesiredRequest struct {
	// Reported is the digest of the report to compare with.
	Reported string `json:"reported"`
	// Limit, if set, is the most bytes of content that may ride along.
	Limit int `json:"limit,omitempty"`
}

// Desired is all that the hub wants changed. It supersedes any earlier one. An
// App that it does not name stays as it is.
type Desired struct {
	Assignments []Assignment `json:"assignments,omitempty"`
	Removals    []Removal    `json:"removals,omitempty"`
	// Lull asks for no report or pull for this long, because the rest of a fleet has yet to get the same change.
	Lull time.Duration `json:"lull,omitempty"`
}

// Assignment gives a cluster an App's content.
type Assignment struct {
	App agentv1.AppReference `json:"app"`
	agentv1.Stamp
	// Gate stands outside the content, so that a cordon is no upgrade.
	Gate agentv1.Gate `json:"gate,omitzero"`
	// Rollback and AllowEmpty go into the local object's spec. They stand outside the content, so they change no digest.
	Rollback   bool `json:"rollback,omitempty"`
	AllowEmpty bool `json:"allowEmpty,omitempty"`
	// Keep goes into an Operator's spec. It stands outside the content too.
	Keep map[string]bool `json:"keep,omitempty"`
	// Content is the encoded Content, if it is small. Otherwise the agent fetches
	// it by the stamp's digest.
	Content []byte `json:"content,omitempty"`
}

// Removal takes an App off a cluster.
type Removal struct {
	App agentv1.AppReference `json:"app"`
	// ID goes in Report.Removed once nothing of the App is left.
	ID         string `json:"id"`
	DeleteData bool   `json:"deleteData,omitempty"`
	// Tombstone is for the agent to store, and to report from then on.
	Tombstone Tombstone `json:"tombstone,omitzero"`
	// Keep replaces that of an Operator's spec.
	Keep map[string]bool `json:"keep,omitempty"`
}

// Tombstone says at which state of the hub an App was removed from a cluster. A hub that
// is told of a later state than it has was restored, and does not install the App again.
type Tombstone struct {
	// AppUID, Generation and Serial are the App's.
	AppUID     types.UID `json:"appUID"`
	Generation int64     `json:"generation,omitempty"`
	Serial     int64     `json:"serial,omitempty"`
	// ClusterUID and ClusterSerial are those of the Cluster on the hub.
	ClusterUID    types.UID `json:"clusterUID,omitempty"`
	ClusterSerial int64     `json:"clusterSerial,omitempty"`
	// SecretsSerial is the last that the cluster's copied Secrets had. Those of a later install carry on from it.
	SecretsSerial int64 `json:"secretsSerial,omitempty"`
}

// BlobRequest asks for one chunk of an App's content, archive or manifests.
type BlobRequest struct {
	App    agentv1.AppReference `json:"app"`
	Digest string               `json:"digest"`
	Offset int                  `json:"offset,omitempty"`
	// Limit, if set, asks for a chunk of no more than that many bytes.
	Limit int `json:"limit,omitempty"`
}

// EnrolRequest spends a join token on the key that the subject names.
type EnrolRequest struct {
	TokenID string `json:"tokenID"`
	Secret  string `json:"secret"`
	// ClusterUID is the UID of the cluster's kube-system namespace.
	ClusterUID types.UID `json:"clusterUID"`
	// Name is the one that the cluster asks for. A token that names a cluster overrules it.
	Name string `json:"name,omitempty"`
}

// Enrolment is the hub's consent.
type Enrolment struct {
	// Cluster is the name that the key is now bound to.
	Cluster string `json:"cluster"`
	// Pending is true if the key is not let in until someone accepts it.
	Pending bool `json:"pending,omitempty"`
}

// encode marshals a message. They hold only plain data, which cannot fail to.
func encode[Message any](message Message) []byte {
	data, err := json.Marshal(message)
	if err != nil {
		panic(err)
	}
	return data
}
