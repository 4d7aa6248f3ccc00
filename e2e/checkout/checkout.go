// Package checkout finds the repository that the demo or a test runs from, and the programs it builds and pins.
package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// installer is the script that pins third-party programs. It also marks the top of the repository.
const installer = ".tools/get"

// installing keeps clusters that start together from each building the same program.
var installing sync.Mutex

// Root returns the top of the repository: the one that holds this executable, else the working directory.
func Root() (string, error) {
	for _, locate := range []func() (string, error){os.Executable, os.Getwd} {
		dir, err := locate()
		if err != nil {
			return "", fmt.Errorf("looking for the repository: %w", err)
		}
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, installer)); err == nil {
				return dir, nil
			}
		}
	}
	return "", errors.New("this must run inside a checkout of Pennant")
}

// Bin returns the folder of the programs that `make build` produces.
func Bin() (string, error) {
	cli, err := Binary("pennant")
	return filepath.Dir(cli), err
}

// Binary returns the path of one of the programs that `make build` produces.
func Binary(name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("run 'make build' first: %w", err)
	}
	return path, nil
}

// Tool returns the path of a pinned third-party program, such as etcd or helm.
// The first call on a machine installs it, and says so on standard error.
func Tool(ctx context.Context, name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	installing.Lock()
	defer installing.Unlock()

	get := exec.CommandContext(ctx, filepath.Join(root, installer), name)
	get.Stderr = os.Stderr
	path, err := get.Output()
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", name, err)
	}
	return strings.TrimSpace(string(path)), nil
}
