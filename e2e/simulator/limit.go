package simulator

import (
	"fmt"
	"syscall"
)

// spareFiles covers what a process has open besides its agents' sockets.
const spareFiles = 200

// Fits fails if this process, and so a hub that it starts, may not open a socket for each of that many agents.
func Fits(agents int) error {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return fmt.Errorf("reading the limit on open files: %w", err)
	}
	if needed := uint64(agents) + spareFiles; files.Cur < needed {
		return fmt.Errorf("%d clusters need %d open files, and the limit is %d; simulate fewer, or raise it with 'ulimit -n'",
			agents, needed, files.Cur)
	}
	return nil
}
