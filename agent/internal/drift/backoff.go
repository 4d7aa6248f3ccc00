package drift

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// freeRepairs is how many repairs in a row are made without delay.
	freeRepairs = 3
	firstDelay  = 10 * time.Second
	longestWait = 5 * time.Minute
	// quietPeriod is how long after the delay an object must need no repair for its back-off to reset.
	quietPeriod = 2 * time.Minute
)

// repairBackoff slows the repairs of one object when something keeps undoing them.
type repairBackoff struct {
	count int
	last  time.Time
	// lastDrift describes what was last repaired.
	lastDrift string
	// delay is the wait after the last repair, and the latest step of backoff.
	delay   time.Duration
	backoff wait.Backoff
}

// after returns the state after one more repair.
func (b repairBackoff) after(lastDrift string, now time.Time) repairBackoff {
	if b.resetsIn(now) <= 0 {
		b = repairBackoff{backoff: wait.Backoff{Duration: firstDelay, Factor: 2, Steps: math.MaxInt, Cap: longestWait}}
	}
	b.count++
	b.last, b.lastDrift = now, lastDrift
	if b.count >= freeRepairs {
		b.delay = b.backoff.Step()
	}
	return b
}

// wait is the time until the next repair is allowed.
func (b repairBackoff) wait(now time.Time) time.Duration { return max(0, b.last.Add(b.delay).Sub(now)) }

// flapping says whether the object keeps needing repairs.
func (b repairBackoff) flapping(now time.Time) bool {
	return b.count > freeRepairs && b.resetsIn(now) > 0
}

func (b repairBackoff) resetsIn(now time.Time) time.Duration {
	return b.last.Add(b.delay + quietPeriod).Sub(now)
}
