package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"pennant.dev/pennant/e2e/cluster"
)

// Provider chooses what a fleet's clusters are made of.
type Provider string

const (
	// Local clusters need no container engine. The charts are installed with no replicas, and the
	// hub and agents run as processes, with the arguments and the rights that the charts give them.
	Local Provider = "local"
	// Kind clusters run real pods, the hub and agents among them, from the project's Dockerfile.
	Kind Provider = "kind"
)

// registry starts the names of the images. They are loaded into nodes, never pulled.
const registry = "localhost"

// provider is all that differs between fleets of local and of kind clusters.
type provider interface {
	create(ctx context.Context, name string) (*cluster.Cluster, error)
	// prepare readies a cluster for a program's chart, and says how to install it. Only a local program is run from binary.
	prepare(ctx context.Context, p program, binary string) (setup, error)
	start(ctx context.Context, p program) error
	kill(ctx context.Context, p program) error
	cut(ctx context.Context, agent program) error
	heal(ctx context.Context, agent program) error
	logs(ctx context.Context, p program) (string, error)
	crashes(ctx context.Context, p program) (int, error)
	close() error
}

// setup is how a provider wants a chart installed.
type setup struct {
	// address is the one that agents dial. It is set only for the hub.
	address string
	// values are arguments to --set.
	values []string
	// wait is false where no pod will ever run.
	wait bool
}

// program is a replica of the hub, or the agent of one member.
type program struct {
	// name is Hub, SecondHub or the member's name.
	name    string
	cluster *cluster.Cluster
	// args are the member's Args.
	args []string
}

func (p program) isHub() bool { return p.name == Hub || p.name == SecondHub }

// chart is the name of the program's chart, and also of its binary, image, release, Deployment and ServiceAccount.
func (p program) chart() string {
	if p.isHub() {
		return "pennant-hub"
	}
	return "pennant-agent"
}

func newProvider(ctx context.Context, options Options) (provider, error) {
	switch kind := cmp.Or(options.Provider, Local); kind {
	case Local:
		return newLocalProvider(options.Dir, options.TwoHubs)
	case Kind:
		if options.TwoHubs {
			return nil, errors.New("TwoHubs is for a local fleet: on kind, install the hub with replicas=2")
		}
		return newKindProvider(ctx, options.Dir)
	default:
		return nil, fmt.Errorf("unknown provider %q: use %s or %s", kind, Kind, Local)
	}
}
