package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"pennant.dev/pennant/e2e/cluster"
	"pennant.dev/pennant/e2e/link"
	"pennant.dev/pennant/e2e/process"
)

type localProvider struct {
	dir    string
	broker netip.AddrPort
	// replicas has the addresses of Hub and SecondHub. It is empty where the hub runs alone.
	replicas map[string]replicaAddresses

	mu       sync.Mutex
	clusters map[string]*cluster.Local
	programs map[string]*localProgram
}

// localProgram is a process that stands in for a chart's pod.
type localProgram struct {
	process.Daemon

	configure sync.Mutex
	health    netip.AddrPort
	link      *link.Link // nil for the hub
}

func newLocalProvider(dir string, twoHubs bool) (*localProvider, error) {
	broker, err := process.ReserveAddress()
	if err != nil {
		return nil, err
	}
	l := &localProvider{dir: dir, broker: broker, clusters: map[string]*cluster.Local{}, programs: map[string]*localProgram{}}
	if twoHubs {
		if l.replicas, err = reserveReplicas(broker); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *localProvider) create(ctx context.Context, name string) (*cluster.Cluster, error) {
	created, err := cluster.StartLocal(ctx, l.dir, name)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clusters[name] = created
	return created.Cluster, nil
}

func (l *localProvider) prepare(_ context.Context, p program, binary string) (s setup, err error) {
	local := l.program(p)
	if local == nil {
		if local, err = l.newProgram(p); err != nil {
			return setup{}, err
		}
	}
	// A chart that is installed again may have other arguments, and another ServiceAccount.
	local.Kill()
	local.Path, local.Args = binary, nil

	s.values = []string{"replicas=0"}
	if p.isHub() {
		s.address = "wss://" + l.broker.String()
	} else {
		s.values = append(s.values, "hubAddresses={wss://"+local.link.Address()+"}")
	}
	return s, nil
}

func (l *localProvider) newProgram(p program) (local *localProgram, err error) {
	local = &localProgram{}
	local.Log = filepath.Join(l.dir, p.name+".log")
	if local.health, err = process.ReserveAddress(); err != nil {
		return nil, err
	}
	if !p.isHub() {
		if local.link, err = link.Open(l.brokers()...); err != nil {
			return nil, err
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.programs[p.name] = local
	return local, nil
}

func (l *localProvider) start(ctx context.Context, p program) error {
	local := l.program(p)
	if err := l.configure(ctx, p, local); err != nil {
		return err
	}
	// An agent may rightly be unready, as when its API server is down.
	probe := "/healthz"
	if p.isHub() {
		probe = "/readyz"
	}
	err := local.StartAndAwait(ctx, func(ctx context.Context) error {
		_, err := local.get(ctx, probe)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, l.cluster(p.cluster.Name).APIServerLog())
	}
	return nil
}

// configure gives a process the arguments, the rights and the GOMEMLIMIT that the chart gives its pod.
// It does so only once, so that the process can be restarted while its API server is down.
func (l *localProvider) configure(ctx context.Context, p program, local *localProgram) error {
	local.configure.Lock()
	defer local.configure.Unlock()
	if local.Args != nil {
		return nil
	}
	deployment, err := p.deployment(ctx)
	if err != nil {
		return err
	}
	pod := deployment.Spec.Template.Spec
	kubeconfig, err := l.cluster(p.cluster.Name).KubeconfigAs(ctx, Namespace, pod.ServiceAccountName)
	if err != nil {
		return err
	}
	local.Env = []string{"KUBECONFIG=" + kubeconfig, fmt.Sprintf("GOMEMLIMIT=%d000000",
		pod.Containers[0].Resources.Limits.Memory().Value()>>20)}
	local.Args = slices.Concat(pod.Containers[0].Args, p.args, []string{"--health-address=" + local.health.String()})
	if p.isHub() {
		local.Args = append(local.Args, l.listenFlags(p.name)...)
		// A folder stands in for the pod's volume. The last release has no such flag.
		const cacheFlag = "--image-cache-dir="
		if i := slices.IndexFunc(local.Args, func(arg string) bool { return strings.HasPrefix(arg, cacheFlag) }); i >= 0 {
			local.Args[i] = cacheFlag + filepath.Join(l.dir, p.name+"-images")
		}
	}
	return nil
}

// get reads a path from the program's health port.
func (p *localProgram) get(ctx context.Context, path string) (string, error) {
	url := "http://" + p.health.String() + path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %s", url, response.Status, body)
	}
	return string(body), err
}

func (l *localProvider) kill(_ context.Context, p program) error {
	l.program(p).Kill()
	return nil
}

func (l *localProvider) cut(_ context.Context, agent program) error {
	l.program(agent).link.Cut()
	return nil
}

func (l *localProvider) heal(_ context.Context, agent program) error {
	l.program(agent).link.Heal()
	return nil
}

func (l *localProvider) logs(_ context.Context, p program) (string, error) {
	content, err := os.ReadFile(l.program(p).Log)
	return string(content), err
}

func (l *localProvider) crashes(_ context.Context, p program) (int, error) {
	return l.program(p).Crashes(), nil
}

func (l *localProvider) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var errs []error
	for _, local := range l.programs {
		local.Kill()
		if local.link != nil {
			errs = append(errs, local.link.Close())
		}
	}
	for _, local := range l.clusters {
		local.Stop()
	}
	return errors.Join(errs...)
}

func (l *localProvider) cluster(name string) *cluster.Local {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.clusters[name]
}

func (l *localProvider) program(p program) *localProgram {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.programs[p.name]
}
