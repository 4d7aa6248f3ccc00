package fleet

import (
	"context"
	"fmt"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/e2e/checkout"
)

// InstallHub runs `pennant install`, with any further arguments to --set, and starts
// the hub. Start does so once; call it again to upgrade the hub, or after an uninstall.
func (f *Fleet) InstallHub(ctx context.Context, values ...string) error {
	if f.options.Heartbeat != 0 {
		values = append(values, "heartbeat="+f.options.Heartbeat.String())
	}
	if f.options.HubMemory != 0 {
		values = append(values, fmt.Sprintf("resources.limits.memory=%dMi", f.options.HubMemory))
	}
	if err := f.setUpHub(ctx, values, func(s setup) []string { return []string{"install", "--address", s.address} }); err != nil {
		return err
	}
	f.report("Installed the hub")
	return nil
}

// Join installs and starts the agent of a member whose cluster is running, with a new token.
func (f *Fleet) Join(ctx context.Context, member Member) error {
	agent := program{name: member.Name, cluster: f.Cluster(member.Name), args: member.Args}
	if member.OnHub {
		agent.cluster = f.Cluster(Hub)
	}
	setup, err := f.prepare(ctx, agent)
	if err != nil {
		return err
	}
	setup.values = append(setup.values, member.Values...)
	if member.Token != "" {
		err = installWithHelm(ctx, agent, setup, member.Token)
	} else {
		args := []string{"join", member.Name, "--cluster-kubeconfig", agent.cluster.Kubeconfig}
		for key, value := range member.Labels {
			args = append(args, "--label", key+"="+value)
		}
		_, err = f.Pennant(ctx, append(args, setup.flags()...)...)
	}
	if err != nil {
		return err
	}
	if err := f.launch(ctx, agent); err != nil {
		return err
	}
	f.report("Installed the agent on %s", member.Name)
	return nil
}

func installWithHelm(ctx context.Context, agent program, setup setup, token string) error {
	root, err := checkout.Root()
	if err != nil {
		return err
	}
	args := []string{
		"install", agent.chart(), filepath.Join(root, "charts", agent.chart()),
		"--namespace", Namespace, "--create-namespace",
		"--set", "image.repository=" + registry + "/" + agent.chart(),
		"--set-literal", "token=" + token,
	}
	_, err = agent.cluster.Helm(ctx, append(args, setup.setFlags()...)...)
	return err
}

func (f *Fleet) prepare(ctx context.Context, p program) (setup, error) {
	return f.provider.prepare(ctx, p, f.binary(p.chart()))
}

// launch records a program whose chart has just been installed, and starts it.
func (f *Fleet) launch(ctx context.Context, p program) error {
	f.mu.Lock()
	f.programs[p.name], f.clusters[p.name] = p, p.cluster
	f.mu.Unlock()
	return f.provider.start(ctx, p)
}

// flags are for `pennant install` and `pennant join`.
func (s setup) flags() []string {
	return append(s.setFlags(), "--registry", registry, fmt.Sprintf("--wait=%t", s.wait))
}

func (s setup) setFlags() []string {
	var flags []string
	for _, value := range s.values {
		flags = append(flags, "--set", value)
	}
	return flags
}

func (p program) deployment(ctx context.Context) (*appsv1.Deployment, error) {
	var deployment appsv1.Deployment
	if err := p.cluster.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: p.chart()}, &deployment); err != nil {
		return nil, fmt.Errorf("reading Deployment %s on %s: %w", p.chart(), p.cluster.Name, err)
	}
	return &deployment, nil
}
