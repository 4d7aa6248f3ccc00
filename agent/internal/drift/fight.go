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
	// calm is how long an object must need no repair, beyond the delay, for a fight to be over.
	calm = 2 * time.Minute
)

// fight counts the repairs of one object, to slow them when something keeps undoing them.
type fight struct {
	rounds int
	last   time.Time
	// over describes what was last repaired.
	over string
	// delay is the wait after the last repair, and the latest step of backoff.
	delay   time.Duration
	backoff wait.Backoff
}

// after returns the fight with one more repair.
func (f fight) after(over string, now time.Time) fight {
	if f.calmIn(now) <= 0 {
		f = fight{backoff: wait.Backoff{Duration: firstDelay, Factor: 2, Steps: math.MaxInt, Cap: longestWait}}
	}
	f.rounds++
	f.last, f.over = now, over
	if f.rounds >= freeRepairs {
		f.delay = f.backoff.Step()
	}
	return f
}

// wait is the time until the next repair is allowed.
func (f fight) wait(now time.Time) time.Duration { return max(0, f.last.Add(f.delay).Sub(now)) }

func (f fight) raging(now time.Time) bool { return f.rounds > freeRepairs && f.calmIn(now) > 0 }

func (f fight) calmIn(now time.Time) time.Duration { return f.last.Add(f.delay + calm).Sub(now) }
