package identity

import (
	"slices"
	"sync"

	"github.com/nats-io/nkeys"

	"pennant.dev/pennant/messaging"
)

// custodian implements msgclient.CredentialStore for one session. It hands out what is
// stored, and holds the hub's advice until the Keeper has stored that too.
type custodian struct {
	// dialled turns the stored endpoint into this site's way to the hub.
	dialled      func(messaging.Endpoint) messaging.Endpoint
	ownAddresses bool

	mu      sync.Mutex
	stored  record
	custody messaging.CredentialState
	// turn is the index of the key to try, and using the key that was last handed out.
	turn  int
	using string
	news  news
}

// news is what one reply from the hub says, and shows.
type news struct {
	// seed and address have just worked. The address is empty if it is the site's own.
	seed, address string
	endpoint      *messaging.Endpoint
	rotate        bool
}

// keep takes the record that is now stored, and says whether the hub should hear of it.
func (c *custodian) keep(r record) (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r == c.stored {
		return false
	}
	if !slices.Equal(r.seeds(), c.stored.seeds()) {
		c.turn = 0
	}
	c.stored, c.custody = r, messaging.CredentialState{Endpoint: r.endpoint().Digest(), OwnAddresses: c.ownAddresses}
	if next, err := nkeys.FromSeed([]byte(r.next)); err == nil {
		c.custody.Offer, _ = messaging.OfferKey(r.cluster, next) // a key made from a seed can sign
	}
	return true
}

// turnedAway moves on to the next key, and says whether every one has now been tried.
func (c *custodian) turnedAway() (all bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turn = (c.turn + 1) % len(c.stored.seeds())
	return c.turn == 0
}

// takeNews returns each reply once, since another process may since have stored a later one.
func (c *custodian) takeNews() (latest news) {
	c.mu.Lock()
	defer c.mu.Unlock()
	latest, c.news = c.news, news{}
	return latest
}

func (c *custodian) Credentials() (messaging.Endpoint, nkeys.KeyPair) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.using = c.stored.seeds()[c.turn]
	key, _ := nkeys.FromSeed([]byte(c.using)) // seeds has checked it
	return c.dialled(c.stored.route()), key
}

func (c *custodian) State() messaging.CredentialState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.custody
}

func (c *custodian) Observe(address string, advice messaging.HeartbeatResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ownAddresses {
		address = ""
	}
	c.news = news{seed: c.using, address: address, endpoint: advice.Endpoint, rotate: advice.RotateKey}
}

// after returns what to store in the light of a reply.
func (r record) after(n news) (_ record, err error) {
	if n.rotate && n.seed == r.seed && !usable(r.next) {
		if r.next, err = newSeed(); err != nil {
			return r, err
		}
	}
	if n.endpoint != nil && len(n.endpoint.Addresses) > 0 {
		r = r.at(*n.endpoint)
		r.fallback = n.address
	}
	if slices.Contains(r.endpoint().Addresses, n.address) {
		r.fallback = ""
	}
	return r.promote(n.seed), nil
}
