package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
)

// restore takes a snapshot of the hub's etcd amid the other faults, goes on editing, and puts the snapshot back.
// No cluster may change until the lost edits are made again. awaitMended returns once no other fault is in force.
func (s *soak) restore(ctx context.Context, f fault, draws *rand.Rand, awaitMended func()) error {
	putBack, err := s.snapshot(ctx)
	if err != nil {
		return err
	}
	// A restored hub rightly sends what a cluster has never heard of, so all that the snapshot asks for is delivered first.
	awaitMended()
	if err := s.converge(ctx); err != nil {
		return err
	}
	if err := s.editAfterSnapshot(ctx, f, draws); err != nil {
		return err
	}
	before, err := s.inventory(ctx)
	if err != nil {
		return err
	}
	// One agent restarts too, so what protects its cluster must have been stored there.
	if err := s.killed(ctx, f.member, func() error { return s.withoutHub(ctx, putBack) }); err != nil {
		return err
	}
	if err := s.expectHeld(ctx, f.member, before); err != nil {
		return err
	}
	return s.redoEdits(ctx, f.member)
}

func (s *soak) snapshot(ctx context.Context) (putBack func(context.Context) error, err error) {
	if err := await(ctx, "the edits to be stored", s.storeAll); err != nil {
		return nil, err
	}
	defer s.lock(apiServerOf(fleet.Hub))()
	s.note("taking a snapshot of the hub's etcd")
	return s.Fleet.Local(fleet.Hub).Backup(ctx)
}

// editAfterSnapshot makes the edits that the restore will lose. Plain gets only a new password, and steady
// only a cordon and a hotfix, so that no other change to the App can be what holds the hub back.
func (s *soak) editAfterSnapshot(ctx context.Context, f fault, draws *rand.Rand) error {
	s.editLog.enter(eager, edition{})
	s.editLog.enter(guarded, edition{clusters: s.Members})
	// Two edits are later made again as one, which leaves the hub's counters behind those of the clusters.
	for range 2 {
		s.editLog.rotations.Add(1)
		s.editLog.enter(staged, edition{clusters: s.Members})
		left := draws.IntN(len(s.Members))
		s.editLog.enter(roaming, edition{clusters: slices.Delete(slices.Clone(s.Members), left, left+1)})
		if err := s.converge(ctx); err != nil {
			return err
		}
	}
	if err := s.cordon(ctx, f.member); err != nil {
		return err
	}
	if err := await(ctx, "the cordon to reach "+f.member, func(ctx context.Context) error {
		chart, err := s.steadyChart(ctx, f.member)
		if err == nil && (chart.Spec.Gate.Cordon == nil || chart.Status.ObservedGeneration != chart.Generation) {
			return errors.New("the agent has not acted on it")
		}
		return err
	}); err != nil {
		return err
	}
	return s.editByHand(ctx, f)
}

func (s *soak) cordon(ctx context.Context, member string) error {
	s.note("cordoning %s on %s", steady, member)
	_, err := s.Fleet.Pennant(ctx, "cordon", member, "--app", steady, "--reason", "hotfix")
	return err
}

func (s *soak) steadyChart(ctx context.Context, member string) (*agentv1.Chart, error) {
	var chart agentv1.Chart
	return &chart, s.Fleet.Cluster(member).Get(ctx, client.ObjectKey{Namespace: fleet.Namespace, Name: "default." + steady}, &chart)
}

// withoutHub stops both replicas for as long as it takes to put the snapshot back.
func (s *soak) withoutHub(ctx context.Context, putBack func(context.Context) error) error {
	meanwhile := func() error {
		s.note("putting the snapshot back")
		return putBack(ctx)
	}
	return s.broken(ctx, "both replicas of the hub", meanwhile,
		func() error { return eachReplica(ctx, s.Fleet.Kill) },
		func(ctx context.Context) error { return eachReplica(ctx, s.Fleet.Start) })
}

