// Package messaging is the wire between a hub and its agents: the subjects, the
// messages, and both ends of a session.
//
// The protocol is level-triggered and the broker stores nothing. An agent
// reports what it holds; the hub answers with how that differs from what it
// wants. Whatever is lost on the way is repaired by the next heartbeat.
package messaging

// Version is the version of this build of Pennant. The linker may set it.
var Version = "0.2.0"
