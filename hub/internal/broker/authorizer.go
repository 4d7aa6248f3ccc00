package broker

import (
	"cmp"
	"encoding/base64"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"

	"pennant.dev/pennant/messaging"
)

const (
	// Anyone can make a key, so connections that only enrol are rate-limited and short-lived.
	enrolPerSecond = 20
	enrolBurst     = 200
	enrolLifetime  = time.Minute

	// maxAgentConnections leaves room for the two pods of an upgrade, each with a dead connection that it has replaced.
	maxAgentConnections = 4
	// maxExecConnections is twice the number of sessions that an agent allows for one AccessRequest.
	maxExecConnections = 16
	// banDuration is how long a principal that misbehaves may not connect.
	banDuration = time.Minute
)

// authorizer decides who may connect, and which subjects they may use.
type authorizer struct {
	options    Options
	enrolments *rate.Limiter
	banned     *cache.Expiring
}

// permissions are what one connection may do.
type permissions struct {
	messaging.Permissions
	// Expires, if set, is when the connection is closed.
	Expires time.Time
	// MaxConnections, if set, is how many connections the principal may have. One more closes the oldest.
	MaxConnections int
}

// identity is the name and key that a connection presents. The name is a cluster's or an exec user's, or is empty in order to enrol.
type identity struct{ name, key string }

// principal is what bans and connection limits apply to: the name, or the key if there is no name.
func (id identity) principal() string { return cmp.Or(id.name, id.key) }

// authorize returns an identity's permissions. It has no side effects, so it can also be asked about open connections.
func (a *authorizer) authorize(id identity) (permissions, bool) {
	request, isExec := messaging.ParseExecUser(id.name)
	_, banned := a.banned.Get(id.principal())
	switch {
	case banned || id.key == "":
		return permissions{}, false
	case id.name == "":
		return permissions{Permissions: messaging.EnrolPermissions(id.key), Expires: time.Now().Add(enrolLifetime)}, true
	case isExec && a.options.ExecGrant != nil:
		cluster, expires := a.options.ExecGrant(request, id.key)
		return permissions{messaging.ExecPermissions(cluster, request), expires, maxExecConnections}, cluster != ""
	case a.options.KeyOf(id.name) == id.key:
		return permissions{Permissions: messaging.ClusterPermissions(id.name), MaxConnections: maxAgentConnections}, true
	default:
		return permissions{}, false
	}
}

// authorizeNew is authorize for a new connection whose signature has been verified. It also applies the rate limit on enrolments.
func (a *authorizer) authorizeNew(id identity) (permissions, bool) {
	granted, ok := a.authorize(id)
	return granted, ok && (id.name != "" || a.enrolments.Allow())
}

// ban refuses a principal's connections for banDuration. It returns false if the principal is already banned.
func (a *authorizer) ban(principal string) bool {
	_, already := a.banned.Get(principal)
	if !already {
		a.banned.Set(principal, nil, banDuration)
	}
	return !already
}

func verifySignature(key string, nonce []byte, signature string) bool {
	raw, err := base64.RawURLEncoding.DecodeString(signature)
	return err == nil && len(nonce) > 0 && messaging.SignedBy(key, nonce, raw)
}
