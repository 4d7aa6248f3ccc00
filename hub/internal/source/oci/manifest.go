package oci

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"k8s.io/utils/lru"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"

	"pennant.dev/pennant/hub/internal/source/fault"
)

const (
	chartConfig = "application/vnd.cncf.helm.config.v1+json"
	chartLayer  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	// oldChartLayer is what Helm pushed before 3.7.
	oldChartLayer = "application/tar+gzip"

	maxManifestSize = 1 << 20
	// maxManifests is how many manifests are read in search of the chart in an index.
	maxManifests = 32
	// rememberedLayers is more than a hub has Apps.
	rememberedLayers = 10_000
)

// Layers remembers the chart layer of each manifest that has been read, by the manifest's digest.
// Registries such as Docker Hub ration GET requests for manifests, and not HEAD requests. The zero value is ready to use.
type Layers struct {
	once  sync.Once
	cache *lru.Cache
}

func (l *Layers) byManifest() *lru.Cache {
	l.once.Do(func() { l.cache = lru.New(rememberedLayers) })
	return l.cache
}

// manifest has the fields of both an image manifest and an index.
type manifest struct {
	Layers    []ocispec.Descriptor `json:"layers"`
	Manifests []ocispec.Descriptor `json:"manifests"`
}

// layer returns the chart layer under a tag or a digest.
func (r *Repository) layer(ctx context.Context, reference string) (ocispec.Descriptor, error) {
	head, err := r.registry.Resolve(ctx, strings.ReplaceAll(reference, "+", "_"))
	if errors.As(err, new(*url.Error)) {
		return ocispec.Descriptor{}, r.explain(err)
	}
	// If the registry refused the HEAD request, nothing is found here, and the GET request decides.
	remembered, _ := r.layers.byManifest().Get(r.shown + "@" + head.Digest.String())
	layer, known := remembered.(ocispec.Descriptor)
	if !known {
		top, digest, err := r.manifest(ctx, reference)
		if err == nil {
			layer, err = r.search(ctx, top)
		}
		if err != nil {
			return ocispec.Descriptor{}, err
		}
		r.layers.byManifest().Add(r.shown+"@"+digest, layer)
	}
	if layer.Digest == "" {
		return layer, fault.Invalid("%s in %s is not a Helm chart; push one with 'helm push'", reference, r.shown)
	}
	return layer, nil
}

// search returns the first chart layer in a manifest, or in the manifests that an index lists. It is empty if there is none.
func (r *Repository) search(ctx context.Context, current manifest) (_ ocispec.Descriptor, err error) {
	var unread []ocispec.Descriptor
	for read := 1; ; read++ {
		for _, layer := range current.Layers {
			if (layer.MediaType == chartLayer || layer.MediaType == oldChartLayer) && layer.Digest.Validate() == nil {
				return ocispec.Descriptor{MediaType: layer.MediaType, Digest: layer.Digest, Size: layer.Size}, nil
			}
		}
		unread = append(unread, current.Manifests...)
		if len(unread) == 0 || read == maxManifests {
			return ocispec.Descriptor{}, nil
		}
		slices.SortStableFunc(unread, func(a, b ocispec.Descriptor) int { return searchOrder(a) - searchOrder(b) })
		if current, _, err = r.manifest(ctx, unread[0].Digest.String()); err != nil {
			return ocispec.Descriptor{}, err
		}
		unread = unread[1:min(len(unread), maxManifests)]
	}
}

// searchOrder puts first the entries of an index that say they are charts, and last those that are probably images.
func searchOrder(entry ocispec.Descriptor) int {
	switch {
	case entry.ArtifactType == chartConfig:
		return 0
	case entry.Platform == nil:
		return 1
	default:
		return 2
	}
}

func (r *Repository) manifest(ctx context.Context, reference string) (parsed manifest, digest string, err error) {
	descriptor, body, err := r.registry.FetchReference(ctx, strings.ReplaceAll(reference, "+", "_"))
	if errors.Is(err, errdef.ErrNotFound) {
		return parsed, "", fault.NotFound("%s has no %s; check that it was pushed", r.shown, reference)
	} else if err != nil {
		return parsed, "", r.explain(err)
	}
	defer body.Close()
	if descriptor.Size > maxManifestSize {
		return parsed, "", fault.TooLarge("the manifest of %s in %s is over the limit of %d MiB; push the chart with 'helm push'",
			reference, r.shown, maxManifestSize>>20)
	}
	data, err := content.ReadAll(body, descriptor)
	if err != nil {
		return parsed, "", r.explain(err)
	}
	_ = json.Unmarshal(data, &parsed) // what is not a manifest holds no chart
	return parsed, descriptor.Digest.String(), nil
}
