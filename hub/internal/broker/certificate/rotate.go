package certificate

import (
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"pennant.dev/pennant/messaging"
)

// Keys of AuthoritySecret, besides the CA's own.
const (
	// bridgeKey holds cross-signed certificates that lead from earlier CAs to this one. With them, an agent that was offline
	// throughout a rotation, or that joins with a token from before it, can still verify the hub.
	bridgeKey = "bridge.crt"
	// retiringKey lists the pins of earlier CAs that agents are still told to trust.
	retiringKey = "retiring"
)

// bridgedRotations is how many rotations a site may miss. Each adds two certificates to every handshake.
const bridgedRotations = 4

// PinsOf returns the pin of the CA in AuthoritySecret, and then those of the earlier ones that agents still trust.
func PinsOf(secret *corev1.Secret) ([]string, error) {
	authority, err := keyPair(secret)
	if err != nil {
		return nil, err
	}
	return append([]string{messaging.Pin(authority.Leaf)}, retiringPins(secret)...), nil
}

// Rotate puts a new CA in AuthoritySecret. Agents trust the old one as well, until Retire.
func Rotate(secret *corev1.Secret, now time.Time) error {
	old, err := keyPair(secret)
	if err != nil {
		return err
	}
	earlier, err := parseCertificates(secret, bridgeKey)
	if err != nil {
		return err
	}
	next, err := newAuthority(now)
	if err != nil {
		return fmt.Errorf("making a CA: %w", err)
	}
	data, err := secretData(next)
	if err != nil {
		return fmt.Errorf("making a CA: %w", err)
	}
	var bridges []*x509.Certificate
	// The old CA's certificate is issued again, because one that a user supplied may have a path length of zero.
	for _, subject := range []*x509.Certificate{next.Leaf, old.Leaf} {
		template := authorityTemplate(now)
		template.RawSubject, template.SubjectKeyId = subject.RawSubject, subject.SubjectKeyId
		bridge, err := sign(template, subject.PublicKey, old)
		if err != nil {
			return fmt.Errorf("signing with the old CA: %w", err)
		}
		bridges = append(bridges, bridge)
	}
	bridges = append(bridges, earlier[:min(len(earlier), 2*(bridgedRotations-1))]...)
	data[bridgeKey], err = cert.EncodeCertificates(bridges...)
	if err != nil {
		return err
	}
	data[retiringKey] = []byte(strings.Join(append(retiringPins(secret), messaging.Pin(old.Leaf)), "\n"))
	maps.Copy(secret.Data, data)
	return nil
}

// Retire removes the earlier CAs from the pins that the hub announces to agents.
func Retire(secret *corev1.Secret) error {
	if len(retiringPins(secret)) == 0 {
		return errors.New("agents are told of no earlier CA, so there is none to retire")
	}
	delete(secret.Data, retiringKey)
	return nil
}

func retiringPins(secret *corev1.Secret) []string {
	return strings.Fields(string(secret.Data[retiringKey]))
}
