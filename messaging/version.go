// Package messaging defines the protocol between a hub and its agents: the messages, their subjects and their limits.
// Package client is the agent's end, package server is the hub's end, and package exec runs a user's commands through an agent.
//
// The protocol is level-triggered and the broker stores nothing. An agent reports what it has installed, and the hub answers
// with how that differs from the desired state. If a message is lost, the next heartbeat shows that the two ends disagree.
package messaging

// Version is the version of this build of Pennant. The linker may set it.
var Version = "0.2.0"
