package access

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nkeys"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// A request's key is a file named by its public half. The file's time says until when it may be needed.
const (
	// unknownEnd stands in for the end of a request that nobody saw granted.
	unknownEnd = 30 * 24 * time.Hour
	// keyGrace allows for this machine's clock.
	keyGrace = 24 * time.Hour
)

func keyFolder() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a folder for the request's key: %w", err)
	}
	return filepath.Join(cache, "pennant", "access"), nil
}

func keyPath(public string) (string, error) {
	if !nkeys.IsValidPublicUserKey(public) {
		return "", fs.ErrNotExist
	}
	folder, err := keyFolder()
	return filepath.Join(folder, public), err
}

// makeKey stores a new key and returns its public half. It throws away those whose time is up.
func makeKey() (string, error) {
	folder, err := keyFolder()
	if err != nil {
		return "", err
	}
	old, _ := os.ReadDir(folder) // it may not exist yet
	for _, entry := range old {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keyGrace {
			forgetKey(entry.Name())
		}
	}

	key, err := nkeys.CreateUser()
	if err != nil {
		return "", fmt.Errorf("making a key: %w", err)
	}
	public, publicErr := key.PublicKey()
	seed, seedErr := key.Seed()
	if err = errors.Join(publicErr, seedErr, os.MkdirAll(folder, 0o700)); err == nil {
		err = os.WriteFile(filepath.Join(folder, public), seed, 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("storing the request's key: %w", err)
	}
	keepKey(public, time.Now().Add(unknownEnd))
	return public, nil
}

// keepKey and forgetKey ignore errors. They only manage files: the hub decides whether a key is valid.
func keepKey(public string, until time.Time) {
	if path, err := keyPath(public); err == nil {
		_ = os.Chtimes(path, until, until)
	}
}

func forgetKey(public string) {
	if path, err := keyPath(public); err == nil {
		_ = os.Remove(path)
	}
}

func loadKey(request *fleetv1.AccessRequest) (nkeys.KeyPair, error) {
	path, err := keyPath(request.Spec.Key)
	var seed []byte
	if err == nil {
		seed, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("this machine does not have the key of request %s; run this where you made it, or make a new request", request.Name)
	} else if err != nil {
		return nil, fmt.Errorf("reading the request's key: %w", err)
	}
	key, err := nkeys.FromSeed(seed)
	if err != nil {
		return nil, fmt.Errorf("the key in %s is damaged; make a new request", path)
	}
	return key, nil
}
