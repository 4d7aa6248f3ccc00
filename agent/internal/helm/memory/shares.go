package memory

import (
	"math"

	"pennant.dev/pennant/messaging/worker"
)

const (
	// chartLimit is the GOMEMLIMIT that the agent's chart gives by default. It applies where none is set.
	chartLimit = 1024_000_000
	// The bounds of one process's share. With less than smallestShare, few charts would render.
	smallestShare = 128 << 20
	largestShare  = 1 << 30
)

// Shares is how the container's memory is divided, in bytes.
type Shares struct {
	// Worker is the limit of each worker.
	Worker int64
	// Agent is what the workers leave. The agent's garbage collector aims to stay below it.
	Agent int64
	// Releases is the part of that which unpacked releases may take.
	Releases int64
}

// Divide shares a limit equally between the agent and its workers. As in Go's runtime, math.MaxInt64 means that no limit is set.
func Divide(limit int64) Shares {
	if limit == math.MaxInt64 {
		limit = chartLimit
	}
	share := min(max(limit/(1+worker.MaxProcesses), smallestShare), largestShare)
	return Shares{Worker: share, Agent: min(max(limit-worker.MaxProcesses*share, share), limit), Releases: share / 2}
}
