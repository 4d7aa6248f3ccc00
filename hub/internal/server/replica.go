package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/hub/internal/broker"
	"pennant.dev/pennant/hub/internal/broker/callout"
	"pennant.dev/pennant/hub/internal/broker/certificate"
	"pennant.dev/pennant/hub/internal/state/presence"
)

// replica is this process among the hub's replicas. It wraps the lock that leader
// election uses, and so learns who leads without an API call of its own.
type replica struct {
	resourcelock.Interface
	// At most one of these is set.
	peers    *broker.Peers
	external *broker.External

	mu sync.Mutex
	// leader is the last holder seen, and this replica only once it has written the Lease.
	leader   string
	leadLost chan struct{}
	// own is zero until this process has written the Lease, and previous is what the Lease said before.
	own, previous presence.Leadership
}

func newReplica(ctx context.Context, restConfig *rest.Config, live client.Client, options Options) (r *replica, err error) {
	r = &replica{leadLost: make(chan struct{}, 1)}
	// A short timeout keeps one hanging call from costing the leadership.
	r.Interface, err = resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, options.Namespace, "pennant-hub",
		resourcelock.ResourceLockConfig{Identity: options.holder()}, restConfig, 10*time.Second)
	switch {
	case err != nil:
	case len(options.NATSURLs) > 0:
		r.external, err = loadExternal(ctx, live, options)
	case options.PeerAddress != "":
		r.peers = &broker.Peers{Address: options.PeerAddress, Leader: r.leaderAddress}
		r.peers.TLS, err = certificate.Peers(ctx, live, options.Namespace)
	}
	return r, err
}

// holder names this process on the Lease, and tells the others where its broker is. It leads only
// once that is listening, so an earlier holder of this name is certainly dead, and a restarted
// container need not wait for its own Lease to run out.
func (o *Options) holder() string {
	host, err := os.Hostname()
	if len(o.NATSURLs) > 0 {
		return host + "_" + rand.Text() // it listens nowhere
	}
	if err != nil {
		host = rand.Text()
	}
	return strings.TrimSuffix(host+"_"+o.Listen+"@"+o.PeerAddress, "@")
}

// Get implements resourcelock.Interface.
func (r *replica) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := r.Interface.Get(ctx)
	if err == nil {
		r.notePrevious(record)
	}
	if err == nil && record.HolderIdentity != "" && record.HolderIdentity != r.Identity() {
		r.setLeader(record.HolderIdentity)
	}
	return record, raw, err
}

// watchLead returns only if another has taken the lead. Leader election would keep trying for ten seconds,
// in which a leader that had been frozen would call the whole fleet silent.
func (r *replica) watchLead(ctx context.Context) error {
	r.setLeader(r.Identity())
	select {
	case <-ctx.Done():
		return nil
	case <-r.leadLost:
		return errors.New("another replica has taken the lead")
	}
}

func (r *replica) setLeader(holder string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leader == r.Identity() {
		select {
		case r.leadLost <- struct{}{}:
		default:
		}
	}
	r.leader = holder
}

// leaderAddress returns "" if the Lease names a dead leader whose address this pod has since been given.
func (r *replica) leaderAddress() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, address, _ := strings.Cut(r.leader, "@")
	if address == r.peers.Address && r.leader != r.Identity() {
		return ""
	}
	return address
}

func (o *Options) checkExternal() error {
	for i, text := range o.NATSURLs {
		// The text is not quoted, since it may hold a password.
		if parsed, err := url.Parse(text); err != nil || parsed.Scheme != "tls" || parsed.Hostname() == "" || parsed.User != nil {
			return fmt.Errorf("--nats-url number %d is not of the form tls://nats.example.com:4222", i+1)
		}
	}
	if len(o.NATSURLs) > 0 && o.TLSSecret == "" {
		return errors.New("--nats-url needs --tls-secret: name a Secret with the NATS servers' certificate, whose CA goes into join tokens")
	}
	return nil
}

func loadExternal(ctx context.Context, live client.Reader, options Options) (external *broker.External, err error) {
	external = &broker.External{URLs: options.NATSURLs}
	if external.Keys, err = callout.Read(ctx, live, options.Namespace); err != nil {
		return nil, err
	}
	var secret corev1.Secret
	err = live.Get(ctx, client.ObjectKey{Namespace: options.Namespace, Name: options.TLSSecret}, &secret)
	if authorities := secret.Data["ca.crt"]; len(authorities) > 0 {
		external.Roots, err = cert.NewPoolFromBytes(authorities)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the NATS servers' CA in Secret %s: %w", options.TLSSecret, err)
	}
	return external, nil
}
