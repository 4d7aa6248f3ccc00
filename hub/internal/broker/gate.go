package broker

import (
	"cmp"
	"encoding/base64"
	"time"

	"github.com/nats-io/nkeys"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"

	"pennant.dev/pennant/messaging"
)

// Anyone can make a key, so those that are not enrolled come in slowly and do not stay.
const (
	strangersPerSecond = 20
	strangerBurst      = 200
	strangerStay       = time.Minute
)

const (
	// agentSeats leaves room for the two pods of an upgrade, each with a dead link that it has replaced.
	agentSeats = 4
	// visitorSeats is twice the sessions that an agent lets one request have.
	visitorSeats = 16
	// banTime is how long a party that misbehaves stays out.
	banTime = time.Minute
)

// gate decides who may connect, and to which subjects.
type gate struct {
	options   Options
	strangers *rate.Limiter
	banned    *cache.Expiring
}

// pass is what one connection may do.
type pass struct {
	messaging.Permissions
	// Until, if set, is when the connection ends.
	Until time.Time
	// Seats, if set, is how many connections its party may have. One more closes the oldest.
	Seats int
}

// claim is who a connection says that it is.
type claim struct {
	// name is that of the cluster that it speaks for, or empty in order to enrol.
	name string
	key  string
}

// party is what the connection's subjects call it.
func (c claim) party() string { return cmp.Or(c.name, c.key) }

func newGate(options Options) *gate {
	return &gate{options: options, strangers: rate.NewLimiter(strangersPerSecond, strangerBurst), banned: cache.NewExpiring()}
}

// decide says what the holder of a key may do under a name. It changes nothing, since
// it is also asked about connections that are already open.
func (g *gate) decide(name, key string) (pass, bool) {
	request, visiting := messaging.ParseExecUser(name)
	switch _, banned := g.banned.Get(claim{name, key}.party()); {
	case banned || key == "":
		return pass{}, false
	case name == "":
		return pass{Permissions: messaging.EnrolPermissions(key), Until: time.Now().Add(strangerStay)}, true
	case visiting && g.options.Visitor != nil:
		cluster, until := g.options.Visitor(request, key)
		return pass{Permissions: messaging.ExecPermissions(cluster, request), Until: until, Seats: visitorSeats}, cluster != ""
	case g.options.KeyOf(name) == key:
		return pass{Permissions: messaging.ClusterPermissions(name), Seats: agentSeats}, true
	default:
		return pass{}, false
	}
}

// admit is decide for a new connection, which has proved its key.
func (g *gate) admit(who claim) (pass, bool) {
	granted, ok := g.decide(who.name, who.key)
	return granted, ok && (who.name != "" || g.strangers.Allow())
}

// ban keeps a party out for a while, and says whether it was in good standing.
func (g *gate) ban(party string) bool {
	_, already := g.banned.Get(party)
	if !already {
		g.banned.Set(party, nil, banTime)
	}
	return !already
}

func signed(key string, nonce []byte, signature string) bool {
	if len(nonce) == 0 || !nkeys.IsValidPublicUserKey(key) {
		return false
	}
	public, err := nkeys.FromPublicKey(key)
	if err != nil {
		return false
	}
	raw, err := base64.RawURLEncoding.DecodeString(signature)
	return err == nil && public.Verify(nonce, raw) == nil
}
