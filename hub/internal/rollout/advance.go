// Package rollout decides which revision an App's clusters are given, and what
// to do about each of them. It is pure: values and the time in, values out.
//
// Advance picks an App's target, Next moves its stages on, and Guard says whether
// it may leave clusters. Decide then acts on all that for one cluster.
package rollout

import (
	"slices"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

const (
	// maxLead is the furthest ahead that a reported serial is believed. Without it,
	// one agent could push an App's serial to where it overflows.
	maxLead = 1 << 20
	// maxRemembered bounds the lists of earlier Apps and of rejected revisions.
	maxRemembered = 16
)

// Frozen returns the revision that holds an App's current spec, or 0.
func Frozen(app *fleetv1.App) int64 {
	if latest := app.Status.Latest; latest != nil && latest.Generation == app.Generation {
		return latest.Revision
	}
	return 0
}

// Resolving says whether the App's current spec has yet to be frozen, or to fail to be. Meanwhile the
// rollout can fail, pause or be undone, but its target is about to be replaced and goes to no more clusters.
func Resolving(app *fleetv1.App) bool {
	return app.Status.Latest == nil || app.Status.Latest.Generation != app.Generation
}

// Advance takes a new revision, or a request to resume or undo, into an App's
// rollout. digests are those of its revisions, by number. The result is nil until
// there is one.
func Advance(app *fleetv1.App, digests map[int64]string, partsOf PartsOf, members []Member) *fleetv1.RolloutStatus {
	newest, current := Frozen(app), app.Status.Rollout
	resume, undo := app.Annotations[fleetv1.AnnotationResume], app.Annotations[fleetv1.AnnotationUndo]
	if current == nil {
		if newest == 0 {
			return nil
		}
		// Requests that came with the object, as from a backup, were not meant for this rollout.
		first := course{&fleetv1.RolloutStatus{
			Target: newest, Serial: 1, Generation: app.Generation, Phase: fleetv1.PhaseProgressing, Resumed: resume, Undone: undo,
		}}
		first.notePlacement(app)
		return first.RolloutStatus
	}

	next := course{current.DeepCopy()}
	resumed, undone := resume != "" && resume != current.Resumed, undo != "" && undo != current.Undone
	edited := newest != 0 && app.Generation != current.Generation
	next.Resumed, next.Undone = resume, undo
	next.recordRejections(partsOf)
	// A request to try a rejected change again is for the spec as it is now, so it waits for that revision.
	if resumed && !undone && Resolving(app) && next.stoppedByRejection() {
		resumed, next.Resumed = false, current.Resumed
	}
	if edited {
		next.Generation = app.Generation
	}

	if to := fleetv1.RequestedNumber(undo); undone && digests[to] != "" {
		next.undo(to, newest)
	} else {
		if resumed {
			next.resume(newest, partsOf)
		}
		next.follow(newest, digests, partsOf)
		// An agent stops running a failing hook until the serial changes.
		if resumed && next.Serial == current.Serial && slices.ContainsFunc(members, next.hookFailed) {
			next.renewSerial()
		}
	}
	next.recordRejections(partsOf)
	next.describeWithheld(app, newest, partsOf)
	next.catchUp(app, current.Serial, digests[next.Target], members, edited || resumed || undone)
	if resumed && next.Overtook > current.Overtook {
		next.Forced = next.Overtook
	}
	next.notePlacement(app)
	next.describeRollback(app, members)
	return next.RolloutStatus
}

// course is a rollout that is being changed.
type course struct{ *fleetv1.RolloutStatus }

// aim gives the rollout a target under the next serial, and starts it afresh.
func (c course) aim(revision int64, phase fleetv1.RolloutPhase, cause string) {
	c.Target, c.Serial, c.Phase, c.Cause, c.Message = revision, c.Serial+1, phase, cause, ""
	c.SoakStart, c.Blockers, c.Excused, c.Waived = nil, nil, nil, false
	c.TimedOut = nil
	if phase != fleetv1.PhaseRolledBack { // which keeps the stages as they were when it failed
		c.Stage, c.Stages = "", nil
	}
}

// follow makes the App's newest revision the target, unless that would bring back a rejected change.
func (c course) follow(newest int64, digests map[int64]string, partsOf PartsOf) {
	switch {
	case newest == 0:
	case c.refuses(newest, partsOf):
		c.refuse(newest, digests, partsOf)
	case newest == c.Stable:
		if newest != c.Target {
			c.aim(newest, fleetv1.PhaseComplete, "")
		}
		c.settle()
	case newest != c.Target:
		c.aim(newest, fleetv1.PhaseProgressing, "")
	}
}

func (c course) stoppedByRejection() bool {
	return c.Phase == fleetv1.PhaseRolledBack || c.Phase == fleetv1.PhaseHalted || c.Phase == fleetv1.PhaseComplete && c.Withheld != nil
}

func (c course) resume(newest int64, partsOf PartsOf) {
	if c.Phase == fleetv1.PhaseBlocked {
		c.Excused = append(c.Excused, c.Blockers...)
		c.Waived = !slices.ContainsFunc(c.Stages, func(stage fleetv1.StageStatus) bool {
			return stage.Name == c.Stage && stage.Queued+stage.Changing+stage.Waiting > 0
		})
	} else if c.refuses(newest, partsOf) {
		c.accept(newest, partsOf)
		c.aim(newest, fleetv1.PhaseProgressing, "")
	}
}

// hookFailed says whether a hook has failed on a cluster that follows the rollout's serial.
func (c course) hookFailed(member Member) bool {
	entry := member.Entry
	return member.Selected() && entry.Reason == agentv1.ReasonHookFailed && (entry.Revision == c.Target || entry.Pinned)
}

// renewSerial sends the same target under the next serial. A staged rollout stays at its stage, which starts again.
func (c course) renewSerial() {
	c.Serial, c.SoakStart, c.TimedOut = c.Serial+1, nil, nil
}

func (c course) undo(to, newest int64) {
	if c.Withheld != nil && c.Withheld.Revision == newest && to != newest {
		newest = 0 // it was never rolled out, so what else it changes has not been rejected
	}
	if to == c.Target && to != newest && c.Phase == fleetv1.PhaseRolledBack {
		c.Rejected = without(remember(c.Rejected, newest), 0)
		c.renewSerial()
		return
	}
	c.Rejected = without(remember(c.Rejected, c.Target, newest), to, 0)
	if c.Previous == to {
		c.Previous = 0
	}
	c.Stable = to
	c.aim(to, fleetv1.PhaseRolledBack, "The rollout was undone")
	if to == newest {
		c.settle()
	}
}

// abandon rejects a revision, and rolls back if the policy says so and there is somewhere to go.
func (c course) abandon(revision int64, policy fleetv1.FailurePolicy, cause string) {
	c.Rejected = remember(c.Rejected, revision)
	if policy != fleetv1.FailureHalt && c.Stable != 0 {
		c.rollBack(cause)
		return
	}
	if revision != c.Target {
		c.aim(revision, fleetv1.PhaseHalted, "")
	}
	c.Phase, c.SoakStart, c.Blockers = fleetv1.PhaseHalted, nil, nil
	c.Message = cause + ". It goes to no more clusters; edit the App, or resume the rollout to try it again"
}

func (c course) rollBack(cause string) {
	c.aim(c.Stable, fleetv1.PhaseRolledBack, cause)
	c.StableSerial = c.Serial
}

// settle makes the target stable.
func (c course) settle() {
	if c.Stable != c.Target {
		c.Previous, c.Stable = c.Stable, c.Target
	}
	c.StableSerial, c.Phase, c.Message = c.Serial, fleetv1.PhaseComplete, ""
	c.SoakStart, c.Blockers, c.Excused, c.Waived = nil, nil, nil, false
}

// catchUp deals with clusters that are ahead of the serial that the rollout had.
// Only a person's request overtakes them. A restored hub that merely finds a newer
// chart in a range must not take that as leave to downgrade all else.
func (c course) catchUp(app *fleetv1.App, had int64, targetDigest string, members []Member, asked bool) {
	_, generation := app.Lineage()
	for _, member := range members {
		held := member.Entry.Stamp
		switch {
		case held.Digest == "" && member.Entry.Reason != fleetv1.ReasonAhead:
		case held.Digest != "" && !app.Is(held.AppUID):
			if asked {
				c.Replaces = remember(c.Replaces, held.AppUID)
			}
		case !Believable(held.Serial, had):
		case held.RevisionDigest == targetDigest && held.Serial > had && !held.Pinned && !asked:
			c.Serial = max(c.Serial, held.Serial)
		case asked && (held.Serial > had || held.ClaimedAt > generation || member.Entry.Reason == fleetv1.ReasonAhead):
			c.Serial = max(c.Serial, held.Serial+1, had+1)
			c.Overtook = c.Serial
		}
	}
	if c.Target == c.Stable {
		c.StableSerial = c.Serial
	}
}

// Believable says whether a serial that an agent reports may be built upon.
func Believable(reported, own int64) bool { return reported <= own+maxLead }

func remember[Item comparable](known []Item, items ...Item) []Item {
	for _, item := range items {
		if !slices.Contains(known, item) {
			known = append(slices.Clip(known), item)
		}
	}
	return known[max(0, len(known)-maxRemembered):]
}

func without[Item comparable](known []Item, items ...Item) []Item {
	return slices.DeleteFunc(slices.Clone(known), func(item Item) bool { return slices.Contains(items, item) })
}
