package messaging

import (
	"encoding/base64"

	"github.com/nats-io/nkeys"
)

// CredentialState describes the endpoint and keys that an agent has stored.
type CredentialState struct {
	// Endpoint is the Digest of the stored endpoint.
	Endpoint string `json:"endpoint"`
	// OwnAddresses is true if the agent is configured to dial other addresses than the endpoint's.
	OwnAddresses bool `json:"ownAddresses,omitempty"`
	// Offer is set while the hub asks for a new key.
	Offer KeyOffer `json:"offer,omitzero"`
}

// KeyOffer is a public key that an agent proposes as its next one.
type KeyOffer struct {
	Key string `json:"key"`
	// Proof is a signature by that key. It stops an agent from offering another agent's key.
	Proof string `json:"proof"`
}

// OfferKey returns a signed offer of a key for a cluster.
func OfferKey(cluster string, key nkeys.KeyPair) (KeyOffer, error) {
	public, err := key.PublicKey()
	if err != nil {
		return KeyOffer{}, err
	}
	proof, err := key.Sign(offerText(cluster))
	return KeyOffer{Key: public, Proof: base64.StdEncoding.EncodeToString(proof)}, err
}

// Proven says whether the offered key signed the offer, and did so for this cluster.
func (o KeyOffer) Proven(cluster string) bool {
	proof, err := base64.StdEncoding.DecodeString(o.Proof)
	return err == nil && SignedBy(o.Key, offerText(cluster), proof)
}

// SignedBy says whether a signature of some data was made with a user's nkey, given the public key.
func SignedBy(key string, data, signature []byte) bool {
	public, err := nkeys.FromPublicKey(key)
	return err == nil && nkeys.IsValidPublicUserKey(key) && public.Verify(data, signature) == nil
}

func offerText(cluster string) []byte { return []byte("pennant: the next key of " + cluster) }
