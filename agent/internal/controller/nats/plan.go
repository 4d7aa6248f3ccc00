package nats

import (
	"slices"
	"strings"

	"pennant.dev/pennant/agent/internal/controller/installation"
)

type action int

const (
	// idle means that the servers are as they should be.
	idle action = iota
	wait
	// restart deletes the pods, which come back up to date.
	restart
	// evacuate moves a server's streams to the others.
	evacuate
	// stepDown makes JetStream's leader hand over.
	stepDown
	// removePeer takes a server out of JetStream's quorum.
	removePeer
	// drop deletes the last server and its empty volume.
	drop
)

// move is the next thing to do to a cluster's servers.
type move struct {
	action action
	// servers are those that it is done to.
	servers group
	// detail follows the StatefulSet's name in a message.
	detail string
	// blockers are what a person may have to deal with.
	blockers []string
}

// plan picks one move towards size servers that are all up to date. It keeps no
// state, so an agent that restarts goes on from whatever it finds.
func plan(g group, size int32) move {
	last, members := g[len(g)-1], g.members()
	shrinking := len(g) > int(size)
	// This comes before a roll, which a server that never started would hold up.
	if shrinking && members != nil && !slices.Contains(members, last.name) && len(group{last}.streams()) == 0 {
		return move{action: drop, servers: group{last}, detail: "is removing " + last.podName}
	}
	if outdated := g.where(func(s *server) bool { return s.outdated }); len(outdated) > 0 {
		return planRestart(g, outdated)
	}
	// A server can join in the moment that it is dropped. Its volume has gone, but it would still count.
	for _, name := range members {
		known := len(g.where(func(s *server) bool { return s.name == name })) > 0
		if !known && sibling(name, last) {
			return move{action: removePeer, servers: group{{name: name}}, detail: "is removing a server that has left"}
		}
	}
	if shrinking {
		return planScaleDown(g, size)
	}
	return move{}
}

// sibling says whether a peer's name is like a server's, apart from the ordinal.
func sibling(name string, s *server) bool {
	return strings.HasPrefix(name, strings.TrimRight(s.podName, "0123456789")) &&
		strings.HasSuffix(name, strings.TrimPrefix(s.name, s.podName))
}

func planRestart(g, outdated group) move {
	// A new cluster elects its first leader only once every server has joined, so there is nobody to wait for.
	if first := outdated[0]; first.alone && !first.leaving && len(g) > 1 {
		// A client may have made a stream since the change was checked.
		blockers := group{first}.widerThan(-1)
		if first.ready && !answered(first) {
			blockers = append(blockers, first.unasked())
		}
		if len(blockers) > 0 {
			detail := "cannot grow from one server because of " + installation.ListNames(blockers)
			return move{action: wait, blockers: blockers, detail: detail}
		}
		return move{action: restart, servers: group{first}, detail: "is restarting " + first.podName}
	}
	if old := outdated.where(func(s *server) bool { return s.oldRoutes && !s.leaving }); len(old) > 0 {
		return planNewRoutes(g, old)
	}
	unready := g.where(func(s *server) bool { return !s.ready })
	// Replacing a server that is down costs nothing, unless the new content is what keeps servers down.
	down := outdated.where(func(s *server) bool { return !s.ready && !s.leaving })
	if len(down) > 0 && (len(unready) == len(g) || !slices.ContainsFunc(unready, func(s *server) bool { return !s.outdated })) {
		return move{action: restart, servers: down, detail: "is restarting " + down[0].podName}
	}
	if len(unready) > 0 {
		return move{action: wait, detail: "is restarting " + unready[0].podName}
	}
	// Where no server can be asked, the startup probe is all the proof there is.
	if behind := g.where(func(s *server) bool { return !s.caughtUp }); len(behind) > 0 && len(g) > 1 && len(g.where(answered)) > 0 {
		return move{action: wait, detail: "is waiting for " + behind[0].podName + " to catch up before it restarts a server"}
	}
	// The leader goes last, which saves elections.
	next := outdated[len(outdated)-1]
	if next == g.leader() {
		next = outdated[0]
	}
	return move{action: restart, servers: group{next}, detail: "is restarting " + next.podName}
}

// planNewRoutes replaces the servers that have the old routes. One at a time, the new servers could not reach the old ones, and
// would never catch up. So one goes first, only to show that the new content starts, and then the rest go together.
func planNewRoutes(g, old group) move {
	if failed := g.where(func(s *server) bool { return s.outdated && !s.oldRoutes && !s.leaving }); len(failed) > 0 {
		return move{action: restart, servers: failed, detail: "is restarting " + failed[0].podName}
	}
	started := slices.ContainsFunc(g, func(s *server) bool { return answered(s) && !s.outdated })
	switch {
	case started || len(g.where(answered)) == 0:
		return move{action: restart, servers: old, detail: "is restarting all servers, to change their routes"}
	case len(old) == len(g):
		return move{action: restart, servers: old[len(old)-1:], detail: "is starting one server with the new routes"}
	default:
		return move{action: wait, detail: "is waiting for a server to start with the new routes"}
	}
}

// planScaleDown frees the last server of its streams, its leadership and its vote.
func planScaleDown(g group, size int32) move {
	last, members := g[len(g)-1], g.members()
	blockers := g.widerThan(size)
	for _, s := range g {
		if (s.answer == nil || s.answer.Disabled) && (members == nil || slices.Contains(members, s.name)) {
			blockers = append(blockers, s.unasked())
		}
	}
	holds := len(group{last}.streams()) > 0 ||
		slices.ContainsFunc(g.streams(), func(s stream) bool { return slices.Contains(s.Group.names(), last.name) })
	behind := g.where(func(s *server) bool { return !s.caughtUp && slices.Contains(members, s.name) })
	switch {
	case len(blockers) > 0:
		return move{action: wait, blockers: blockers, detail: "cannot scale down because of " + installation.ListNames(blockers)}
	case members == nil:
		return move{action: wait, detail: "is waiting for a JetStream leader that knows all its peers before it scales down"}
	case holds:
		return move{action: evacuate, servers: group{last}, detail: "is moving streams off " + last.podName}
	case len(behind) > 0:
		return move{action: wait, detail: "is waiting for " + behind[0].podName + " to catch up before it scales down"}
	case last == g.leader():
		return move{action: stepDown, detail: "is removing " + last.podName}
	default:
		return move{action: removePeer, servers: group{last}, detail: "is removing " + last.podName}
	}
}
