package fleet

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/process"
)

// ClusterStatus returns what the hub says of a member.
func (f *Fleet) ClusterStatus(ctx context.Context, name string) (fleetv1.ClusterStatus, error) {
	var member fleetv1.Cluster
	err := f.Cluster(Hub).Get(ctx, client.ObjectKey{Name: name}, &member)
	return member.Status, err
}

// AppStatus returns what the hub says of an App in the default namespace.
// It fails while the status still describes an earlier spec.
func (f *Fleet) AppStatus(ctx context.Context, name string) (fleetv1.AppStatus, error) {
	var app fleetv1.App
	if err := f.Cluster(Hub).Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}, &app); err != nil {
		return app.Status, err
	}
	if app.Status.ObservedGeneration != app.Generation {
		return app.Status, fmt.Errorf("the hub has not seen generation %d of App %s", app.Generation, name)
	}
	return app.Status, nil
}

// AwaitConnected waits until the hub hears a member's heartbeats.
func (f *Fleet) AwaitConnected(ctx context.Context, name string) error {
	return process.Await(ctx, name+" to connect", func(ctx context.Context) error {
		status, err := f.ClusterStatus(ctx, name)
		if err != nil {
			return err
		}
		connected := meta.FindStatusCondition(status.Conditions, fleetv1.ConditionConnected)
		if connected == nil {
			return errors.New("the hub has not reported on it")
		}
		if connected.Status != metav1.ConditionTrue {
			return errors.New(connected.Message)
		}
		return nil
	})
}

// Logs returns what the hub, or a member's agent, has logged. On kind, Kill discards that.
func (f *Fleet) Logs(ctx context.Context, name string) (string, error) {
	p, err := f.program(name)
	if err != nil {
		return "", err
	}
	return f.provider.logs(ctx, p)
}

// Crashes counts the times that the hub, or a member's agent, exited by itself and was restarted.
// On kind, Kill resets the count.
func (f *Fleet) Crashes(ctx context.Context, name string) (int, error) {
	p, err := f.program(name)
	if err != nil {
		return 0, err
	}
	return f.provider.crashes(ctx, p)
}

// Metrics returns what Prometheus would scrape from the hub, or from a member's agent, of a local fleet.
func (f *Fleet) Metrics(ctx context.Context, name string) (string, error) {
	local, err := f.localProgram(name)
	if err != nil {
		return "", err
	}
	return local.get(ctx, "/metrics")
}

// Usage returns the memory and CPU time of the hub, or of a member's agent and its workers, in a local fleet.
func (f *Fleet) Usage(name string) (process.Usage, error) {
	local, err := f.localProgram(name)
	if err != nil {
		return process.Usage{}, err
	}
	return local.Usage()
}

func (f *Fleet) localProgram(name string) (*localProgram, error) {
	p, err := f.program(name)
	if err != nil {
		return nil, err
	}
	local, ok := f.provider.(*localProvider)
	if !ok {
		return nil, errors.New("only the programs of a local fleet can be measured")
	}
	return local.program(p), nil
}
