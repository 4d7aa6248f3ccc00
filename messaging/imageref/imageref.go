// Package imageref reads references to container images, for both ends of their delivery by the hub.
package imageref

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/redact"
)

// StoreAddress is where a node's container runtime finds the image store.
const StoreAddress = "127.0.0.1:5477"

const dockerHub = "docker.io"

var (
	// ErrInvalid does not quote the text, which a chart may have filled with a secret.
	ErrInvalid = errors.New("it is not a reference to an image, such as registry.example.com/shop/till:2")

	// pathPattern is what the OCI distribution specification allows.
	pathPattern = regexp.MustCompile(`^[a-z0-9]+((\.|_|__|-+|/)[a-z0-9]+)*$`)
	tagPattern  = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	notInPath   = regexp.MustCompile(`[^a-z0-9.-]+`)
)

// Reference is a reference with the defaults that a container runtime gives it.
type Reference struct {
	// Registry is a host with an optional port. Docker Hub is docker.io.
	Registry string
	// Path is the repository's path in the registry, such as library/nginx.
	Path string
	// Tag is empty only if Digest is set. A digest decides which image is meant.
	Tag, Digest string
}

// Parse reads a reference such as nginx, nginx:1.29 or registry.example.com/shop/till:2@sha256:….
func Parse(text string) (Reference, error) {
	tagged, digest, pinned := strings.Cut(text, "@")
	options := []name.Option{name.WithDefaultTag("")}
	if !pinned {
		options = nil
	} else if _, err := name.NewDigest(text); err != nil {
		return Reference{}, ErrInvalid
	}
	tag, err := name.NewTag(tagged, options...)
	if err != nil || len(text) > 512 || !pathPattern.MatchString(tag.RepositoryStr()) ||
		tag.TagStr() != "" && !tagPattern.MatchString(tag.TagStr()) {
		return Reference{}, ErrInvalid
	}
	return Reference{Registry: normalRegistry(tag.RegistryStr()), Path: tag.RepositoryStr(), Tag: tag.TagStr(), Digest: digest}, nil
}

// Shown returns an image's name for a message. It hides text that is no reference, since that may be a misplaced secret.
func Shown(text string) string {
	if _, err := Parse(text); err != nil {
		return redact.Hidden
	}
	return text
}

func normalRegistry(host string) string {
	if host == name.DefaultRegistry {
		return dockerHub
	}
	return strings.ToLower(host)
}

// Repository returns the registry and the path, as in docker.io/library/nginx.
func (r Reference) Repository() string { return r.Registry + "/" + r.Path }

// String returns the whole reference. All the spellings of one reference give the same text.
func (r Reference) String() string {
	text := r.Repository()
	if r.Tag != "" {
		text += ":" + r.Tag
	}
	if r.Digest != "" {
		text += "@" + r.Digest
	}
	return text
}

// AllowedBy says whether an App's images.allow covers the repository. An entry covers only whole parts of a path.
func (r Reference) AllowedBy(allow []string) bool {
	return slices.ContainsFunc(allow, func(entry string) bool {
		registry, path, _ := strings.Cut(strings.TrimSuffix(entry, "/"), "/")
		return normalRegistry(registry) == r.Registry && (path == "" || strings.HasPrefix(r.Path+"/", path+"/"))
	})
}

// InStore returns the reference by which a pod gets an image from the site's image store. The store goes by the digest alone,
// and the rest is kept for people to read.
func InStore(image agentv1.Image) (string, error) {
	r, err := Parse(image.Name)
	if err != nil {
		return "", err
	}
	r.Path = strings.Trim(notInPath.ReplaceAllString(r.Registry, "_"), "_") + "/" + r.Path
	r.Registry, r.Digest = StoreAddress, image.Digest
	return r.String(), nil
}
