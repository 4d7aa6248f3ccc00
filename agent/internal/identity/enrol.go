package identity

import (
	"cmp"
	"context"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nkeys"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	msgclient "pennant.dev/pennant/messaging/client"
)

const tokenKey = "token"

// attempt is the last try at enrolling, so that a token is neither hammered nor
// its refusal logged twice.
type attempt struct {
	token   string
	next    time.Time
	backoff wait.Backoff
	outcome string
}

// enrolIfDue tries a token that is new, or the spent one if the key has stopped
// working: a restored hub may know the one and not the other.
func (k *Keeper) enrolIfDue(ctx context.Context) error {
	text, err := readKey(ctx, k.Client, client.ObjectKey{Namespace: k.Namespace, Name: k.TokenSecret}, tokenKey)
	if err != nil {
		return err
	}
	digest := blob.Digest([]byte(text))
	if k.tried.token != digest {
		k.tried = attempt{token: digest}
	}
	needed := k.known.cluster == "" || text != "" && digest != k.known.spent
	if time.Now().Before(k.tried.next) {
		return nil
	}
	rejected := k.unrecognised.Swap(false)
	if !rejected && !needed {
		return nil
	}

	enrolled, pending, err := k.enrol(ctx, text)
	if messaging.CodeOf(err) == messaging.CodeKeyRevoked {
		return k.replaceRevokedKey(ctx)
	}
	if err == nil {
		if err := k.update(ctx, enrolled); err != nil {
			return err
		}
	}
	k.pending.Store(pending)
	if pending {
		err = messaging.Errorf(messaging.CodePending, "key %s waits to be accepted; run 'pennant accept %s' against the hub",
			enrolled.publicKey(), enrolled.cluster)
	}
	k.tell(err)
	if err != nil {
		k.postpone(ctx, err)
		return nil
	}
	k.tried = attempt{token: digest}
	logr.FromContextOrDiscard(ctx).Info("Enrolled with the hub", "cluster", enrolled.cluster)
	return nil
}

func (k *Keeper) tell(outcome error) {
	if k.Tried != nil {
		k.Tried(outcome)
	}
}

// replaceRevokedKey stores a key for the next attempt to use.
func (k *Keeper) replaceRevokedKey(ctx context.Context) (err error) {
	renewed := k.known
	if renewed.next, err = newSeed(); err != nil {
		return err
	}
	logr.FromContextOrDiscard(ctx).Info("The agent's key was revoked, so it enrols a new one")
	return k.update(ctx, renewed)
}

func (k *Keeper) enrol(ctx context.Context, text string) (enrolled record, pending bool, err error) {
	if text == "" {
		return enrolled, false, messaging.Errorf(messaging.CodeTokenInvalid,
			"there is no join token; make one with 'pennant token create NAME', and store it in Secret %s/%s under the key %q",
			k.Namespace, k.TokenSecret, tokenKey)
	}
	token, err := messaging.ParseToken(text)
	if err != nil {
		return enrolled, false, err
	}
	// With a spent token, what the hub has said since then stands.
	enrolled, name := k.known, ""
	if digest := blob.Digest([]byte(text)); digest != enrolled.spent {
		if name, err = k.Name.resolve(ctx, k.Client, k.Namespace); err != nil {
			return enrolled, false, err
		}
		enrolled = enrolled.at(token.Endpoint)
		enrolled.spent = digest
	}

	seed := enrolled.seed
	if usable(enrolled.next) {
		seed = enrolled.next
	}
	key, _ := nkeys.FromSeed([]byte(seed)) // load has checked it
	token.Endpoint = k.dialled(enrolled.route())
	enrolment, err := msgclient.Enrol(ctx, token, key, enrolled.clusterUID, cmp.Or(name, enrolled.cluster))
	enrolled.cluster = enrolment.Cluster
	return enrolled.promote(seed), enrolment.Pending, err
}

// postpone sets the time of the next try: soon if the hub was out of reach, and
// much later if it said no. An agent that waits to be accepted needs no other try
// than that of its session.
func (k *Keeper) postpone(ctx context.Context, err error) {
	log := logr.FromContextOrDiscard(ctx)
	code := messaging.CodeOf(err)
	refused := code != "" && code != messaging.CodeUnavailable

	if k.tried.next.IsZero() {
		k.tried.backoff = k.newBackoff()
	}
	delay, outcome := k.tried.backoff.Step(), "out of reach"
	if refused {
		delay, outcome = wait.Jitter(refusedRetry*k.Pace/2, 1), err.Error()
	}
	if code == messaging.CodePending {
		delay = wait.Jitter(pendingRetry*k.Pace/2, 1)
	}
	switch {
	case outcome == k.tried.outcome || ctx.Err() != nil:
	case code == messaging.CodePending:
		log.Info("Enrolled with the hub, and waiting to be accepted", "cause", err.Error())
	case refused:
		log.Error(err, "Cannot enrol", "reason", code)
	default:
		log.Info("Cannot reach the hub to enrol; still trying", "cause", err.Error())
	}
	k.tried.next, k.tried.outcome = time.Now().Add(delay), outcome
}
