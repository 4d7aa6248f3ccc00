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

// attempt is the last attempt to enrol. It spaces out retries, and prevents the same failure from being logged twice.
type attempt struct {
	token   string
	next    time.Time
	backoff wait.Backoff
	outcome string
}

// enrolIfDue enrols with a new token. It also retries the used token if the hub rejects the key,
// because a restored hub may know the token but not the key.
func (m *Manager) enrolIfDue(ctx context.Context) error {
	text, err := readKey(ctx, m.Client, client.ObjectKey{Namespace: m.Namespace, Name: m.TokenSecret}, tokenKey)
	if err != nil {
		return err
	}
	digest := blob.Digest([]byte(text))
	if m.lastAttempt.token != digest {
		m.lastAttempt = attempt{token: digest}
	}
	needed := m.current.cluster == "" || text != "" && digest != m.current.usedToken
	if time.Now().Before(m.lastAttempt.next) {
		return nil
	}
	rejected := m.keyRejected.Swap(false)
	if !rejected && !needed {
		return nil
	}

	enrolled, pending, err := m.enrol(ctx, text)
	if messaging.CodeOf(err) == messaging.CodeKeyRevoked {
		return m.replaceRevokedKey(ctx)
	}
	if err == nil {
		if err := m.update(ctx, enrolled); err != nil {
			return err
		}
	}
	m.pending.Store(pending)
	if pending {
		err = messaging.Errorf(messaging.CodePending, "key %s waits to be accepted; run 'pennant accept %s' against the hub",
			enrolled.publicKey(), enrolled.cluster)
	}
	m.notify(err)
	if err != nil {
		m.scheduleRetry(ctx, err)
		return nil
	}
	m.lastAttempt = attempt{token: digest}
	logr.FromContextOrDiscard(ctx).Info("Enrolled with the hub", "cluster", enrolled.cluster)
	return nil
}

func (m *Manager) notify(outcome error) {
	if m.OnEnrolment != nil {
		m.OnEnrolment(outcome)
	}
}

// replaceRevokedKey stores a key for the next attempt to use.
func (m *Manager) replaceRevokedKey(ctx context.Context) (err error) {
	renewed := m.current
	if renewed.next, err = newSeed(); err != nil {
		return err
	}
	logr.FromContextOrDiscard(ctx).Info("The agent's key was revoked, so it enrols a new one")
	return m.update(ctx, renewed)
}

func (m *Manager) enrol(ctx context.Context, text string) (enrolled record, pending bool, err error) {
	if text == "" {
		return enrolled, false, messaging.Errorf(messaging.CodeTokenInvalid,
			"there is no join token; make one with 'pennant token create NAME', and store it in Secret %s/%s under the key %q",
			m.Namespace, m.TokenSecret, tokenKey)
	}
	token, err := messaging.ParseToken(text)
	if err != nil {
		return enrolled, false, err
	}
	// A used token's endpoint may be out of date, so only a new token replaces the stored endpoint.
	enrolled, name := m.current, ""
	if digest := blob.Digest([]byte(text)); digest != enrolled.usedToken {
		if name, err = m.Name.resolve(ctx, m.Client, m.Namespace); err != nil {
			return enrolled, false, err
		}
		enrolled = enrolled.withEndpoint(token.Endpoint)
		enrolled.usedToken = digest
	}

	seed := enrolled.seed
	if usable(enrolled.next) {
		seed = enrolled.next
	}
	key, _ := nkeys.FromSeed([]byte(seed)) // load has checked it
	token.Endpoint = m.siteEndpoint(enrolled.dialEndpoint())
	enrolment, err := msgclient.Enrol(ctx, token, key, enrolled.clusterUID, cmp.Or(name, enrolled.cluster))
	enrolled.cluster = enrolment.Cluster
	return enrolled.promote(seed), enrolment.Pending, err
}

// scheduleRetry sets the time of the next attempt: soon if the hub was unreachable, and later if it refused.
// An enrolment that awaits acceptance is retried rarely, since the session connects as soon as it is accepted.
func (m *Manager) scheduleRetry(ctx context.Context, err error) {
	log := logr.FromContextOrDiscard(ctx)
	code := messaging.CodeOf(err)
	refused := code != "" && code != messaging.CodeUnavailable

	if m.lastAttempt.next.IsZero() {
		m.lastAttempt.backoff = m.newBackoff()
	}
	delay, outcome := m.lastAttempt.backoff.Step(), "out of reach"
	if refused {
		delay, outcome = wait.Jitter(refusedRetry*m.BaseDelay/2, 1), err.Error()
	}
	if code == messaging.CodePending {
		delay = wait.Jitter(pendingRetry*m.BaseDelay/2, 1)
	}
	switch {
	case outcome == m.lastAttempt.outcome || ctx.Err() != nil:
	case code == messaging.CodePending:
		log.Info("Enrolled with the hub, and waiting to be accepted", "cause", err.Error())
	case refused:
		log.Error(err, "Cannot enrol", "reason", code)
	default:
		log.Info("Cannot reach the hub to enrol; still trying", "cause", err.Error())
	}
	m.lastAttempt.next, m.lastAttempt.outcome = time.Now().Add(delay), outcome
}
