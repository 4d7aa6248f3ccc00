package uplink

import (
	"context"
	"slices"
	"sync"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// task applies one desiredApp, in a goroutine of its own.
type task struct {
	desiredApp
	app    agentv1.AppReference
	runner *taskRunner
	ctx    context.Context
	cancel context.CancelFunc

	// written is closed once the local object's spec has been written. stopped is closed when the goroutine ends.
	written, stopped chan struct{}
	closeWritten     sync.Once

	waitsFor []agentv1.AppReference
	complete bool
	failure  error
	refusal  *refusalError
}

func newTask(runner *taskRunner, app agentv1.AppReference, desired desiredApp) *task {
	ctx, cancel := context.WithCancel(runner.ctx)
	return &task{
		desiredApp: desired, app: app, runner: runner, ctx: ctx, cancel: cancel, written: make(chan struct{}),
		stopped: make(chan struct{}),
	}
}

func (t *task) wanted() bool { return t.ctx.Err() == nil }

// markWritten unblocks the tasks that wait for this one. A removal calls it before the uninstall has finished.
func (t *task) markWritten() { t.closeWritten.Do(func() { close(t.written) }) }

// waitFor waits until the tasks of some Apps have written their local objects. An assignment waits
// only for assignments, and a removal only for removals.
func (t *task) waitFor(ctx context.Context, apps []agentv1.AppReference) error {
	for {
		prerequisite := t.nextPrerequisite(apps)
		if prerequisite == nil {
			return nil
		}
		select {
		case <-prerequisite.written:
		case <-prerequisite.ctx.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// nextPrerequisite returns a task that must write before this one, or nil. It skips a task that waits
// for this one, so that Apps in a cycle are still written, and their controllers can report the cycle.
func (t *task) nextPrerequisite(apps []agentv1.AppReference) *task {
	t.runner.mu.Lock()
	defer t.runner.mu.Unlock()
	t.waitsFor = apps
	for _, other := range t.prerequisites() {
		if !other.dependsOn(t, map[*task]bool{}) {
			return other
		}
	}
	return nil
}

func (t *task) prerequisites() []*task {
	var tasks []*task
	for _, app := range t.waitsFor {
		other := t.runner.tasks[app]
		if other != nil && other.wanted() && !closed(other.written) && (other.removal == nil) == (t.removal == nil) {
			tasks = append(tasks, other)
		}
	}
	return tasks
}

func (t *task) dependsOn(target *task, seen map[*task]bool) bool {
	if t == target || seen[t] {
		return t == target
	}
	seen[t] = true
	return slices.ContainsFunc(t.prerequisites(), func(next *task) bool { return next.dependsOn(target, seen) })
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
