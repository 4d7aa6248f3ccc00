package document

import (
	"errors"
	"regexp"
)

// MaxLFSPointer is the size in bytes that no Git LFS pointer exceeds.
const MaxLFSPointer = 1024

// ErrLFSPointer means that a file holds a Git LFS pointer in place of its content.
var ErrLFSPointer = errors.New("this is a Git LFS pointer, not the file itself; " +
	"commit the file without LFS, or run 'git lfs pull' before you upload or package it")

var lfsPointer = regexp.MustCompile(`^\x{FEFF}?\s*version https://(git-lfs|hawser)\.github\.com/spec/v1\s(?s:.*)oid sha256:[0-9a-f]{64}\s`)

// IsLFSPointer says whether a file's content is a Git LFS pointer.
func IsLFSPointer(data []byte) bool { return len(data) <= MaxLFSPointer && lfsPointer.Match(data) }
