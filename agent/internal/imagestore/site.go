// Package imagestore is the agent's side of the image stores, of which each node has one. The agent is their only writer.
package imagestore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"pennant.dev/pennant/agent/internal/imagestore/protocol"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	// Name is the value of the stores' label app.kubernetes.io/name, and the name of the Secret with their key pair.
	Name = "pennant-image-store"
	// PortName names the container port on which a store listens for the agent.
	PortName = "agent"

	// maxCopies bounds the streams between stores, and so the memory that they take.
	maxCopies = 4
)

var (
	// ErrNotEnabled means that the agent's chart has no imageStore.enabled.
	ErrNotEnabled = errors.New("this cluster has no image store; set imageStore.enabled in the agent's chart")
	// ErrNoStore means that no store is ready, for now.
	ErrNoStore = errors.New("no image store is ready")
	// ErrPartial comes with the error of one store, if another has the image.
	ErrPartial = errors.New("only some nodes have it")
	// ErrFull means that a store has no room, even after collecting. The message names the node, the sizes and the chart value to change.
	ErrFull = protocol.ErrFull
	// ErrCorrupt means that a blob did not match its digest, and was discarded.
	ErrCorrupt = protocol.ErrCorrupt
	// ErrUnsupported means that the image is built for no node's platform, or is no image. The message says which.
	ErrUnsupported = errors.New("the image cannot be used")
)

// Source gives what no store of the site has.
type Source interface {
	// Fetch writes a blob from an offset to its end. It blocks through outages and closed windows. It returns an error of out as it is.
	// It is called for several blobs at once.
	Fetch(ctx context.Context, image agentv1.Image, blob Blob, offset int64, out io.Writer) error
}

// Blob is a manifest, an index, a config or a layer.
type Blob struct {
	Digest   string
	Size     int64
	Manifest bool
}

// Options say where the stores are.
type Options struct {
	// Namespace has the stores' pods. It is empty if the cluster has no image store.
	Namespace string
	// AgentNamespace has the installations and the Stagings.
	AgentNamespace string
	// PullSecrets name the Secrets of the agent's namespace that the stores' pods need a copy of.
	PullSecrets []string
}

// Site is all the stores of this cluster.
type Site struct {
	options Options
	// storeCache has the stores' pods and key pair, and agentCache has the installations and the Stagings.
	storeCache, agentCache cache.Cache
	// client has no cache.
	client client.Client
	http   *http.Client
	// patience is how long a store that does not answer is tried.
	patience time.Duration
	claims   claims
	copies   chan struct{}

	mu sync.Mutex
	// known has the stores by the names of their nodes.
	known map[string]*store
	// loading counts the calls of Keep that are in force, by the image's digest.
	loading map[string]int
}

// Setup adds to the manager what keeps the stores in step, and returns the site. sourceFor gives the source for an App's images.
func Setup(mgr manager.Manager, options Options, sourceFor func(agentv1.AppReference) Source) (*Site, error) {
	if options.Namespace == "" {
		return &Site{}, nil
	}
	stores, err := cluster.New(mgr.GetConfig(), func(o *cluster.Options) {
		o.Scheme, o.HTTPClient = mgr.GetScheme(), mgr.GetHTTPClient()
		o.Cache = cache.Options{
			Mapper: mgr.GetRESTMapper(), DefaultTransform: cache.TransformStripManagedFields(),
			DefaultNamespaces: map[string]cache.Config{options.Namespace: {}},
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Pod{}:    {Label: labels.SelectorFromSet(labels.Set{"app.kubernetes.io/name": Name})},
				&corev1.Secret{}: {Field: fields.OneTermEqualSelector("metadata.name", Name)},
			},
		}
	})
	if err != nil {
		return nil, fmt.Errorf("making the cache of the image stores: %w", err)
	}
	s := &Site{
		options: options, storeCache: stores.GetCache(), agentCache: mgr.GetCache(), client: mgr.GetClient(),
		patience: time.Minute, claims: claims{patience: 30 * time.Second, held: map[string]*claim{}},
		copies: make(chan struct{}, maxCopies), known: map[string]*store{}, loading: map[string]int{},
	}
	s.http = &http.Client{Transport: &http.Transport{
		DialTLSContext: s.dial, ForceAttemptHTTP2: true, HTTP2: protocol.HTTP2(), IdleConnTimeout: time.Minute,
	}}
	if err := mgr.Add(stores); err != nil {
		return nil, err
	}
	return s, addKeeper(mgr, s, sourceFor)
}

// Load returns once every ready store has the image, for its node's platform. progress gets the bytes that the site has, and all that
// it needs. It is first called when the manifests have been read, and never by two goroutines at once. It may be nil.
//
// A store whose platform the image lacks is passed over. One that is full does not keep the image from the others, and fails the call.
func (s *Site) Load(ctx context.Context, image agentv1.Image, source Source, progress func(have, need int64)) error {
	if !s.Enabled() {
		return ErrNotEnabled
	}
	defer s.Keep(image)()
	return (&load{site: s, image: image, source: source, progress: progress, announce: true}).run(ctx)
}

// Enabled says whether the agent was installed with image stores.
func (s *Site) Enabled() bool { return s.options.Namespace != "" }

// Keep keeps the stores from deleting an image that no installation or Staging names yet, until release is called.
func (s *Site) Keep(image agentv1.Image) (release func()) {
	s.countLoad(image.Digest, 1)
	return func() { s.countLoad(image.Digest, -1) }
}

func (s *Site) countLoad(digest string, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loading[digest] += change; s.loading[digest] == 0 {
		delete(s.loading, digest)
	}
}