// inventory describes what the Apps have on every cluster. Any write to one of their objects changes it, and so does a cordon.
func (s *soak) inventory(ctx context.Context) (sets.Set[string], error) {
	found := sets.New[string]()
	for _, member := range s.Members {
		add := func(kind string, object client.Object) {
			if slices.Contains(apps, object.GetNamespace()) {
				found.Insert(fmt.Sprintf("%s: %s %s at %s", member, kind, client.ObjectKeyFromObject(object), object.GetResourceVersion()))
			}
		}
		var configMaps corev1.ConfigMapList
		var secrets corev1.SecretList
		site := s.Fleet.Cluster(member)
		chart, err := s.steadyChart(ctx, member)
		if err := errors.Join(err, site.List(ctx, &configMaps, client.HasLabels{"chaos"}),
			site.List(ctx, &secrets, onlyCopies)); err != nil {
			return nil, err
		}
		for _, object := range configMaps.Items {
			add("ConfigMap", &object)
		}
		for _, object := range secrets.Items {
			add("Secret", &object)
		}
		if chart.Spec.Gate.Cordon != nil {
			found.Insert(member + ": a cordon")
		}
	}
	return found, nil
}

// expectHeld waits until the restored hub calls the clusters Ahead, and two heartbeats more. No cluster may change meanwhile.
func (s *soak) expectHeld(ctx context.Context, cordoned string, before sets.Set[string]) error {
	unnoticed := await(ctx, "the restored hub to call the clusters Ahead", func(ctx context.Context) error {
		for _, member := range s.Members {
			want := []string{eager, staged, guarded, plain}
			if member == cordoned {
				want = append(want, steady)
			}
			ahead, err := s.aheadOn(ctx, member)
			if err != nil {
				return err
			}
			if !ahead.HasAll(want...) {
				return fmt.Errorf("%s is Ahead in %q, and should be in %q", member, sets.List(ahead), want)
			}
		}
		return nil
	})
	pause(ctx, 2*s.Heartbeat)
	after, err := s.inventory(ctx)
	if err == nil && !after.Equal(before) {
		err = fmt.Errorf("the restored hub changed the clusters: they lost %q, and gained %q",
			sets.List(before.Difference(after)), sets.List(after.Difference(before)))
	}
	return errors.Join(err, unnoticed)
}

// aheadOn returns the Apps that the hub holds back on a cluster because the cluster is ahead.
func (s *soak) aheadOn(ctx context.Context, member string) (sets.Set[string], error) {
	status, err := s.Fleet.ClusterStatus(ctx, member)
	ahead := sets.New[string]()
	for _, entry := range status.Apps {
		if entry.State == fleetv1.StateHeld && entry.Reason == fleetv1.ReasonAhead {
			ahead.Insert(entry.Name)
		}
	}
	return ahead, err
}

// redoEdits does what an operator would after a restore. It then ends the cordon, and creates the deleted App again.
func (s *soak) redoEdits(ctx context.Context, cordoned string) error {
	if err := s.cordon(ctx, cordoned); err != nil {
		return err
	}
	if err := await(ctx, "the edits to be stored again", s.storeAll); err != nil {
		return err
	}
	if err := s.resumeAhead(ctx); err != nil {
		return err
	}
	s.note("uncordoning %s", cordoned)
	if _, err := s.Fleet.Pennant(ctx, "uncordon", cordoned, "--app", steady); err != nil {
		return err
	}
	s.editLog.enter(eager, edition{clusters: s.Members})
	return s.converge(ctx)
}

// resumeAhead resumes each App that stays Ahead, once, and returns when none is.
func (s *soak) resumeAhead(ctx context.Context) error {
	pause(ctx, s.Heartbeat)
	resumed := sets.New(eager) // it has been deleted again
	return await(ctx, "no cluster to be Ahead", func(ctx context.Context) error {
		for _, member := range s.Members {
			ahead, err := s.aheadOn(ctx, member)
			if err != nil {
				return err
			}
			for app := range ahead.Difference(resumed) {
				s.note("resuming %s, which is Ahead on %s", app, member)
				if _, err := s.Fleet.Pennant(ctx, "rollout", "resume", app, "--yes"); err != nil {
					return err
				}
				resumed.Insert(app)
				s.count(func(tally *Tally) { tally.Resumes++ })
			}
			if len(ahead) > 0 {
				return fmt.Errorf("%s is Ahead in %q", member, sets.List(ahead))
			}
		}
		return nil
	})
}

// eachReplica acts on both replicas at once, since a standby that starts is not ready until the leader is.
func eachReplica(ctx context.Context, act func(context.Context, string) error) error {
	var group errgroup.Group
	for _, replica := range replicas {
		group.Go(func() error { return act(ctx, replica) })
	}
	return group.Wait()
}
