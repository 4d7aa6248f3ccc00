package upgrade

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/process"
)

// The last release.
const (
	releasedCommit  = "aa5c7f450c2447d7fd16900c802f44eaef60c68f"
	releasedVersion = "0.1.0"
)

// buildRelease returns a folder with the programs of the last release, built from the history of the repository at root.
func buildRelease(ctx context.Context, root string) (bin string, err error) {
	if _, err := process.Output(exec.CommandContext(ctx, "git", "-C", root, "cat-file", "-e", releasedCommit)); err != nil {
		return "", fmt.Errorf("the Git history of %s lacks release %s; in a shallow clone, run 'git fetch --unshallow': %w",
			root, releasedVersion, err)
	}
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	// Go's build cache knows a package by its folder, so the source is always in the same place.
	home := filepath.Join(cache, "release-"+releasedCommit)
	source, bin := filepath.Join(home, "source"), filepath.Join(home, "bin")
	if err := fillOnce(source, func(dir string) error { return exportRelease(ctx, root, dir) }); err != nil {
		return "", err
	}
	return bin, fillOnce(bin, func(dir string) error { return compile(ctx, source, dir) })
}

// cacheDir is the folder that .tools/get uses on Linux.
func cacheDir() (string, error) {
	if dir := os.Getenv("PENNANT_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "pennant"), err
}

// fillOnce creates a folder unless it exists. A run that is interrupted leaves no half-filled folder at that path.
func fillOnce(path string, fill func(dir string) error) error {
	if exists(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := fill(partial); err != nil {
		return err
	}
	// A run in another checkout may have finished first.
	if err := os.Rename(partial, path); err != nil && !exists(path) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func exportRelease(ctx context.Context, root, dir string) error {
	archive := filepath.Join(dir, "release.tar")
	defer os.Remove(archive)
	if _, err := process.Output(exec.CommandContext(ctx, "git", "-C", root, "archive", "--output", archive, releasedCommit)); err != nil {
		return err
	}
	_, err := process.Output(exec.CommandContext(ctx, "tar", "-xf", archive, "-C", dir))
	return err
}

// compile has the settings of `make build`, so that it reuses the libraries which that compiled.
func compile(ctx context.Context, source, bin string) error {
	build := exec.CommandContext(ctx, "go", "build", "-C", source, "-race=false", "-buildvcs=false", "-ldflags", "-s -w", "-o", bin,
		"./hub/cmd/pennant", "./hub/cmd/pennant-hub", "./agent/cmd/pennant-agent")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	_, err := process.Output(build)
	return err
}

var _ = Describe("Building the last release", func() {
	It("fails in a shallow clone, and says how to get the history", func(ctx context.Context) {
		root, err := checkout.Root()
		Expect(err).NotTo(HaveOccurred())
		clone := GinkgoT().TempDir()
		Expect(process.Output(exec.CommandContext(ctx, "git", "clone", "--depth=1", "--bare", "file://"+root, clone))).Error().To(Succeed())

		Expect(buildRelease(ctx, clone)).Error().To(MatchError(ContainSubstring("git fetch --unshallow")))
	})
})
