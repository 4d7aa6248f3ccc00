package git

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

const (
	maxLinks      = 40
	maxLinkLength = 4096
)

var (
	errLeavesRepository = errors.New("a link leads out of the repository, or round in a circle; commit the file itself")
	errSubmodule        = errors.New("submodules are not fetched; commit the files themselves")
)

// tree is the files of a commit. Nothing is written to a disk, so a link can
// only ever lead to another of them.
type tree struct {
	objects storer.EncodedObjectStorer
	root    plumbing.Hash

	mutex   sync.Mutex
	folders map[plumbing.Hash]*object.Tree
}

func (t *tree) Open(name string) (fs.File, error) {
	entry, err := t.find(name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	content, err := t.content(entry)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return file{ReadCloser: content, info: t.describe(path.Base(name), entry)}, nil
}

func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) {
	var folder *object.Tree
	entry, err := t.find(name)
	if err == nil {
		folder, err = t.folder(entry)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	entries := make([]fs.DirEntry, len(folder.Entries))
	for i, child := range folder.Entries {
		entries[i] = fs.FileInfoToDirEntry(t.describe(child.Name, child))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

// find walks a path as an operating system would, following links.
func (t *tree) find(name string) (object.TreeEntry, error) {
	trail := []object.TreeEntry{{Mode: filemode.Dir, Hash: t.root}}
	for steps, links := strings.Split(name, "/"), 0; len(steps) > 0; {
		step := steps[0]
		switch steps = steps[1:]; {
		case step == "" || step == ".":
			continue
		case step == ".." && len(trail) == 1:
			return object.TreeEntry{}, errLeavesRepository
		case step == "..":
			trail = trail[:len(trail)-1]
			continue
		}
		entry, err := t.child(trail[len(trail)-1], step)
		if err != nil {
			return entry, err
		}
		if entry.Mode != filemode.Symlink {
			trail = append(trail, entry)
			continue
		}
		target, err := t.target(entry)
		if links++; err != nil || links > maxLinks || path.IsAbs(target) {
			return entry, errLeavesRepository
		}
		steps = append(strings.Split(target, "/"), steps...)
	}
	return trail[len(trail)-1], nil
}

func (t *tree) child(parent object.TreeEntry, name string) (object.TreeEntry, error) {
	folder, err := t.folder(parent)
	if err != nil {
		return object.TreeEntry{}, err
	}
	at := slices.IndexFunc(folder.Entries, func(entry object.TreeEntry) bool { return entry.Name == name })
	switch {
	case at < 0:
		return object.TreeEntry{}, fs.ErrNotExist
	case folder.Entries[at].Mode == filemode.Submodule:
		return object.TreeEntry{}, errSubmodule
	}
	return folder.Entries[at], nil
}

func (t *tree) folder(entry object.TreeEntry) (*object.Tree, error) {
	if entry.Mode != filemode.Dir {
		return nil, fs.ErrNotExist
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if folder := t.folders[entry.Hash]; folder != nil {
		return folder, nil
	}
	folder, err := object.GetTree(t.objects, entry.Hash)
	t.folders[entry.Hash] = folder
	return folder, err
}

func (t *tree) content(entry object.TreeEntry) (io.ReadCloser, error) {
	stored, err := t.objects.EncodedObject(plumbing.AnyObject, entry.Hash)
	if err != nil {
		return nil, err
	}
	return stored.Reader()
}

func (t *tree) target(link object.TreeEntry) (string, error) {
	content, err := t.content(link)
	if err != nil {
		return "", err
	}
	defer content.Close()
	target, err := io.ReadAll(io.LimitReader(content, maxLinkLength))
	return string(target), err
}

func (t *tree) describe(name string, entry object.TreeEntry) fileInfo {
	mode, err := entry.Mode.ToOSFileMode()
	if err != nil {
		mode = fs.ModeIrregular
	}
	size, _ := t.objects.EncodedObjectSize(entry.Hash) // a missing object fails when it is opened
	return fileInfo{name: name, mode: mode, size: size}
}

type file struct {
	io.ReadCloser
	info fileInfo
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }

type fileInfo struct {
	name string
	mode fs.FileMode
	size int64
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.size }
func (i fileInfo) Mode() fs.FileMode  { return i.mode }
func (i fileInfo) ModTime() time.Time { return time.Time{} }
func (i fileInfo) IsDir() bool        { return i.mode.IsDir() }
func (i fileInfo) Sys() any           { return nil }
