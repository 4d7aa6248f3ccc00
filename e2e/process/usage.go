package process

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// tick is the unit of the times in /proc, on every architecture that Go supports.
const tick = 10 * time.Millisecond

// Usage is what a process and its children have cost since it started.
type Usage struct {
	// Resident is the memory that they hold now, in bytes. A page that n processes share counts as 1/n for each.
	Resident int64
	// Anonymous is the part of Resident that is heap and stacks. The rest is pages of files, which the kernel can evict.
	Anonymous int64
	// Peak is the most memory that the process itself has held.
	Peak int64
	// CPU counts both user and system time, and includes that of children which have exited.
	CPU time.Duration
	// Children counts those that are running.
	Children int
}

// Usage reads the cost of the program's present run. It needs Linux.
func (d *Daemon) Usage() (Usage, error) {
	pid := strconv.FormatInt(d.pid.Load(), 10)
	if pid == "0" {
		return Usage{}, fmt.Errorf("%s is not running", filepath.Base(d.Path))
	}
	total, err := usageOf(pid)
	if err != nil {
		return Usage{}, err
	}
	children, err := childrenOf(pid)
	if err != nil {
		return Usage{}, err
	}
	for _, child := range children {
		usage, err := usageOf(child)
		if hasExited(err) {
			continue
		} else if err != nil {
			return Usage{}, err
		}
		total.Resident += usage.Resident
		total.Anonymous += usage.Anonymous
		total.CPU += usage.CPU
		total.Children++
	}
	return total, nil
}

// childrenOf asks each thread of a process, since /proc lists a child under the thread that started it.
func childrenOf(pid string) (children []string, err error) {
	lists, err := filepath.Glob(filepath.Join("/proc", pid, "task", "*", "children"))
	if err != nil || len(lists) == 0 {
		return nil, errors.Join(fmt.Errorf("/proc does not list the children of process %s", pid), err)
	}
	for _, list := range lists {
		pids, err := os.ReadFile(list)
		if err != nil && !hasExited(err) {
			return nil, err
		}
		for child := range bytes.FieldsSeq(pids) {
			children = append(children, string(child))
		}
	}
	return children, nil
}

func hasExited(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH)
}

// usageOf leaves out the children that are still running.
func usageOf(pid string) (Usage, error) {
	mappings, mappingsErr := readSizes(pid, "smaps_rollup")
	status, statusErr := readSizes(pid, "status")
	cpu, cpuErr := readCPU(pid)
	usage := Usage{Resident: mappings["Pss:"], Anonymous: mappings["Pss_Anon:"], Peak: status["VmHWM:"], CPU: cpu}
	return usage, errors.Join(mappingsErr, statusErr, cpuErr)
}

// readSizes returns, in bytes, the figures of a file that has lines such as "Pss: 12 kB".
func readSizes(pid, file string) (map[string]int64, error) {
	content, err := os.ReadFile(filepath.Join("/proc", pid, file))
	sizes := map[string]int64{}
	for line := range bytes.Lines(content) {
		var name string
		var kibibytes int64
		if _, err := fmt.Sscan(string(line), &name, &kibibytes); err == nil {
			sizes[name] = kibibytes << 10
		}
	}
	return sizes, err
}

func readCPU(pid string) (time.Duration, error) {
	stat, err := os.ReadFile(filepath.Join("/proc", pid, "stat"))
	if err != nil {
		return 0, err
	}
	// The times are the 12th to 15th fields after the program's name, which may itself hold spaces.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	var user, system, childrenUser, childrenSystem int64
	if _, err := fmt.Sscan(string(bytes.Join(fields[11:15], []byte(" "))), &user, &system, &childrenUser, &childrenSystem); err != nil {
		return 0, fmt.Errorf("reading the CPU time of process %s: %w", pid, err)
	}
	return time.Duration(user+system+childrenUser+childrenSystem) * tick, nil
}
