package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

// defaultCacheSyncTimeout is over twenty times as long as 10,000 Clusters take.
const defaultCacheSyncTimeout = 3 * time.Minute

// Options configure a hub. All but the last are flags of pennant-hub.
type Options struct {
	Namespace       string
	AdminNamespaces []string
	Listen          string
	Addresses       []string
	TLSSecret       string
	AlsoTrust       []string
	Heartbeat       time.Duration
	HealthAddress   string

	// PeerAddress, if set, is where the other replicas reach this one's broker.
	PeerAddress string
	// NATSURLs, if set, lead to an external NATS cluster, and the hub runs no broker.
	NATSURLs []string

	// ImageCacheDir, if empty, is a temporary folder that lasts as long as the hub runs.
	ImageCacheDir  string
	ImageCacheSize resource.QuantityValue

	// ClusterProfileNamespace, if set, receives a ClusterProfile for each Cluster.
	ClusterProfileNamespace string

	// CacheSyncTimeout, if set, replaces defaultCacheSyncTimeout.
	CacheSyncTimeout time.Duration
}

func (o *Options) complete() error {
	if len(o.Addresses) == 0 {
		return errors.New("--address is required: say where agents reach this hub, as in wss://hub.example.com")
	}
	for _, address := range o.Addresses {
		if _, err := messaging.ParseAddress(address); err != nil {
			return fmt.Errorf("--address: %w", err)
		}
	}
	for _, pin := range o.AlsoTrust {
		if pin != messaging.PublicCAs && !blob.IsDigest(pin) {
			return fmt.Errorf("--also-trust is %q, and must be %q or what 'pennant endpoint pin' prints", pin, messaging.PublicCAs)
		}
	}
	if err := o.checkExternal(); err != nil {
		return err
	}
	if o.Heartbeat < time.Second {
		return fmt.Errorf("--heartbeat is %s, and must be at least 1s", o.Heartbeat)
	}
	if o.ImageCacheSize.Value() < 1<<20 {
		return fmt.Errorf("--image-cache-size is %s, and must be at least 1Mi", &o.ImageCacheSize)
	}
	if len(o.AdminNamespaces) == 0 {
		o.AdminNamespaces = []string{"default", o.Namespace}
	}
	o.AdminNamespaces = slices.Compact(slices.Sorted(slices.Values(o.AdminNamespaces)))
	for _, namespace := range append([]string{o.Namespace}, o.AdminNamespaces...) {
		if faults := validation.IsDNS1123Label(namespace); len(faults) > 0 {
			return fmt.Errorf("--namespace and --admin-namespace take a namespace's name, and %q is not one: %s",
				namespace, strings.Join(faults, "; "))
		}
	}
	return nil
}

// hosts are the names in the hub's certificate. The Service's is for an agent in the management cluster.
func (o *Options) hosts() []string {
	hosts := []string{"pennant-hub." + o.Namespace + ".svc"}
	for _, address := range o.Addresses {
		if url, err := messaging.ParseAddress(address); err == nil {
			hosts = append(hosts, url.Hostname())
		}
	}
	return hosts
}
