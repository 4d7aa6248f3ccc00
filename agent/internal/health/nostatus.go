package health

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
)

const detailNoStatus = "has no status yet"

// statusWait is the wait for the first status of a custom resource. Some controllers never write one, so it ends after the grace period.
type statusWait struct {
	// created tells the object from an earlier one of the same name.
	created time.Time
	from    time.Time
	over    bool
}

// newStatusWait counts from the object's creation, so an agent that restarts does not wait again.
func newStatusWait(created, now time.Time) statusWait {
	from := created
	if from.After(now) {
		from = now // the API server's clock is ahead
	}
	// A creation timestamp is rounded down to the second.
	return statusWait{created: created, from: from.Add(time.Second)}
}

func (w statusWait) left(grace time.Duration, now time.Time) time.Duration {
	if w.over {
		return 0
	}
	return max(0, grace-now.Sub(w.from))
}

// awaitStatus marks as progressing the objects whose controllers may yet write a status, and returns the waits as of now.
// A wait is drawn out while other objects are down, since one of those may be the controller.
func (m memory) awaitStatus(findings []finding, grace time.Duration, now time.Time) map[watch.Ref]statusWait {
	waits := map[watch.Ref]statusWait{}
	for i, f := range findings {
		if f.noStatusSince.IsZero() {
			continue
		}
		w := m.statusWaits[f.ref]
		if !w.created.Equal(f.noStatusSince) {
			w = newStatusWait(f.noStatusSince, now)
		} else if m.othersDown {
			w.from = now
		}
		if w.over = w.left(grace, now) == 0; !w.over {
			findings[i].state, findings[i].progressing, findings[i].detail, findings[i].patience = down, true, detailNoStatus, forever
		}
		waits[f.ref] = w
	}
	return waits
}

func othersDown(findings []finding) bool {
	return slices.ContainsFunc(findings, func(f finding) bool { return f.state == down && f.noStatusSince.IsZero() })
}

// dropNeedlessWaits spares the wait for objects whose kind has no status subresource. It asks only about new objects.
func (c *Checker) dropNeedlessWaits(ctx context.Context, findings []finding, grace time.Duration) {
	lacksStatus, now := map[schema.GroupVersionKind]bool{}, c.clock.Now()
	for i, f := range findings {
		if f.noStatusSince.IsZero() || newStatusWait(f.noStatusSince, now).left(grace, now) == 0 {
			continue
		}
		kind := f.ref.GroupVersionKind
		if _, asked := lacksStatus[kind]; !asked {
			lacksStatus[kind] = c.watcher.LacksStatus(impersonate.Agent(ctx), kind)
		}
		if lacksStatus[kind] {
			findings[i].noStatusSince = time.Time{}
		}
	}
}
