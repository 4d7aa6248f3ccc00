package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// Direct is one of a Member's Values. It has a local agent dial the addresses that the
// hub gives out. It then has no link to cut.
const Direct = "hubAddresses=null"

// MovedAddress returns what agents dial to reach a hub that has moved to a loopback
// port. Its host differs from the first hub's, and so needs another certificate.
func MovedAddress(listen netip.AddrPort) string {
	return fmt.Sprintf("wss://localhost:%d", listen.Port())
}

// Announce adds an address to the hub's own, and restarts it.
func (f *Fleet) Announce(ctx context.Context, address string) error {
	return f.setUpHub(ctx, nil, func(s setup) []string { return []string{"install", "--address", s.address, "--address", address} })
}

// MoveHub is RestoreHub for a local hub that also gets a new address.
func (f *Fleet) MoveHub(ctx context.Context, name string, listen netip.AddrPort, args ...string) error {
	local, ok := f.provider.(*localProvider)
	if !ok {
		return errors.New("only a local hub can be moved")
	}
	local.broker = listen
	return f.RestoreHub(ctx, name, append([]string{"--address", MovedAddress(listen)}, args...)...)
}

// RestoreHub kills the hub, starts an empty cluster, and runs `pennant restore` there
// with these arguments. That cluster is Hub from then on, and the old one keeps running.
func (f *Fleet) RestoreHub(ctx context.Context, name string, args ...string) error {
	if err := errors.Join(f.Kill(ctx, Hub), f.create(ctx, Member{Name: name})); err != nil {
		return err
	}
	f.mu.Lock()
	f.clusters[Hub] = f.clusters[name]
	f.mu.Unlock()
	return f.setUpHub(ctx, nil, func(setup) []string { return append([]string{"restore"}, args...) })
}

// ConfigureHub is InstallHub that leaves the hub's addresses as they are.
func (f *Fleet) ConfigureHub(ctx context.Context, values ...string) error {
	return f.setUpHub(ctx, values, func(setup) []string { return []string{"install"} })
}

// setUpHub runs a command that installs the hub's chart, and starts the hub.
func (f *Fleet) setUpHub(ctx context.Context, values []string, command func(setup) []string) error {
	hub := program{name: Hub, cluster: f.Cluster(Hub)}
	s, err := f.prepare(ctx, hub)
	if err != nil {
		return err
	}
	s.values = append(s.values, values...)
	if _, err := f.Pennant(ctx, slices.Concat(command(s), s.flags())...); err != nil {
		return err
	}
	if err := f.launch(ctx, hub); err != nil || !f.options.TwoHubs {
		return err
	}
	return f.launchSecondHub(ctx)
}
