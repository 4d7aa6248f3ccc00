package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/e2e/process"
)

// replicaAddresses are where one local replica of the hub listens for agents, and for the other replica.
type replicaAddresses struct{ broker, peer netip.AddrPort }

func reserveReplicas(firstBroker netip.AddrPort) (_ map[string]replicaAddresses, err error) {
	first, second := replicaAddresses{broker: firstBroker}, replicaAddresses{}
	for _, address := range []*netip.AddrPort{&first.peer, &second.broker, &second.peer} {
		if *address, err = process.ReserveAddress(); err != nil {
			return nil, err
		}
	}
	return map[string]replicaAddresses{Hub: first, SecondHub: second}, nil
}

// brokers returns the addresses that the hub's Service would lead to, in no fixed order.
func (l *localProvider) brokers() []string {
	if len(l.replicas) == 0 {
		return []string{l.broker.String()}
	}
	var brokers []string
	for _, replica := range l.replicas {
		brokers = append(brokers, replica.broker.String())
	}
	return brokers
}

func (l *localProvider) listenFlags(name string) []string {
	if replica, ok := l.replicas[name]; ok {
		return []string{"--listen=" + replica.broker.String(), "--peer-address=" + replica.peer.String()}
	}
	return []string{"--listen=" + l.broker.String()}
}

func (f *Fleet) launchSecondHub(ctx context.Context) error {
	second := program{name: SecondHub, cluster: f.Cluster(Hub)}
	if _, err := f.prepare(ctx, second); err != nil {
		return err
	}
	return f.launch(ctx, second)
}

// HubRoles says which of Hub and SecondHub holds the Lease, and which does not. The holder may be dead.
func (f *Fleet) HubRoles(ctx context.Context) (leader, standby string, err error) {
	local, ok := f.provider.(*localProvider)
	if !ok || !f.options.TwoHubs {
		return "", "", errors.New("only a local fleet with TwoHubs has a standby")
	}
	var lease coordinationv1.Lease
	if err := f.Cluster(Hub).Get(ctx, client.ObjectKey{Namespace: Namespace, Name: "pennant-hub"}, &lease); err != nil {
		return "", "", err
	}
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	switch _, peer, _ := strings.Cut(holder, "@"); peer {
	case local.replicas[Hub].peer.String():
		return Hub, SecondHub, nil
	case local.replicas[SecondHub].peer.String():
		return SecondHub, Hub, nil
	default:
		return "", "", fmt.Errorf("neither replica holds the hub's Lease: its holder is %q", holder)
	}
}
