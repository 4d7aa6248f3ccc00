package worker

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

// crashReportSize is enough of a worker's standard error to hold the first lines of a crash.
const crashReportSize = 4 << 10

// outOfMemory matches how Go's runtime reports memory that the kernel refused. In a few places it does not check, and faults.
// With the race detector, it takes each refusal for a collision.
var outOfMemory = regexp.MustCompile(`out of memory|cannot allocate memory|failed to allocate|stack overflow|pthread_create failed|` +
	`^SIGSEGV|signal during runtime|too many address space collisions`)

// process is one running worker.
type process struct {
	command *exec.Cmd
	conn    *Conn
	// stderr is never shown, since a crash can quote the job's input.
	stderr    firstBytes
	exited    chan struct{}
	idleTimer *time.Timer
}

// start runs this program again, as a worker.
func start(command string, memoryLimit int64) (*process, error) {
	program, err := executable()
	if err != nil {
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	p := &process{command: exec.Command(program, command, strconv.FormatInt(memoryLimit, 10)), exited: make(chan struct{})}
	p.command.Args[0], p.command.Stderr = os.Args[0], &p.stderr
	// In a build with cgo, each thread would otherwise take much of the address space that the limit allows.
	p.command.Env = append(os.Environ(), "GOMAXPROCS=2", "MALLOC_ARENA_MAX=1")
	input, err := p.command.StdinPipe()
	if err != nil {
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	output, err := p.command.StdoutPipe()
	if err == nil {
		err = p.command.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	p.conn = newConn(output, input)
	go func() {
		defer close(p.exited)
		_ = p.command.Wait() // stop reads the outcome
	}()
	return p, nil
}

func (p *process) kill() { _ = p.command.Process.Kill() }

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stop kills the worker if it still runs, and says why it exited.
func (p *process) stop() error {
	p.kill()
	<-p.exited
	if outOfMemory.Match(p.stderr.written.Bytes()) {
		return ErrOutOfMemory
	}
	return &CrashError{State: p.command.ProcessState.String()}
}

// CrashError means that a worker exited during a job, other than at a limit.
type CrashError struct {
	// State is its exit status or signal.
	State string
}

func (e *CrashError) Error() string { return "the worker stopped unexpectedly (" + e.State + ")" }

// firstBytes keeps the start of what is written to it.
type firstBytes struct{ written bytes.Buffer }

func (f *firstBytes) Write(data []byte) (int, error) {
	f.written.Write(data[:min(len(data), crashReportSize-f.written.Len())])
	return len(data), nil
}
