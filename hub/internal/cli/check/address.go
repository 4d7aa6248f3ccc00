package check

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pennant.dev/pennant/hub/internal/broker/endpoint"
	"pennant.dev/pennant/messaging"
)

const (
	isAddress checkName = "Address"

	dialTimeout = 8 * time.Second
	// expiryNotice matches the example alert.
	expiryNotice = 14 * 24 * time.Hour
)

// addresses dials the hub as an agent would, from this machine.
func addresses(ctx context.Context, hub *program, connected int) []Result {
	announced, err := endpoint.Read(ctx, hub, hub.namespace)
	if apierrors.IsNotFound(err) {
		return []Result{isAddress.fail("the hub has not announced its addresses").
			fix("It does so once it leads. Get it running, and check again.", hub.logs())}
	} else if err != nil {
		return []Result{isAddress.readError(err)}
	}
	results := make([]Result, len(announced.Addresses))
	var dialling sync.WaitGroup
	for i, address := range announced.Addresses {
		dialling.Go(func() {
			served, err := handshake(ctx, announced, address)
			results[i] = addressResult(address, served, err, connected)
		})
	}
	dialling.Wait()
	return results
}

// addressResult blames this machine's network rather than the hub, if agents get through.
func addressResult(address string, served *x509.Certificate, err error, connected int) Result {
	const is = isAddress
	const advice = "Check that its DNS name leads to the hub's Service, that its port is open, " +
		"and that nothing on the way ends TLS or stops WebSockets."
	const renew = "Renew the Secret named in tls.secretName. The hub picks it up by itself."
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case isInvalid && invalid.Reason == x509.Expired:
		return is.fail("%s: %v", address, err).fix("No agent can connect anew. " + renew)
	case err != nil && connected > 0:
		return is.warn("%s does not lead to the hub from this machine: %v", address, err).fix(
			"Some agents are connected, so this may be true only of this machine, or of this address. " + advice)
	case err != nil:
		return is.fail("%s does not lead to the hub from this machine: %v", address, err).
			fix(advice + " If only the clusters can reach it, join one and check again.")
	case time.Until(served.NotAfter) < expiryNotice:
		return is.warn("%s leads to the hub, whose certificate runs out at %s", address, served.NotAfter.UTC().Format(time.RFC3339)).
			fix(renew)
	}
	return is.ok("%s leads to the hub, whose certificate lasts until %s", address, served.NotAfter.UTC().Format(time.DateOnly))
}

// handshake opens a WebSocket and hangs up. It presents no key, so it is safe to repeat.
func handshake(ctx context.Context, announced messaging.Endpoint, address string) (*x509.Certificate, error) {
	target, err := messaging.ParseAddress(address)
	if err != nil {
		return nil, err
	}
	target.Scheme = "https"
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Version": {"13"},
		"Sec-Websocket-Key": {"cGVubmFudCBjaGVjayAgIA=="},
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: announced.TLSConfig(target.Hostname())}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("no answer within %s", dialTimeout)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return nil, fmt.Errorf("the server refuses a WebSocket, with %s", response.Status)
	}
	return response.TLS.PeerCertificates[0], nil
}
