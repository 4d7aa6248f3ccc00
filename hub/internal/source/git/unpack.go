package git

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"

	"pennant.dev/pennant/hub/internal/source/fault"
)

const (
	maxUnpacked = 100 << 20
	maxObjects  = 100_000
)

var errUnpackedTooLarge = fault.TooLarge("the Git download unpacks to more than the limit of %d MiB or %d objects; "+
	"use a smaller repository, or publish the chart to a registry",
	maxUnpacked>>20, maxObjects)

// Unpack returns the files of a commit in a pack.
func Unpack(pack []byte, commit string) (fs.FS, error) {
	objects := memory.NewStorage()
	err := measure(pack)
	if err == nil {
		err = packfile.UpdateObjectStorage(objects, bytes.NewReader(pack))
	}
	if fault.Reason(err) != "" {
		return nil, err
	} else if err != nil {
		return nil, fault.FetchFailed("the Git server sent a damaged pack; check the repository with 'git fsck'")
	}
	found, err := object.GetCommit(objects, plumbing.NewHash(commit))
	if err != nil {
		return nil, fault.NotFound("the repository has no commit %s; check that it was pushed", commit)
	}
	return &tree{objects: objects, root: found.TreeHash, folders: map[plumbing.Hash]*object.Tree{}}, nil
}

// measure adds up what a pack would unpack to, holding none of it.
func measure(pack []byte) error {
	scanner := packfile.NewScanner(bytes.NewReader(pack))
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	if count > maxObjects {
		return errUnpackedTooLarge
	}
	left := uint64(maxUnpacked)
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return err
		}
		size := uint64(header.Length)
		if size > left {
			return errUnpackedTooLarge
		}
		var start deltaStart
		if _, _, err := scanner.NextObject(&start); err != nil {
			return err
		}
		if header.Type.IsDelta() {
			result, err := start.resultSize()
			if err != nil {
				return err
			}
			size = max(size, result)
		}
		if size > left {
			return errUnpackedTooLarge
		}
		left -= size
	}
	return nil
}

// deltaStart keeps the two numbers that open a delta: the sizes of its base and of its result.
type deltaStart []byte

func (d *deltaStart) Write(data []byte) (int, error) {
	*d = append(*d, data[:min(len(data), 2*binary.MaxVarintLen64-len(*d))]...)
	return len(data), nil
}

func (d *deltaStart) resultSize() (uint64, error) {
	numbers := bytes.NewReader(*d)
	_, baseErr := binary.ReadUvarint(numbers)
	size, err := binary.ReadUvarint(numbers)
	return size, errors.Join(baseErr, err)
}
