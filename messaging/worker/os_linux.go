package worker

import (
	"fmt"
	"os"
	"syscall"
)

// reserved is how much address space Go's heap has, on average, reserved and not yet used.
const reserved = 32 << 20

// executable is the running program, even if its file has since been replaced.
func executable() (string, error) { return "/proc/self/exe", nil }

// limitMemory has the kernel refuse to grow the address space by more than limit. A process needs no privilege for that, and no
// allocation can outrun it. RLIMIT_DATA would not do: Go maps its heap over space that it has reserved, which that limit lets pass.
func limitMemory(limit int64) error {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return err
	}
	most := pages*uint64(os.Getpagesize()) + uint64(limit)*raceOverhead - reserved
	return syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: most, Max: most})
}
