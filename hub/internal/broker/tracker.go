package broker

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// pruneInterval is how often the tracker forgets the principals whose connections have all closed.
const pruneInterval = time.Minute

// connectionTracker indexes the embedded server's connections by principal. The server could find them only by listing them all.
type connectionTracker struct {
	mu sync.Mutex
	// byPrincipal lists the oldest connection first. Some may have closed.
	byPrincipal map[string][]connection
	prunedAt    time.Time
}

type connection struct {
	identity
	id uint64
}

// add records a connection, and returns the principal's oldest connections if it now has more than limit.
func (t *connectionTracker) add(added connection, limit int, isOpen func(connection) bool) (evicted []connection) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.prunedAt) > pruneInterval {
		maps.DeleteFunc(t.byPrincipal, func(_ string, all []connection) bool { return !slices.ContainsFunc(all, isOpen) })
		t.prunedAt = time.Now()
	}
	kept := slices.DeleteFunc(t.byPrincipal[added.principal()], func(old connection) bool { return old == added || !isOpen(old) })
	kept = append(kept, added)
	if excess := len(kept) - limit; limit > 0 && excess > 0 {
		evicted, kept = kept[:excess], kept[excess:]
	}
	t.byPrincipal[added.principal()] = kept
	return evicted
}

func (t *connectionTracker) list(principal string) []connection {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.byPrincipal[principal])
}
