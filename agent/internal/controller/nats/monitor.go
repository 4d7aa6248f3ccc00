package nats

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	natsclient "github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
)

const (
	// briefTimeout is short because a network policy that drops packets costs it on every pass.
	briefTimeout = 2 * time.Second
	longTimeout  = 5 * time.Second
	answerLimit  = 32 << 20
)

// questions are what the servers are asked, besides who leads JetStream.
type questions struct {
	// streams asks for their streams, and whether they have caught up.
	streams bool
	// leaves asks for their leaf links.
	leaves bool
}

// leafAnswer is the part of a server's /leafz that matters here.
type leafAnswer struct {
	Links []struct {
		Dialled bool `json:"is_spoke"`
	} `json:"leafs"`
}

// answer is the part of a server's /jsz that matters here.
type answer struct {
	ServerID string `json:"server_id"`
	Disabled bool   `json:"disabled"`
	// Meta is absent on a server that runs alone.
	Meta     *raftGroup `json:"meta_cluster"`
	Accounts []account  `json:"account_details"`
}

type account struct {
	Streams []stream `json:"stream_detail"`
}

type stream struct {
	Name   string    `json:"name"`
	Group  raftGroup `json:"cluster"`
	Config struct {
		Replicas int32  `json:"num_replicas"`
		Storage  string `json:"storage"`
	} `json:"config"`
}

type raftGroup struct {
	Leader   string `json:"leader"`
	Replicas []peer `json:"replicas"`
}

type peer struct {
	Name string `json:"name"`
}

// monitor asks servers about themselves. It goes straight to a pod, and nowhere else.
type monitor struct{ client *http.Client }

func newMonitor() monitor {
	return monitor{&http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// ask questions all running servers at once, and fills in the answers that come.
func (m monitor) ask(ctx context.Context, servers group, asked questions) {
	timeout, path := briefTimeout, "/jsz"
	if asked.streams {
		timeout, path = longTimeout, "/jsz?streams=true&config=true"
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, s := range servers {
		address := addressOf(s.pod, monitorPortName)
		if address == "" {
			continue
		}
		asking.Go(func() {
			var a answer
			if m.get(ctx, address, path, &a) && a.ServerID != "" {
				s.answer = &a
				s.caughtUp = asked.streams && m.get(ctx, address, "/healthz", &struct{}{})
			}
			if leaves := new(leafAnswer); asked.leaves && m.get(ctx, address, "/leafz", leaves) {
				s.leaves = leaves
			}
		})
	}
	asking.Wait()
}

func (m monitor) get(ctx context.Context, address, path string, into any) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return false
	}
	response, err := m.client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && json.NewDecoder(io.LimitReader(response.Body, answerLimit)).Decode(into) == nil
}

func addressOf(pod *corev1.Pod, portName string) string {
	if pod == nil || pod.Status.Phase != corev1.PodRunning || pod.Status.PodIP == "" {
		return ""
	}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == portName {
				return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port.ContainerPort)))
			}
		}
	}
	return ""
}

// command sends a request to JetStream's leader, as the system account.
func (b *builder) command(ctx context.Context, leader *corev1.Pod, subject string, body []byte) error {
	options := []natsclient.Option{natsclient.UserInfo(systemUser, b.password), natsclient.NoReconnect(), natsclient.Timeout(longTimeout)}
	if b.want.TLS != nil {
		options = append(options, natsclient.Secure(pinned(b.files.private["client.crt"])))
	}
	conn, err := natsclient.Connect("nats://"+addressOf(leader, clientPortName), options...)
	if err != nil {
		return fmt.Errorf("connecting to %s: %w", leader.Name, err)
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	reply, err := conn.RequestWithContext(ctx, subject, body)
	if err != nil {
		return fmt.Errorf("requesting %s: %w", subject, err)
	}
	var result struct {
		Error *struct {
			Description string `json:"description"`
		} `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &result); err != nil {
		return fmt.Errorf("reading the reply to %s: %w", subject, err)
	}
	if result.Error != nil {
		return fmt.Errorf("requesting %s: %s", subject, result.Error.Description)
	}
	return nil
}

// pinned trusts just the certificate that the servers were given. It need not
// name a pod's address, so the usual check would fail.
func pinned(chain []byte) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if leaf, _ := pem.Decode(chain); leaf == nil || !bytes.Equal(leaf.Bytes, state.PeerCertificates[0].Raw) {
			return errors.New("the server's certificate is not the one in nats.tls")
		}
		return nil
	}}
}
