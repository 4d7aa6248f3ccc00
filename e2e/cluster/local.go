package cluster

import (
	"context"
	_ "embed"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/process"
)

//go:embed stages.yaml
var stages []byte

// Local is a real control plane, run as processes on loopback, whose nodes KWOK simulates. No container
// runs: pods turn Ready, Jobs complete, claims bind, and an image tagged "broken" cannot be pulled.
type Local struct {
	*Cluster

	dir       string
	server    *clientcmdapi.Cluster
	daemons   []*process.Daemon
	apiServer *process.Daemon
}

// StartLocal starts an empty cluster. Its kubeconfig is dir/NAME.kubeconfig, and its data and logs
// are in dir/NAME. The context bounds only the start.
func StartLocal(ctx context.Context, dir, name string) (*Local, error) {
	l := &Local{dir: filepath.Join(dir, name)}
	if err := l.start(ctx, name, kubeconfigPath(dir, name)); err != nil {
		l.Stop()
		return nil, fmt.Errorf("starting cluster %s: %w", name, err)
	}
	return l, nil
}

func (l *Local) start(ctx context.Context, name, kubeconfig string) error {
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	address, err := process.ReserveAddress()
	if err != nil {
		return err
	}
	if err := l.writeCredentials(name, kubeconfig, address); err != nil {
		return fmt.Errorf("writing credentials: %w", err)
	}
	if l.Cluster, err = Connect(name, kubeconfig); err != nil {
		return err
	}
	etcd, err := l.startEtcd(ctx)
	if err != nil {
		return err
	}
	if err := l.launchAPIServer(ctx, address, etcd); err != nil {
		return err
	}
	if err := l.furnish(ctx); err != nil {
		return err
	}
	return l.startControllers(ctx)
}

func (l *Local) startEtcd(ctx context.Context) (url string, err error) {
	address, err := process.ReserveAddress()
	if err != nil {
		return "", err
	}
	url = "http://" + address.String()
	etcd, err := l.daemon(ctx, "etcd",
		"--data-dir="+l.path("etcd"),
		"--listen-client-urls="+url,
		"--advertise-client-urls="+url,
		"--listen-peer-urls=http://127.0.0.1:0",
		"--unsafe-no-fsync",
	)
	if err != nil {
		return "", err
	}
	return url, etcd.Start()
}

func (l *Local) launchAPIServer(ctx context.Context, address netip.AddrPort, etcd string) (err error) {
	if err := os.WriteFile(l.path(auditPolicyFile), []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	l.apiServer, err = l.daemon(ctx, "kube-apiserver",
		"--etcd-servers="+etcd,
		"--bind-address="+address.Addr().String(),
		"--secure-port="+strconv.Itoa(int(address.Port())),
		"--tls-cert-file="+l.path(certificateFile),
		"--tls-private-key-file="+l.path(keyFile),
		"--token-auth-file="+l.path(tokensFile),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+l.path(signingKeyFile),
		"--service-account-signing-key-file="+l.path(signingKeyFile),
		"--audit-policy-file="+l.path(auditPolicyFile),
		"--audit-log-path="+l.path(auditLogFile),
		"--allow-privileged",
		// No controller would lift the taint that this plugin puts on new nodes.
		"--disable-admission-plugins=TaintNodesByCondition",
		// The server dials Services for webhooks and APIServices, so their addresses must be loopback too.
		"--service-cluster-ip-range=127.88.0.0/16",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
	)
	if err != nil {
		return err
	}
	return l.StartAPIServer(ctx)
}

func (l *Local) startControllers(ctx context.Context) error {
	if err := os.WriteFile(l.path("stages.yaml"), stages, 0o600); err != nil {
		return err
	}
	kubeconfig := "--kubeconfig=" + l.path(controlPlaneKubeconfigFile)
	commands := [][]string{
		{
			"kube-controller-manager", kubeconfig, "--leader-elect=false", "--secure-port=0",
			"--root-ca-file=" + l.path(certificateFile),
			"--service-account-private-key-file=" + l.path(signingKeyFile),
			// Endpoints may not hold loopback addresses, and simulated nodes send no heartbeats.
			"--controllers=*,-endpoints-controller,-endpointslice-controller,-node-lifecycle-controller",
			"--pvclaimbinder-sync-period=5s",
		},
		// On a busy machine, the binder or the scheduler may miss that a claim has a volume. By default they would
		// look again after 15 s and five minutes, and an agent calls the waiting pod unhealthy after 30 s.
		{"kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0", "--pod-max-in-unschedulable-pods-duration=1s"},
		{
			"kwok", kubeconfig, "--config=" + l.path("stages.yaml"), "--manage-all-nodes",
			"--cidr=127.77.0.1/16", "--node-ip=127.0.0.1",
		},
	}
	for _, command := range commands {
		daemon, err := l.daemon(ctx, command[0], command[1:]...)
		if err != nil {
			return err
		}
		if err := daemon.Start(); err != nil {
			return err
		}
	}
	return process.Await(ctx, "the controllers that log to "+l.dir, func(ctx context.Context) error {
		if err := l.Get(ctx, client.ObjectKey{Namespace: "default", Name: "default"}, &corev1.ServiceAccount{}); err != nil {
			return err
		}
		return l.nodesReady(ctx)
	})
}

// StopAPIServer kills the API server and leaves its data, and the rest of the cluster, as they are.
func (l *Local) StopAPIServer() {
	l.apiServer.Kill()
}

// StartAPIServer undoes StopAPIServer, and returns once the server is ready.
func (l *Local) StartAPIServer(ctx context.Context) error {
	server, err := discovery.NewDiscoveryClientForConfig(l.Config)
	if err != nil {
		return err
	}
	return l.apiServer.StartAndAwait(ctx, func(ctx context.Context) error {
		return server.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// APIServerLog quotes the end of the API server's log.
func (l *Local) APIServerLog() string { return l.apiServer.LogTail() }

// Stop ends the cluster's processes. Its folder stays, for the sake of the logs.
func (l *Local) Stop() {
	for _, daemon := range slices.Backward(l.daemons) {
		daemon.Kill()
	}
}

// daemon prepares a program that Stop will end.
func (l *Local) daemon(ctx context.Context, program string, args ...string) (*process.Daemon, error) {
	path, err := checkout.Tool(ctx, program)
	if err != nil {
		return nil, err
	}
	daemon := &process.Daemon{Path: path, Args: args, Log: l.path(program + ".log")}
	l.daemons = append(l.daemons, daemon)
	return daemon, nil
}

func (l *Local) path(file string) string {
	return filepath.Join(l.dir, file)
}
