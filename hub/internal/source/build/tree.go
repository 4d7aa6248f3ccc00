package build

import (
	"bytes"
	"errors"
	"io/fs"
	"time"

	"pennant.dev/pennant/messaging/worker"
)

type readKind int

const (
	readInfo readKind = iota
	readFile
	readFolder
)

// readRequest is a worker's read from its parent's tree. A worker thus holds only the files that it uses, and needs no disk.
type readRequest struct {
	Kind readKind
	Name string
}

type readResponse struct {
	Info    fileInfo
	Data    []byte
	Entries []fileInfo
	Failure *readError
}

// answer runs in the parent.
func (r readRequest) answer(tree fs.FS) readResponse {
	response, err := r.read(tree)
	if err != nil {
		return readResponse{Failure: &readError{Message: err.Error(), NotExist: errors.Is(err, fs.ErrNotExist)}}
	}
	return response
}

func (r readRequest) read(tree fs.FS) (response readResponse, err error) {
	if r.Kind == readFolder {
		entries, err := fs.ReadDir(tree, r.Name)
		for _, entry := range entries {
			info, err := entry.Info()
			if err != nil {
				return response, err
			}
			response.Entries = append(response.Entries, describe(info))
		}
		return response, err
	}
	info, err := fs.Stat(tree, r.Name)
	if err != nil {
		return response, err
	}
	if response.Info = describe(info); r.Kind == readFile {
		response.Data, err = fs.ReadFile(tree, r.Name)
	}
	return response, err
}

// parentTree is the parent's tree, as a worker sees it.
type parentTree struct{ conn *worker.Conn }

func (t parentTree) ask(kind readKind, name string) (readResponse, error) {
	if err := worker.Send(t.conn, workerMessage{Read: &readRequest{Kind: kind, Name: name}}); err != nil {
		return readResponse{}, err
	}
	response, err := worker.Receive[readResponse](t.conn)
	if response.Failure != nil {
		err = response.Failure
	}
	return response, err
}

func (t parentTree) Stat(name string) (fs.FileInfo, error) {
	response, err := t.ask(readInfo, name)
	if err != nil {
		return nil, err
	}
	return response.Info, nil
}

func (t parentTree) Open(name string) (fs.File, error) {
	response, err := t.ask(readFile, name)
	if err != nil {
		return nil, err
	}
	return file{Reader: bytes.NewReader(response.Data), info: response.Info}, nil
}

func (t parentTree) ReadDir(name string) (entries []fs.DirEntry, err error) {
	response, err := t.ask(readFolder, name)
	for _, info := range response.Entries {
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	return entries, err
}

type readError struct {
	Message  string
	NotExist bool
}

func (e *readError) Error() string        { return e.Message }
func (e *readError) Is(target error) bool { return e.NotExist && target == fs.ErrNotExist }

type file struct {
	*bytes.Reader
	info fileInfo
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f file) Close() error               { return nil }

// fileInfo is an fs.FileInfo that gob can encode.
type fileInfo struct {
	FileName string
	FileMode fs.FileMode
	FileSize int64
}

func describe(info fs.FileInfo) fileInfo {
	return fileInfo{FileName: info.Name(), FileMode: info.Mode(), FileSize: info.Size()}
}

func (i fileInfo) Name() string       { return i.FileName }
func (i fileInfo) Size() int64        { return i.FileSize }
func (i fileInfo) Mode() fs.FileMode  { return i.FileMode }
func (i fileInfo) ModTime() time.Time { return time.Time{} }
func (i fileInfo) IsDir() bool        { return i.FileMode.IsDir() }
func (i fileInfo) Sys() any           { return nil }
