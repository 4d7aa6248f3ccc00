//go:build !linux

package worker

import "os"

func executable() (string, error) { return os.Executable() }

// limitMemory does nothing. Only the local demo runs on another system than Linux.
func limitMemory(int64) error { return nil }
