// Package fleet stands up a hub and its member clusters the way a user would, with the pennant
// command, and then breaks and mends them on request.
//
//	f, err := fleet.Start(ctx, fleet.Options{Dir: dir, Members: []fleet.Member{{Name: "edge-1"}}})
//	defer f.Close()
//	_, err = f.Pennant(ctx, "apply", "-f", "web.yaml", "--wait")
//	err = f.Cut(ctx, "edge-1")
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/cluster"
	"pennant.dev/pennant/e2e/process"
)

const (
	// Hub names both the management cluster and the hub that runs on it.
	Hub = "hub"
	// SecondHub names the second replica of the hub, in a fleet that has one. Either replica may lead.
	SecondHub = "hub-2"
	// Namespace is where the hub and the agents are installed.
	Namespace = "pennant-system"
)

// Options describe a fleet.
type Options struct {
	// Provider is Local unless set.
	Provider Provider
	// Dir receives NAME.kubeconfig for each cluster, and the data and logs of local ones.
	Dir     string
	Members []Member
	// Heartbeat replaces the hub's default. A cluster is silent after three.
	Heartbeat time.Duration
	// HubMemory replaces the limit in the hub's chart, in MiB. A local hub is told of it as a pod is, and not held to it.
	HubMemory int
	// TwoHubs runs SecondHub beside Hub, in a local fleet. Each agent connects to either.
	TwoHubs bool
	// Bin is the folder of pennant, pennant-hub and pennant-agent for a local fleet. The default is where `make build` puts them.
	Bin string
	// Progress, if set, is told of each step of the start.
	Progress io.Writer
}

// Member is a cluster with an agent.
type Member struct {
	Name   string
	Labels map[string]string
	// OnHub puts the agent on the management cluster instead of a cluster of its own.
	OnHub bool
	// Token, if set, is given to the agent's chart by `helm install`, in place of `pennant join`.
	// The token then decides the name and labels that the hub knows the cluster by.
	Token string
	// Values are further arguments to --set.
	Values []string
	// Args are added to those that the chart gives a local agent.
	Args []string
}

// Fleet is a running hub and its members. It is safe for concurrent use.
type Fleet struct {
	options  Options
	provider provider

	mu       sync.Mutex
	bin      string
	clusters map[string]*cluster.Cluster
	programs map[string]program
}

// Start returns once every member is Connected. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Fleet, error) {
	var err error
	if options.Bin == "" {
		if options.Bin, err = checkout.Bin(); err != nil {
			return nil, err
		}
	}
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	f := &Fleet{options: options, bin: options.Bin, clusters: map[string]*cluster.Cluster{}, programs: map[string]program{}}
	if f.provider, err = newProvider(ctx, options); err != nil {
		return nil, err
	}
	if err := f.start(ctx); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Fleet) start(ctx context.Context) error {
	installed := make(chan struct{})
	steps, ctx := errgroup.WithContext(ctx)
	steps.Go(func() error {
		if err := f.create(ctx, Member{Name: Hub}); err != nil {
			return err
		}
		if err := f.InstallHub(ctx); err != nil {
			return err
		}
		close(installed)
		return nil
	})
	for _, member := range f.options.Members {
		steps.Go(func() error {
			if err := f.create(ctx, member); err != nil {
				return err
			}
			select {
			case <-installed:
			case <-ctx.Done():
				return ctx.Err()
			}
			if err := f.Join(ctx, member); err != nil {
				return err
			}
			return f.AwaitConnected(ctx, member.Name)
		})
	}
	return steps.Wait()
}

// Add starts one more member. It does not wait for the hub to accept it; AwaitConnected does.
func (f *Fleet) Add(ctx context.Context, member Member) error {
	if err := f.create(ctx, member); err != nil {
		return err
	}
	return f.Join(ctx, member)
}

func (f *Fleet) create(ctx context.Context, member Member) error {
	if member.OnHub {
		return nil
	}
	created, err := f.provider.create(ctx, member.Name)
	if err != nil {
		return err
	}
	f.report("Started cluster %s", member.Name)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.clusters[member.Name] = created
	return nil
}

// Close removes the clusters and everything on them. The logs in Dir stay.
func (f *Fleet) Close() error {
	return f.provider.close()
}

// Cluster returns the cluster of that name, or nil. The management cluster is Hub.
func (f *Fleet) Cluster(name string) *cluster.Cluster {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.clusters[name]
}

// Local is Cluster for what only a local cluster can do: stop its API server, and list the
// writes made to it. On another provider it returns nil.
func (f *Fleet) Local(name string) *cluster.Local {
	if local, ok := f.provider.(*localProvider); ok {
		return local.cluster(name)
	}
	return nil
}

// Kind is Cluster for what only a kind cluster can do: run a command on its node. On another provider it returns nil.
func (f *Fleet) Kind(name string) *cluster.Kind {
	if kind, ok := f.provider.(*kindProvider); ok {
		return kind.host(program{cluster: f.Cluster(name)})
	}
	return nil
}

// Pennant runs the pennant command against the hub, and returns its standard output.
// If it fails, the error quotes all that it printed.
func (f *Fleet) Pennant(ctx context.Context, args ...string) (string, error) {
	return process.Output(f.Cluster(Hub).Command(ctx, f.binary("pennant"), args...))
}

func (f *Fleet) report(format string, args ...any) {
	if f.options.Progress != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		fmt.Fprintf(f.options.Progress, format+"\n", args...)
	}
}
