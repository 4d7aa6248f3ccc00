//go:build bench

package bench

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"pennant.dev/pennant/e2e/process"
)

// bareCommand, as its first argument, turns the suite's binary into the baseline's server. Like the hub,
// that is a process of its own, with the broker and the responder in it.
const bareCommand = "bare-nats"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == bareCommand {
		fmt.Fprintln(os.Stderr, serveBare(os.Args[2], os.Args[3], os.Args[4], os.Args[5]))
		os.Exit(1)
	}
	m.Run()
}

// bareFanout returns the median time that NATS alone takes to nudge some agents, and to answer the pull
// of each with the same ready-made bytes. The transport is the hub's: WebSocket and TLS on loopback.
func bareFanout(ctx context.Context, agents, replySize int) time.Duration {
	GinkgoHelper()
	address, err := process.ReserveAddress()
	Expect(err).NotTo(HaveOccurred())
	self, err := os.Executable()
	Expect(err).NotTo(HaveOccurred())
	dir := GinkgoT().TempDir()
	certificateFile := filepath.Join(dir, "certificate.der")
	bare := &process.Daemon{
		Path: self, Log: filepath.Join(dir, "bare.log"),
		Args: []string{bareCommand, address.String(), certificateFile, strconv.Itoa(agents), strconv.Itoa(replySize)},
	}
	defer bare.Kill()

	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	dial := func() (*nats.Conn, error) {
		return nats.Connect("wss://"+address.String(), nats.Secure(trust),
			nats.NoReconnect(), nats.Timeout(time.Minute), nats.PingInterval(time.Hour))
	}
	var starter *nats.Conn
	Expect(bare.StartAndAwait(ctx, func(context.Context) error {
		encoded, err := os.ReadFile(certificateFile)
		if err != nil {
			return err
		}
		certificate, err := x509.ParseCertificate(encoded)
		if err == nil {
			trust.RootCAs.AddCert(certificate)
			starter, err = dial()
		}
		return err
	})).To(Succeed())

	// Each connection closes itself when the server is killed.
	pulled := make(chan error, agents)
	var dials errgroup.Group
	dials.SetLimit(8)
	for i := range agents {
		dials.Go(func() error {
			conn, err := dial()
			if err != nil {
				return err
			}
			pull := "pull." + strconv.Itoa(i)
			_, err = conn.Subscribe("nudge."+strconv.Itoa(i), func(*nats.Msg) {
				_, err := conn.Request(pull, nil, time.Minute)
				pulled <- err
			})
			return errors.Join(err, conn.Flush())
		})
	}
	Expect(dials.Wait()).To(Succeed())

	samples := make([]time.Duration, 6)
	for i := range samples {
		runtime.GC()
		began := time.Now()
		Expect(starter.Publish("start", nil)).To(Succeed())
		for range agents {
			select {
			case err := <-pulled:
				if err != nil {
					Fail(err.Error())
				}
			case <-ctx.Done():
				Fail("not every bare agent was nudged")
			}
		}
		samples[i] = time.Since(began)
	}
	return median(samples[1:]) // the first also sets up each connection's inbox
}

// serveBare returns only if it fails.
func serveBare(listen, certificateFile, agentsText, replySizeText string) error {
	address, addressErr := netip.ParseAddrPort(listen)
	agents, agentsErr := strconv.Atoi(agentsText)
	replySize, sizeErr := strconv.Atoi(replySizeText)
	certificate, certificateErr := selfSigned(address.Addr().AsSlice())
	if err := errors.Join(addressErr, agentsErr, sizeErr, certificateErr); err != nil {
		return err
	}
	broker, err := server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, NoLog: true, DisableShortFirstPing: true, PingInterval: time.Hour,
		Websocket: server.WebsocketOpts{
			Host: address.Addr().String(), Port: int(address.Port()), HandshakeTimeout: time.Minute,
			TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
		},
	})
	if err != nil {
		return err
	}
	broker.Start()
	conn, err := nats.Connect("", nats.InProcessServer(broker))
	if err != nil {
		return err
	}

	reply := make([]byte, replySize)
	_, pullErr := conn.Subscribe("pull.*", func(request *nats.Msg) { _ = request.Respond(reply) })
	_, startErr := conn.Subscribe("start", func(*nats.Msg) {
		for i := range agents {
			_ = conn.Publish("nudge."+strconv.Itoa(i), nil)
		}
	})
	if err := errors.Join(pullErr, startErr, conn.Flush(), os.WriteFile(certificateFile, certificate.Certificate[0], 0o600)); err != nil {
		return err
	}
	broker.WaitForShutdown()
	return errors.New("the server stopped")
}

func selfSigned(host net.IP) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{host}}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key}, err
}
