package release_test

import (
	"archive/tar"
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/chart/loader"

	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/release"
)

func TestRelease(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Release")
}

var _ = Describe("A release", Ordered, func() {
	var r release.Release
	packed := func(file string) string { return filepath.Join(r.Out, file) }

	BeforeAll(func() {
		root, err := checkout.Root()
		Expect(err).NotTo(HaveOccurred())
		r = release.Release{
			Version: "1.2.3", Registry: "registry.example.com/pennant", Platforms: []string{"linux/arm64", "windows/amd64"},
			Root: root, Built: GinkgoT().TempDir(), Out: filepath.Join(GinkgoT().TempDir(), "dist"),
		}
		// Each program is a script that prints its own name.
		for _, program := range []string{
			"linux_arm64/pennant", "linux_arm64/pennant-hub", "linux_arm64/pennant-agent", "windows_amd64/pennant.exe",
		} {
			Expect(os.MkdirAll(filepath.Join(r.Built, filepath.Dir(program)), 0o700)).To(Succeed())
			Expect(os.WriteFile(filepath.Join(r.Built, program), []byte("#!/bin/sh\necho "+program), 0o600)).To(Succeed())
		}
		Expect(r.Pack()).To(Succeed())
	})

	It("has the checksum of every other file", func() {
		var want []string
		for _, file := range []string{
			"pennant_1.2.3_linux_arm64.tar.gz", "pennant_1.2.3_windows_amd64.zip", "pennant-hub-1.2.3.tgz", "pennant-agent-1.2.3.tgz",
			"pennant-hub_1.2.3_linux_arm64.image.tar", "pennant-agent_1.2.3_linux_arm64.image.tar",
		} {
			content, err := os.ReadFile(packed(file))
			Expect(err).NotTo(HaveOccurred())
			want = append(want, fmt.Sprintf("%x  %s", sha256.Sum256(content), file))
		}
		list, err := os.ReadFile(packed("checksums.txt"))
		Expect(strings.Split(strings.TrimSpace(string(list)), "\n"), err).To(ConsistOf(want))
		Expect(os.ReadDir(r.Out)).To(HaveLen(len(want) + 1))
	})

	It("has a CLI that runs once it is unpacked", func() {
		dir := GinkgoT().TempDir()
		Expect(exec.Command("tar", "-xzf", packed("pennant_1.2.3_linux_arm64.tar.gz"), "-C", dir).Run()).To(Succeed())
		Expect(exec.Command(filepath.Join(dir, "pennant")).Output()).To(BeEquivalentTo("linux_arm64/pennant\n"))
		Expect(filepath.Join(dir, "LICENSE")).To(BeARegularFile())

		archive, err := zip.OpenReader(packed("pennant_1.2.3_windows_amd64.zip"))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(archive.Close)
		Expect(fs.ReadFile(archive, "pennant.exe")).To(HaveSuffix("windows_amd64/pennant.exe"))
	})

	It("has images that run as the Dockerfile's do", func() {
		image, err := tarball.ImageFromPath(packed("pennant-agent_1.2.3_linux_arm64.image.tar"),
			new(name.MustParseReference("registry.example.com/pennant/pennant-agent:1.2.3").(name.Tag)))
		Expect(err).NotTo(HaveOccurred())
		file, err := image.ConfigFile()
		Expect(file, err).To(HaveField("Architecture", "arm64"))
		Expect(os.ReadFile(filepath.Join(r.Root, "Dockerfile"))).
			To(ContainSubstring("USER %s\nENTRYPOINT %q", file.Config.User, file.Config.Entrypoint))

		files := tar.NewReader(mutate.Extract(image))
		Expect(files.Next()).To(And(HaveField("Name", "pennant-agent"), HaveField("Mode", int64(0o755))))
		Expect(io.ReadAll(files)).To(HaveSuffix("linux_arm64/pennant-agent"))
	})

	It("has charts that run its own images", func() {
		Expect(loader.Load(packed("pennant-hub-1.2.3.tgz"))).To(HaveField("Metadata.AppVersion", "1.2.3"))
	})

	It("refuses a folder that may hold an earlier one", func() {
		Expect(r.Pack()).To(MatchError(fs.ErrExist))
	})
})
