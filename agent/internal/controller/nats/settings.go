package nats

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	defaultServers = 3
	defaultImage   = "docker.io/library/nats:2.15.3-alpine"
	defaultMemory  = 256 << 20
	defaultVolume  = "1Gi"
	smallestVolume = 16 << 20
)

// settings are a NATSConfig with its defaults filled in.
type settings struct {
	agentv1.NATSConfig
	shape
	// memory is the bytes that streams may take in memory.
	memory    int64
	resources corev1.ResourceRequirements
	listener  *agentv1.NATSLeafListener
	remotes   []agentv1.NATSLeafRemote
	// extra is extraConfig, decoded.
	extra block
	// defaults come from the cluster's history, and not from the NATSConfig.
	defaults defaults
}

// shape is the part of the settings that limits what they may become.
type shape struct {
	Servers int32             `json:"servers"`
	Class   string            `json:"class,omitempty"`
	Volume  resource.Quantity `json:"volume"`
}

// resolve fills in defaults and refuses what could never run. The hub checks
// only an App's base spec, and overrides may have been merged in since.
func resolve(config agentv1.NATSConfig) (settings, error) {
	file, leaves := ptr.Deref(config.FileStorage, agentv1.NATSFileStorage{}), ptr.Deref(config.LeafNodes, agentv1.NATSLeafNodes{})
	s := settings{
		NATSConfig: config,
		shape: shape{
			Servers: ptr.Deref(config.Size, defaultServers), Class: file.StorageClassName,
			Volume: quantity(cmp.Or(file.Size, defaultVolume)),
		},
		resources: resources(ptr.Deref(config.Resources, agentv1.NATSResources{})),
		listener:  leaves.Listener,
		remotes:   leaves.Remotes,
	}
	s.Image = cmp.Or(s.Image, defaultImage)

	memory, limit := ptr.Deref(config.MemoryStorage, agentv1.NATSMemoryStorage{}), s.resources.Limits.Memory().Value()
	inMemory := ptr.Deref(memory.Enabled, true)
	switch {
	case inMemory && memory.Size != "":
		s.memory = new(quantity(memory.Size)).Value()
	case inMemory:
		s.memory = min(defaultMemory, cmp.Or(limit/2, defaultMemory))
	}

	var err error
	if s.extra, err = decodeExtra(config.ExtraConfig); err != nil {
		return s, err
	}

	switch {
	case s.Auth != nil && s.Auth.SecretName != "" && ptr.Deref(s.Auth.None, false):
		return s, errors.New("nats.auth has both secretName and none: true; set none to false, or take secretName out")
	case file.SyncInterval != "" && s.extraSetsSync():
		return s, errors.New("nats.fileStorage.syncInterval is also set in extraConfig.jetstream; take it out of extraConfig")
	case s.Servers < 1 || s.Servers%2 == 0:
		return s, errors.New("nats.size must be an odd number of servers, such as 1, 3 or 5")
	case strings.ContainsFunc(s.Image, unicode.IsSpace):
		return s, errors.New("nats.image must not hold white space")
	case inMemory && s.memory <= 0:
		return s, errors.New("nats.memoryStorage.size must be more than 0 while memory storage is enabled; " +
			"give a size such as 256Mi, or set enabled to false")
	case limit > 0 && s.memory >= limit:
		return s, errors.New(
			"nats.memoryStorage.size must be less than resources.limits.memory, or full streams would get the servers killed")
	case s.Volume.Value() < smallestVolume:
		return s, errors.New("nats.fileStorage.size must be at least 16Mi")
	case s.Class != "" && len(validation.IsDNS1123Subdomain(s.Class)) > 0:
		return s, errors.New("nats.fileStorage.storageClassName must be the name of a StorageClass")
	case !domainName.MatchString(s.Domain):
		return s, errors.New("nats.domain may hold only letters, digits, - and _")
	}
	return s, s.checkLeaves()
}

var domainName = regexp.MustCompile(`^[-\w]*$`)

func resources(given agentv1.NATSResources) corev1.ResourceRequirements {
	list := func(cpu string, memory agentv1.ByteSize) corev1.ResourceList {
		amounts := corev1.ResourceList{corev1.ResourceCPU: quantity(cpu), corev1.ResourceMemory: quantity(memory)}
		maps.DeleteFunc(amounts, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
		return amounts
	}
	return corev1.ResourceRequirements{
		Requests: list(cmp.Or(given.Requests.CPU, given.Limits.CPU, "20m"), cmp.Or(given.Requests.Memory, given.Limits.Memory, "64Mi")),
		Limits:   list(given.Limits.CPU, given.Limits.Memory),
	}
}

// quantity is zero for an empty text. The API server lets no other bad one through.
func quantity[T ~string](text T) resource.Quantity {
	parsed, _ := resource.ParseQuantity(string(text))
	return parsed
}

func (s shape) equal(other shape) bool {
	return s.Servers == other.Servers && s.Class == other.Class && s.Volume.Equal(other.Volume)
}

// checkChangeTo refuses a change that would lose streams or cannot be made.
func (s shape) checkChangeTo(next shape) error {
	switch {
	case s.Servers > 1 && next.Servers == 1:
		return fmt.Errorf("nats.size cannot go from %d servers to 1, which would lose the streams; keep 3 or more", s.Servers)
	case next.Class != s.Class:
		return fmt.Errorf("nats.fileStorage.storageClassName cannot change from %q to %q; "+
			"put it back, or create another App and move the streams", s.Class, next.Class)
	case next.Volume.Cmp(s.Volume) < 0:
		return fmt.Errorf("nats.fileStorage.size cannot shrink from %s to %s; keep the size or raise it", &s.Volume, &next.Volume)
	}
	return nil
}
