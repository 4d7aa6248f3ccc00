package messaging

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"pennant.dev/pennant/messaging/internal/wire"
)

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
