// Package link tracks the state of the agent's connection to the hub, so that someone at the site can find out why it is down.
package link

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
)

// Monitor derives the link's state from the latest enrolment and session. The zero value is ready for use.
type Monitor struct {
	mu        sync.Mutex
	cluster   string
	session   *msgclient.Session
	enrolment error
	last      agentv1.Link
}

// SetEnrolment records the result of an attempt to enrol.
func (m *Monitor) SetEnrolment(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.enrolment = err
}

// SetSession records the current session.
func (m *Monitor) SetSession(cluster string, session *msgclient.Session) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cluster, m.session = cluster, session
}

// Link returns the link's state. Since is the time of the first call that saw the link go up or down.
func (m *Monitor) Link() agentv1.Link {
	m.mu.Lock()
	defer m.mu.Unlock()
	failure := cmp.Or(m.enrolment, msgclient.ErrConnecting)
	if m.session != nil {
		failure = m.session.LastError()
	}

	link := agentv1.Link{Cluster: m.cluster, State: StateOf(failure), Since: m.last.Since}
	refused := link.State == agentv1.LinkKeyRefused
	switch {
	case refused && messaging.CodeOf(m.enrolment) == messaging.CodePending:
		link.State, link.Cause = agentv1.LinkAwaitingAcceptance, messaging.Truncate(m.enrolment.Error())
	case refused && StateOf(m.enrolment) == agentv1.LinkTokenRefused:
		link.Cause = messaging.Truncate(failure.Error() + ", and enrolling again with its token failed: " + m.enrolment.Error())
	case failure != nil:
		link.Cause = messaging.Truncate(failure.Error())
	}
	if link.Since.IsZero() || (link.State == agentv1.LinkConnected) != (m.last.State == agentv1.LinkConnected) {
		link.Since = metav1.NewTime(time.Now())
	}
	m.last = link
	return link
}

// StateOf classifies a failure to reach the hub. Each state calls for a different fix.
func StateOf(err error) agentv1.LinkState {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	network, isNetwork := errors.AsType[net.Error](err)
	code := messaging.CodeOf(err)
	switch {
	case err == nil:
		return agentv1.LinkConnected
	case errors.Is(err, msgclient.ErrConnecting):
		return agentv1.LinkConnecting
	case errors.Is(err, messaging.ErrUnknownKey):
		return agentv1.LinkKeyRefused
	case code == messaging.CodeUnavailable:
		return agentv1.LinkHubUnavailable
	case code == messaging.CodePending:
		return agentv1.LinkAwaitingAcceptance
	case code == messaging.CodeIdentityConflict:
		return agentv1.LinkIdentityConflict
	case errors.Is(err, msgclient.ErrLinkLost):
		return agentv1.LinkLost
	case code != "" && code != messaging.CodeInvalid:
		return agentv1.LinkTokenRefused
	case has[*net.DNSError](err):
		return agentv1.LinkNameNotResolved
	case errors.Is(err, syscall.ECONNREFUSED):
		return agentv1.LinkRefused
	case isInvalid && invalid.Reason == x509.Expired:
		return agentv1.LinkCertificateExpired
	case isInvalid || has[x509.HostnameError](err) || has[x509.UnknownAuthorityError](err) || errors.Is(err, messaging.ErrUntrustedCA):
		return agentv1.LinkCertificateRejected
	case isNetwork && network.Timeout() || isAny(err, context.DeadlineExceeded, nats.ErrTimeout, syscall.EHOSTUNREACH, syscall.ENETUNREACH):
		return agentv1.LinkNoAnswer
	default:
		return agentv1.LinkFailed
	}
}

func has[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
