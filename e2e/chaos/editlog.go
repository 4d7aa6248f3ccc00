package chaos

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// The Apps, which are also their target namespaces.
const (
	// steady never changes.
	steady = "chaos-steady"
	// eager goes to every cluster at once.
	eager = "chaos-eager"
	// staged goes to one cluster at a time, and is often superseded on the way.
	staged = "chaos-staged"
	// guarded has a canary, and every other version of it is bad. Each version renames its copied Secret.
	guarded = "chaos-guarded"
	// tried goes to every cluster, and every other version of it is installed and then fails. The hub never rolls it back.
	tried = "chaos-tried"
	// roaming moves between clusters, and is deleted and made again.
	roaming = "chaos-roaming"
	// plain is manifests. It has two copied Secrets, and each version renames one.
	plain = "chaos-plain"

	// spares is how many objects steady has for hand edits. Repairs of any one would be slowed as a fight.
	spares = 8
)

var apps = []string{steady, eager, staged, guarded, tried, roaming, plain}

// edition is one version of an App.
type edition struct {
	version int
	// clusters are those that it selects. With none, the App is deleted.
	clusters []string
	bad      bool
}

func (e edition) selects(cluster string) bool { return slices.Contains(e.clusters, cluster) }

// copies returns the names of the Secrets that this edition of an App copies, in order.
func (e edition) copies(app string) []string {
	renamed := fmt.Sprintf("key-%d", e.version)
	switch app {
	case guarded:
		return []string{renamed}
	case plain:
		return []string{"database", renamed}
	}
	return nil
}

// history is an App's editions. Each is at the index of its version.
type history []edition

func (h history) latest() edition { return h[len(h)-1] }

// wanted returns the edition that clusters must end up with.
func (h history) wanted() edition { return h.lastGood(h.latest().version) }

// lastGood returns the edition of a version or, if that is bad, the one that it is rolled back to.
func (h history) lastGood(version int) edition {
	if h[version].bad {
		return h[version-1]
	}
	return h[version]
}

// leaves says whether an edition after the given version took the App off a cluster.
func (h history) leaves(cluster string, version int) bool {
	return slices.ContainsFunc(h[version+1:], func(e edition) bool { return !e.selects(cluster) })
}

// editLog is all that has been asked of the fleet. An edition is entered before the hub can know of it.
type editLog struct {
	mu    sync.Mutex
	byApp map[string]history
	// rotations counts the changes to the Secret that Apps copy. The count is also its password.
	rotations atomic.Int64
}

func newEditLog(members []string) *editLog {
	l := &editLog{byApp: map[string]history{}}
	for _, app := range apps {
		l.enter(app, edition{clusters: members})
	}
	return l
}

func (l *editLog) enter(app string, next edition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next.version = len(l.byApp[app])
	l.byApp[app] = append(l.byApp[app], next)
}

func (l *editLog) of(app string) history {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byApp[app]
}

func (l *editLog) deleteAll() {
	for _, app := range apps {
		l.enter(app, edition{})
	}
}
