package messaging

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/internal/wire"
)

// Limits that keep a DesiredAccess and an AccessReport within one message each.
const (
	// MaxTargets is the most workloads that one agent watches for AccessTemplates.
	MaxTargets = 250
	// MaxGrants is the most requests that are open on one cluster at a time.
	MaxGrants = 32
	// MaxCloneSize is the most bytes that a template's clone takes as JSON.
	MaxCloneSize = 16 << 10
	// CommandsPerReport is how many of one grant's commands fit in one report.
	CommandsPerReport = 4
)

// DesiredAccess lists the targets that the hub wants a cluster to watch, and the grants that it wants the cluster to hold.
// Unlike an App, a grant that is not listed must end, because losing access is the safer mistake.
type DesiredAccess struct {
	// Digest identifies Targets and Grants, and is empty if there are none.
	Digest  string                 `json:"digest,omitempty"`
	Targets []agentv1.AccessTarget `json:"targets,omitempty"`
	Grants  []DesiredGrant         `json:"grants,omitempty"`
	// Now is the hub's time. The session adds the request's round trip, so that a slow reply cannot lengthen a grant.
	Now time.Time `json:"now"`
}

// NewDesiredAccess fills in the digest, and leaves Now unset. Both lists must be sorted.
func NewDesiredAccess(targets []agentv1.AccessTarget, grants []DesiredGrant) DesiredAccess {
	desired := DesiredAccess{Targets: targets, Grants: grants}
	if len(targets)+len(grants) > 0 {
		desired.Digest = wire.Digest(wire.Encode(desired))
	}
	return desired
}

// DesiredGrant is an AccessRequest whose record of commands the hub has not closed yet.
type DesiredGrant struct {
	Request types.UID `json:"request"`
	// Pending is true until the agent has granted the access. Terms are sent only while it is true,
	// so a grant that has ended is never granted again.
	Pending bool                 `json:"pending,omitempty"`
	Terms   *agentv1.AccessTerms `json:"terms,omitempty"`
	// Withdrawn ends the access.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Recorded is how many of the grant's commands the hub has stored.
	Recorded int `json:"recorded,omitempty"`
}

// AccessReport is the state of a cluster's targets and grants. Its lists are sorted.
type AccessReport struct {
	// Applied is the digest of the last DesiredAccess that the agent stored.
	Applied string         `json:"orders,omitempty"`
	Targets []TargetReport `json:"targets,omitempty"`
	Grants  []GrantReport  `json:"grants,omitempty"`
}

// TargetReport says whether a workload exists.
type TargetReport struct {
	agentv1.AccessTarget
	Found bool `json:"found,omitempty"`
	// Unreadable says why the agent cannot tell.
	Unreadable string `json:"unreadable,omitempty"`
}

// GrantReport is the state of one grant.
type GrantReport struct {
	Request types.UID `json:"request"`
	Reason  string    `json:"reason"`
	Message string    `json:"message,omitempty"`
	// AccessRecord holds the commands from index From onwards. More is true if later commands did not fit.
	agentv1.AccessRecord
	From int  `json:"from,omitempty"`
	More bool `json:"more,omitempty"`
}

// Ended says whether the cluster has removed everything that it created for the grant.
func (g *GrantReport) Ended() bool {
	return g.Reason != agentv1.ReasonGranting && g.Reason != agentv1.ReasonGranted
}

// maxCommand is the most bytes that a program and its arguments may take as JSON. The record must hold every command whole.
const maxCommand = 4 << 10

// Command is what a user runs in a pod: a program, or else a read of its log.
type Command struct {
	// Container is the grant's default if empty.
	Container string   `json:"container,omitempty"`
	Exec      []string `json:"exec,omitempty"`
	Stdin     bool     `json:"stdin,omitempty"`
	Terminal  bool     `json:"terminal,omitempty"`

	Log *LogOptions `json:"log,omitempty"`
}

// LogOptions say which part of a container's log to read.
type LogOptions struct {
	Follow     bool `json:"follow,omitempty"`
	Previous   bool `json:"previous,omitempty"`
	Timestamps bool `json:"timestamps,omitempty"`
	// Tail is the number of lines to start from the end, or nil for all.
	Tail  *int64        `json:"tail,omitempty"`
	Since time.Duration `json:"since,omitempty"`
}

// Validate checks that the command can be stored in an AccessRequest's record.
func (c Command) Validate() error {
	if size := len(wire.Encode(c.Exec)); size > maxCommand {
		return fmt.Errorf("the command takes %d bytes, and the record holds %d; send a script on standard input", size, maxCommand)
	}
	if c.Container != "" && len(validation.IsDNS1123Label(c.Container)) > 0 {
		return fmt.Errorf("%.80q is not the name of a container", c.Container)
	}
	return nil
}
