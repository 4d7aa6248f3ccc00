package sourcetest

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"pennant.dev/pennant/messaging/blob"
)

// Repository is a Helm repository under a path, with relative URLs in its index.
type Repository struct {
	*Server
	// Address is what an App names. It has no trailing slash.
	Address string

	mutex   sync.Mutex
	files   map[string][]byte
	entries map[string]map[string]string
}

// NewRepository starts an empty repository, with TLS if secure.
func NewRepository(secure bool) *Repository {
	r := &Repository{files: map[string][]byte{}, entries: map[string]map[string]string{}}
	r.writeIndex()
	r.Server = Serve(http.StripPrefix("/team/charts/", http.HandlerFunc(r.serve)), secure)
	r.Address = r.URL + "/team/charts"
	return r
}

func (r *Repository) serve(w http.ResponseWriter, request *http.Request) {
	r.mutex.Lock()
	data, found := r.files[request.URL.Path]
	r.mutex.Unlock()
	if !found {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("ETag", `"`+blob.Digest(data)+`"`)
	http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(data))
}

// Publish adds versions of a small chart, and returns the last one's archive.
func (r *Repository) Publish(name string, versions ...string) (archive []byte) {
	for _, version := range versions {
		archive = Chart(name, version).Archive()
		r.PublishArchive(name, version, archive)
	}
	return archive
}

// PublishArchive adds or replaces a version.
func (r *Repository) PublishArchive(name, version string, archive []byte) {
	path := "archives/" + name + "-" + version + ".tgz"
	r.Put(path, archive)
	r.List(name, version, path, blob.Digest(archive))
}

// List puts a version in the index, wherever its archive is.
func (r *Repository) List(name, version, url, digest string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.entries[name] == nil {
		r.entries[name] = map[string]string{}
	}
	r.entries[name][version] = fmt.Sprintf("  - digest: %q\n    name: %s\n    urls:\n    - %s\n    version: %s\n",
		strings.TrimPrefix(digest, "sha256:"), name, url, version)
	r.writeIndex()
}

// Withdraw takes a version out of the index.
func (r *Repository) Withdraw(name, version string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.entries[name], version)
	r.writeIndex()
}

// Put serves a file, which may be index.yaml.
func (r *Repository) Put(path string, data []byte) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.files[path] = data
}

func (r *Repository) writeIndex() {
	index := []byte("apiVersion: v1\nentries:\n")
	for _, name := range slices.Sorted(maps.Keys(r.entries)) {
		index = fmt.Appendf(index, "  %s:\n%s", name, strings.Join(slices.Sorted(maps.Values(r.entries[name])), ""))
	}
	r.files["index.yaml"] = index
}
