// Package delivery brings images from the hub to the site's image stores, within the limits of the Cluster's spec.link.
package delivery

import (
	"context"
	"errors"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"pennant.dev/pennant/agent/internal/imagestore"
	"pennant.dev/pennant/agent/internal/kube/configmap"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	msgclient "pennant.dev/pennant/messaging/client"
)

// The wait before something is tried again grows with the time for which it has not worked.
const (
	shortestWait = time.Second
	longestWait  = 2 * time.Minute
)

var errNotEnrolled = errors.New("the agent has not enrolled")

// Options are what a Deliverer needs.
type Options struct {
	Store imagestore.Options
	// Session returns the session with the hub, or nil if there is none yet.
	Session func() *msgclient.Session
	// Client has the agent's own rights.
	Client client.Client
	// Clock decides windows, months and how long a failure has lasted.
	Clock clock.PassiveClock
}

// Deliverer lasts as long as one controller manager. All its transfers share one set of limits.
type Deliverer struct {
	session func() *msgclient.Session
	clock   clock.PassiveClock
	site    *imagestore.Site
	link    *link
}

// Setup also adds to the manager what keeps the stores in step.
func Setup(mgr manager.Manager, options Options) (*Deliverer, error) {
	d := &Deliverer{
		session: options.Session, clock: options.Clock,
		link: &link{clock: options.Clock, usage: &usage{configMap: configmap.New(options.Client, options.Store.AgentNamespace, usageName)}},
	}
	var err error
	d.site, err = imagestore.Setup(mgr, options.Store, d.sourceFor)
	return d, err
}

// sourceFor returns a source for work in the background, which nobody waits for.
func (d *Deliverer) sourceFor(app agentv1.AppReference) imagestore.Source {
	return &source{Deliverer: d, app: app, waiting: func(error) {}}
}

// waitAfter returns how long to wait before trying again what has not worked since some time.
func waitAfter(since time.Time) time.Duration {
	return min(max(time.Since(since)/4, shortestWait), longestWait)
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
