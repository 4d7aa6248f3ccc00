// Package process runs the programs that make up a test fleet.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const restartDelay = time.Second

// Daemon is a long-running program. Like a container, it is restarted whenever it exits by itself.
type Daemon struct {
	Path string
	Args []string
	// Env is added to this process's own environment.
	Env []string
	// Log is the file that collects the output of every run.
	Log string

	exits atomic.Int64
	pid   atomic.Int64 // 0 between runs

	mu   sync.Mutex
	kill func() // nil unless running
}

// Start runs the program, unless it is running already.
func (d *Daemon) Start() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.kill != nil {
		return nil
	}
	log, err := os.OpenFile(d.Log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return fmt.Errorf("starting %s: %w", filepath.Base(d.Path), err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var supervisor sync.WaitGroup
	supervisor.Go(func() {
		defer log.Close()
		d.supervise(ctx, log)
	})
	d.kill = func() {
		cancel()
		supervisor.Wait()
	}
	return nil
}

func (d *Daemon) supervise(ctx context.Context, log *os.File) {
	// The kernel ties a child's life to the thread that started it, not to the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	for ctx.Err() == nil {
		cmd := exec.CommandContext(ctx, d.Path, d.Args...)
		cmd.Env = append(os.Environ(), d.Env...)
		cmd.Stdout, cmd.Stderr = log, log
		cmd.SysProcAttr = dieWithParent()
		err := cmd.Start()
		if err == nil {
			d.pid.Store(int64(cmd.Process.Pid))
			err = cmd.Wait()
			d.pid.Store(0)
		}
		if ctx.Err() != nil {
			return
		}
		fmt.Fprintf(log, "%s exited (%v)\n", filepath.Base(d.Path), err)
		d.exits.Add(1)
		select {
		case <-ctx.Done():
		case <-time.After(restartDelay):
		}
	}
}

// Kill ends the program without warning, as a power cut would, and waits until it has gone.
func (d *Daemon) Kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.kill != nil {
		d.kill()
		d.kill = nil
	}
}

// Crashes counts the times the program has exited without being killed.
func (d *Daemon) Crashes() int {
	return int(d.exits.Load())
}

// StartAndAwait starts the program and waits until ready succeeds. If the program exits first,
// the error quotes the end of its log.
func (d *Daemon) StartAndAwait(ctx context.Context, ready func(context.Context) error) error {
	before := d.Crashes()
	if err := d.Start(); err != nil {
		return err
	}
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	err := Await(ctx, filepath.Base(d.Path), func(ctx context.Context) error {
		if d.Crashes() > before {
			abandon(errors.New("it exited"))
		}
		return ready(ctx)
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, d.LogTail())
	}
	return nil
}

// LogTail quotes the end of the log.
func (d *Daemon) LogTail() string {
	const shown = 10
	content, err := os.ReadFile(d.Log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	return d.Log + " ends with:\n" + strings.Join(lines[max(0, len(lines)-shown):], "\n")
}
