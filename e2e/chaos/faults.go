package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
)

// The kinds of fault.
const (
	leaderKill = "leader kill"
	// failover is a kill of the leader that lasts until the standby leads.
	failover    = "failover"
	standbyKill = "standby kill"
	agentKill   = "agent kill"
	cut         = "cut"
	// silence is a cut that lasts until the hub has noticed it.
	silence = "silence"
	// isolation is a cut that lasts until the agent, restarted with no hub, has repaired a hand edit.
	isolation    = "isolation"
	hubOutage    = "hub API outage"
	memberOutage = "member API outage"
	// restore puts the hub's etcd back to a snapshot.
	restore = "restore"
)

// deck is dealt, shuffled, again and again. So even a short soak meets every kind.
var deck = []string{
	leaderKill, failover, standbyKill, agentKill, agentKill, agentKill, cut, silence, isolation, hubOutage, memberOutage, restore,
}

var replicas = []string{fleet.Hub, fleet.SecondHub}

type fault struct {
	kind, member string
	// after is the wait since the last edit, and gap that until the next.
	after, lasts, gap time.Duration
	// spare is the object that an isolation or a restore edits by hand.
	spare int
}

func plan(draws *rand.Rand, members []string, count int) []fault {
	upTo := func(longest time.Duration) time.Duration { return time.Duration(draws.Int64N(int64(longest))) }
	faults, cards := make([]fault, count), slices.Clone(deck)
	handEdits := 0
	for i := range faults {
		if i%len(cards) == 0 {
			draws.Shuffle(len(cards), func(a, b int) { cards[a], cards[b] = cards[b], cards[a] })
		}
		faults[i] = fault{
			kind: cards[i%len(cards)], member: members[draws.IntN(len(members))],
			after: upTo(400 * time.Millisecond), lasts: upTo(2 * time.Second), gap: upTo(800 * time.Millisecond),
		}
		if faults[i].kind == isolation || faults[i].kind == restore {
			faults[i].spare = handEdits % spares
			handEdits++
		}
	}
	return faults
}

// inflict returns once the fault has been mended.
func (s *soak) inflict(ctx context.Context, f fault) error {
	wait := func() error {
		pause(ctx, f.lasts)
		return nil
	}
	switch f.kind {
	case leaderKill, failover, standbyKill:
		return s.killReplica(ctx, f.kind, wait)
	case agentKill:
		return s.killed(ctx, f.member, wait)
	case hubOutage:
		return s.withoutAPIServer(ctx, fleet.Hub, wait)
	case memberOutage:
		return s.withoutAPIServer(ctx, f.member, wait)
	case silence:
		return s.cutOff(ctx, f.member, func() error { return s.awaitSilence(ctx, f.member) })
	case isolation:
		return s.cutOff(ctx, f.member, func() error { return s.awaitLoneRepair(ctx, f) })
	default:
		return s.cutOff(ctx, f.member, wait)
	}
}

// killReplica kills the hub's leader or its standby. The two may be dead at once.
func (s *soak) killReplica(ctx context.Context, kind string, wait func() error) error {
	if kind != standbyKill {
		defer s.lock("the leader")() // the Lease goes on naming a leader that another fault has killed
	}
	var leader, standby string
	if err := await(ctx, "the hub's Lease", func(ctx context.Context) (err error) {
		leader, standby, err = s.Fleet.HubRoles(ctx)
		return err
	}); err != nil {
		return err
	}
	switch kind {
	case standbyKill:
		return s.killed(ctx, standby, wait)
	case failover:
		return s.killed(ctx, leader, func() error { return s.awaitLeader(ctx, standby) })
	default:
		return s.killed(ctx, leader, wait)
	}
}

func (s *soak) awaitLeader(ctx context.Context, replica string) error {
	return await(ctx, replica+" to take over", func(ctx context.Context) error {
		leader, _, err := s.Fleet.HubRoles(ctx)
		if err == nil && leader != replica {
			return fmt.Errorf("%s still holds the Lease", leader)
		}
		return err
	})
}

func (s *soak) killed(ctx context.Context, name string, meanwhile func() error) error {
	return s.broken(ctx, "the process of "+name, meanwhile,
		func() error { return s.Fleet.Kill(ctx, name) },
		func(ctx context.Context) error { return s.Fleet.Start(ctx, name) })
}

func (s *soak) cutOff(ctx context.Context, member string, meanwhile func() error) error {
	return s.broken(ctx, "the link of "+member, meanwhile,
		func() error { return s.Fleet.Cut(ctx, member) },
		func(ctx context.Context) error { return s.Fleet.Heal(ctx, member) })
}

func (s *soak) withoutAPIServer(ctx context.Context, name string, meanwhile func() error) error {
	local := s.Fleet.Local(name)
	return s.broken(ctx, apiServerOf(name), meanwhile, func() error {
		local.StopAPIServer()
		return nil
	}, local.StartAPIServer)
}

func apiServerOf(cluster string) string { return "the API server of " + cluster }

// lock keeps other faults away from something until unlock is called.
func (s *soak) lock(what string) (unlock func()) {
	stored, _ := s.locks.LoadOrStore(what, &sync.Mutex{})
	mutex := stored.(*sync.Mutex)
	mutex.Lock()
	return mutex.Unlock
}

// broken keeps something broken while meanwhile runs, and mends it even if the soak has failed.
// Mending may have to wait for other faults: a hub cannot start without its API server.
func (s *soak) broken(ctx context.Context, what string, meanwhile, damage func() error, mend func(context.Context) error) error {
	defer s.lock(what)()

	s.note("breaking %s", what)
	if err := damage(); err != nil {
		return err
	}
	defer s.note("mended %s", what)
	return errors.Join(meanwhile(), await(context.WithoutCancel(ctx), what+" to come back", mend))
}

func (s *soak) awaitSilence(ctx context.Context, member string) error {
	return await(ctx, "the hub to call "+member+" silent", func(ctx context.Context) error {
		status, err := s.Fleet.ClusterStatus(ctx, member)
		if err == nil && (!meta.IsStatusConditionFalse(status.Conditions, fleetv1.ConditionConnected) || status.LastSeen == nil) {
			return fmt.Errorf("its conditions are %v", status.Conditions)
		}
		return err
	})
}

func (s *soak) awaitLoneRepair(ctx context.Context, f fault) error {
	site := s.Fleet.Cluster(f.member)
	spare := f.spareObject()
	if err := s.killed(ctx, f.member, func() error { return s.editByHand(ctx, f) }); err != nil {
		return err
	}
	return await(ctx, f.member+" to repair "+spare.Name+" with no hub", func(ctx context.Context) error {
		err := site.Get(ctx, client.ObjectKeyFromObject(spare), spare)
		if err == nil && spare.Data["intact"] != "true" {
			return errors.New("it is still as it was edited")
		}
		return err
	})
}

func (s *soak) editByHand(ctx context.Context, f fault) error {
	patch := client.RawPatch(types.MergePatchType, []byte(`{"data":{"intact":"false"}}`))
	return await(ctx, "a hand edit to be stored", func(ctx context.Context) error {
		return s.Fleet.Cluster(f.member).Patch(ctx, f.spareObject(), patch)
	})
}

func (f fault) spareObject() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: steady, Name: spareName(f.spare)}}
}

func spareName(number int) string { return fmt.Sprintf("spare-%d", number) }
