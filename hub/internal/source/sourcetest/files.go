// Package sourcetest makes charts, and real servers on loopback to hold them, for Ginkgo suites.
package sourcetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// Files maps paths to content. Content of the form "-> target" is a symbolic link.
type Files map[string]string

// Chart returns a small chart.
func Chart(name, version string) Files {
	return Files{
		"Chart.yaml":            "apiVersion: v2\nname: " + name + "\nversion: " + version + "\n",
		"values.yaml":           "greeting: hello\n",
		"templates/config.yaml": ConfigMap("{{ .Release.Name }}"),
	}
}

// ConfigMap returns a manifest.
func ConfigMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

// With returns the files, and more.
func (f Files) With(more Files) Files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

// In returns the files, moved into a folder.
func (f Files) In(folder string) Files {
	moved := Files{}
	for name, content := range f {
		moved[folder+"/"+name] = content
	}
	return moved
}

// Archive packs the files as a chart archive.
func (f Files) Archive() []byte {
	ginkgo.GinkgoHelper()
	var archive bytes.Buffer
	compressed, err := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	must(err)
	entries := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		must(entries.WriteHeader(&tar.Header{Name: "packed/" + name, Mode: 0o600, Size: int64(len(f[name]))}))
		_, err := entries.Write([]byte(f[name]))
		must(err)
	}
	must(entries.Close())
	must(compressed.Close())
	return archive.Bytes()
}

// Folder writes the files into a new temporary folder.
func (f Files) Folder() string {
	ginkgo.GinkgoHelper()
	folder := ginkgo.GinkgoT().TempDir()
	f.writeTo(folder)
	return folder
}

func (f Files) writeTo(folder string) {
	ginkgo.GinkgoHelper()
	for name, content := range f {
		path := filepath.Join(folder, name)
		must(os.MkdirAll(filepath.Dir(path), 0o700))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(os.Symlink(target, path))
		} else {
			must(os.WriteFile(path, []byte(content), 0o600))
		}
	}
}

func must(err error) {
	ginkgo.GinkgoHelper()
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
}

// LFSPointer is what Git holds in place of a file that Git LFS stores.
var LFSPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("4d", 32) + "\nsize 12345\n"

// Ciphertext is a value as SOPS writes it.
const Ciphertext = "ENC[AES256_GCM,data:c2VjcmV0,iv:aXY+aXY/aXY=,tag:dGFndGFn,type:str]"

// EncryptedSecret is a Secret as SOPS writes it.
const EncryptedSecret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\nstringData:\n  password: " + Ciphertext +
	"\nsops:\n  version: 3.9.0\n"

// Misspelt is a Pod whose securityContext, on line 9, is misspelt.
const Misspelt = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n  containers:\n  - name: web\n    image: web\n" +
	"    securityContxt: {runAsNonRoot: true}\n"
