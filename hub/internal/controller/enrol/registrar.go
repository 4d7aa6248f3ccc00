// Package enrol binds clusters to keys: it spends join tokens, keeps their status,
// replaces keys, and tells the broker each cluster's key.
package enrol

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// Each attempt costs the API server a read, and anyone may make one.
const (
	attemptsPerSecond = 50
	attemptBurst      = 200
)

const lockStripes = 256

// Registrar implements msgserver.EnrolHandler.
type Registrar struct {
	client  client.Client
	cache   client.Reader
	clock   clock.PassiveClock
	limiter *rate.Limiter
	// byCluster orders attempts with the same UID, so that a cloned cluster sees the enrolment of the original.
	// byToken orders attempts with the same token, so that their status writes do not conflict. Lock byCluster first.
	byCluster, byToken keymutex.KeyMutex
}

// NewRegistrar returns a Registrar. Its client must have no cache, since a stale
// token could be spent twice. The keyring's cache must have been given to Index.
func NewRegistrar(live client.Client, keys *Keyring, clock clock.PassiveClock) *Registrar {
	return &Registrar{
		client: live, cache: keys.Cache, clock: clock, limiter: rate.NewLimiter(attemptsPerSecond, attemptBurst),
		byCluster: keymutex.NewHashed(lockStripes), byToken: keymutex.NewHashed(lockStripes),
	}
}

// Enrol spends a token on a key. The same key may ask again, however far the last attempt got, and is given the same answer.
func (r *Registrar) Enrol(ctx context.Context, key string, request messaging.EnrolRequest) (messaging.Enrolment, error) {
	if !r.limiter.Allow() {
		return messaging.Enrolment{}, messaging.Errorf(messaging.CodeUnavailable, "the hub is busy with other enrolments; try again")
	}
	if request.ClusterUID == "" || len(request.ClusterUID) > 64 {
		return messaging.Enrolment{}, messaging.Errorf(messaging.CodeInvalid, "the request must hold the UID of the kube-system namespace")
	}
	// Check the secret before taking a lock, so that a caller without it cannot delay others.
	if _, err := r.authenticate(ctx, request); err != nil {
		return messaging.Enrolment{}, err
	}
	defer lock(r.byCluster, string(request.ClusterUID))()
	a, err := r.spend(ctx, key, request)
	if err != nil {
		return messaging.Enrolment{}, err
	}
	// The agent connects as soon as it gets the reply, so wait until the broker's cache has the key.
	enrolment := messaging.Enrolment{Cluster: a.name, Pending: a.cluster.Spec.Identity.Key != key}
	return enrolment, wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		names, err := clustersWith(ctx, r.cache, key)
		return slices.Contains(names, a.name), err
	})
}

func lock(locks keymutex.KeyMutex, key string) (unlock func()) {
	locks.LockKey(key)
	return func() { _ = locks.UnlockKey(key) } // a hashed KeyMutex never fails
}

func (r *Registrar) spend(ctx context.Context, key string, request messaging.EnrolRequest) (a attempt, err error) {
	defer lock(r.byToken, request.TokenID)()
	isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, isRace, func() error {
		a, err = r.read(ctx, key, request)
		if err != nil {
			return err
		}
		if refusal := a.check(r.clock.Now()); refusal != nil {
			return r.refuse(ctx, a.token, refusal)
		}
		if a.key == a.cluster.Spec.Identity.RevokedKey {
			// The agent makes a new key by itself, so this refusal is not written to the token's status.
			return messaging.Errorf(messaging.CodeKeyRevoked, "the key was revoked, and cannot be enrolled again")
		}
		return r.complete(ctx, a)
	})
	return a, err
}

func (r *Registrar) read(ctx context.Context, key string, request messaging.EnrolRequest) (a attempt, err error) {
	a = attempt{key: key, uid: request.ClusterUID, cluster: &fleetv1.Cluster{}}
	a.token, err = r.authenticate(ctx, request)
	if err != nil {
		return a, err
	}
	a.name = cmp.Or(a.token.Spec.ClusterName, request.Name)
	if !a.validName() {
		return a, nil
	}
	a.cluster.Name = a.name
	if err := r.client.Get(ctx, client.ObjectKey{Name: a.name}, a.cluster); client.IgnoreNotFound(err) != nil {
		return a, fmt.Errorf("reading the Cluster: %w", err)
	}
	names, err := clustersWith(ctx, r.cache, key, string(a.uid))
	a.duplicates = slices.DeleteFunc(names, func(name string) bool { return name == a.name })
	return a, err
}

func (r *Registrar) authenticate(ctx context.Context, request messaging.EnrolRequest) (*fleetv1.JoinToken, error) {
	token := &fleetv1.JoinToken{}
	if len(validation.IsDNS1123Subdomain(request.TokenID)) == 0 {
		if err := r.client.Get(ctx, client.ObjectKey{Name: request.TokenID}, token); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading the JoinToken: %w", err)
		}
	}
	if subtle.ConstantTimeCompare([]byte(token.Spec.SecretHash), []byte(messaging.HashSecret(request.Secret))) != 1 {
		return nil, messaging.Errorf(messaging.CodeTokenInvalid,
			"the hub knows no such join token: it was altered, or has been deleted; make another with 'pennant token create NAME'")
	}
	return token, nil
}

// complete counts a use of the token, writes the key to the Cluster, and marks the use as finished. It skips the steps that an
// earlier attempt took. The use is counted first, so that a crash cannot let in more clusters than the token allows.
func (r *Registrar) complete(ctx context.Context, a attempt) error {
	status := &a.token.Status
	if !a.counted() && !a.redundant() {
		status.Uses++
		status.UsedBy = append(status.UsedBy, a.uid)
		status.Unfinished = append(status.Unfinished, a.key)
		if !a.token.Shared() {
			status.Refusal = ""
		}
		if err := r.client.Status().Update(ctx, a.token); err != nil {
			return fmt.Errorf("counting a use of the token: %w", err)
		}
	}
	if !a.unfinished() {
		return nil
	}
	if err := r.bind(ctx, a); apierrors.IsInvalid(err) {
		return r.refuse(ctx, a.token, messaging.Errorf(messaging.CodeInvalid, "the token cannot be used; make another: %v", err))
	} else if err != nil {
		return fmt.Errorf("binding the Cluster: %w", err)
	}
	before := a.token.DeepCopy()
	status.Unfinished = slices.DeleteFunc(status.Unfinished, func(key string) bool { return key == a.key })
	if err := r.client.Status().Patch(ctx, a.token, client.MergeFrom(before)); err != nil {
		return fmt.Errorf("finishing the enrolment: %w", err)
	}
	return nil
}

// refuse writes the reason to the token's status, for the user who is waiting for the cluster, and returns it.
func (r *Registrar) refuse(ctx context.Context, token *fleetv1.JoinToken, refusal error) error {
	if token.Status.Refusal != refusal.Error() {
		before := token.DeepCopy()
		token.Status.Refusal = refusal.Error()
		if err := r.client.Status().Patch(ctx, token, client.MergeFrom(before)); err != nil {
			return fmt.Errorf("noting a refusal: %w", err)
		}
	}
	return refusal
}

func (r *Registrar) bind(ctx context.Context, a attempt) error {
	cluster, before := a.cluster, a.cluster.DeepCopy()
	cluster.Labels = labels.Merge(cluster.Labels, a.token.Spec.Labels)
	cluster.Spec.Identity = a.identity()
	if cluster.ResourceVersion == "" {
		return r.client.Create(ctx, cluster)
	}
	return r.client.Patch(ctx, cluster, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
