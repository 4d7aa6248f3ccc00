package broker

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"pennant.dev/pennant/hub/internal/broker/callout"
)

// External is a NATS cluster that agents dial in place of the hub. Its servers ask the hub to authorize each connection.
type External struct {
	// URLs are where the hub itself reaches the servers.
	URLs []string
	// Roots are the CAs of the servers' certificates. If nil, the system's roots are used.
	Roots *x509.CertPool
	Keys  callout.Keys
}

// calloutHandler answers an external cluster's auth callouts.
type calloutHandler struct {
	authorizer *authorizer
	keys       callout.Keys
	log        logr.Logger
}

func (x *External) connect(log logr.Logger, auth *authorizer) (_ *Broker, err error) {
	conn, err := x.dial(log, x.Keys.Hub)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	// Every replica answers, so agents can connect during a change of leader.
	handler := calloutHandler{authorizer: auth, keys: x.Keys, log: log}
	if _, err := conn.QueueSubscribe(server.AuthCalloutSubject, "pennant-hub", handler.answer); err != nil {
		return nil, fmt.Errorf("listening for auth callouts: %w", err)
	}
	system, err := x.dial(log, x.Keys.System)
	if err != nil {
		return nil, err
	}
	reaper, err := startReaper(system, auth, log)
	if err != nil {
		system.Close()
		return nil, err
	}
	return &Broker{Conn: conn, backend: reaper}, nil
}

func (x *External) dial(log logr.Logger, user callout.Key) (*nats.Conn, error) {
	urls := strings.Join(x.URLs, ",")
	conn, err := nats.Connect(urls,
		nats.Name("pennant-hub"), nats.Nkey(user.Public, user.Sign),
		nats.Secure(&tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x.Roots}),
		nats.Timeout(handshakeTimeout), nats.IgnoreDiscoveredServers(),
		nats.PingInterval(routePingInterval), nats.MaxPingsOutstanding(routeMaxPingsOut),
		nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectBufSize(-1), // a late reply is worse than none
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Info("Lost a NATS server; trying the others", "cause", err.Error())
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Error(err, "The NATS cluster reported an error")
		}),
	)
	if errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrNkeysNotSupported) {
		err = fmt.Errorf("%w; every server must include what 'pennant broker-config' prints", err)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to the NATS cluster at %s: %w", urls, err)
	}
	return conn, nil
}

func (h calloutHandler) answer(message *nats.Msg) {
	response, err := h.respondTo(string(message.Data))
	if err == nil {
		err = message.Respond([]byte(response))
	}
	if err != nil {
		h.log.Error(err, "Cannot answer an auth callout")
	}
}

func (h calloutHandler) respondTo(encoded string) (string, error) {
	request, err := jwt.DecodeAuthorizationRequestClaims(encoded)
	if err != nil {
		return "", err
	}
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID

	id := identity{request.ConnectOptions.Name, request.ConnectOptions.Nkey}
	granted, ok := permissions{}, false
	// The server does not check the signature.
	if verifySignature(id.key, []byte(request.ClientInformation.Nonce), request.ConnectOptions.SignedNonce) {
		granted, ok = h.authorizer.authorizeNew(id)
	}
	if !ok {
		response.Error = "the hub does not authorize this key"
		return response.Encode(h.keys.Issuer)
	}

	user := jwt.NewUserClaims(request.UserNkey)
	// The reaper finds the connection by this name, and reads its key from the tag.
	user.Name, user.Tags = id.principal(), jwt.TagList{id.key}
	user.Audience, user.Subs = callout.Account, maxSubscriptions
	user.Pub.Allow, user.Sub.Allow = granted.Publish, granted.Subscribe
	if !granted.Expires.IsZero() {
		user.Expires = granted.Expires.Unix()
	}
	response.Jwt, err = user.Encode(h.keys.Issuer)
	if err != nil {
		return "", err
	}
	return response.Encode(h.keys.Issuer)
}
