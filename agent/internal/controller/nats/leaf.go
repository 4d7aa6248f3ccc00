package nats

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func (s *settings) checkLeaves() error {
	switch l := s.listener; {
	case l == nil:
	case l.Auth == nil:
		return errors.New("nats.leafNodes.listener.auth is required, since a link can read and write every subject")
	case l.NodePort != 0 && !s.listenerExposed():
		return errors.New("nats.leafNodes.listener.nodePort needs the serviceType NodePort or LoadBalancer")
	}
	for n, remote := range s.remotes {
		webSockets := 0
		for _, address := range remote.URLs {
			parsed, err := url.Parse(address)
			if err != nil || parsed.Hostname() == "" || parsed.User != nil ||
				!slices.Contains([]string{"nats", "nats-leaf", "tls", "ws", "wss"}, parsed.Scheme) {
				return fmt.Errorf("nats.leafNodes.remotes[%d].urls must be like tls://host:7422, with any password in credentials", n)
			}
			if parsed.Scheme == "ws" || parsed.Scheme == "wss" {
				webSockets++
			}
		}
		if webSockets > 0 && webSockets < len(remote.URLs) {
			return fmt.Errorf("nats.leafNodes.remotes[%d].urls must be all WebSocket URLs or none, since a server cannot mix them", n)
		}
	}
	return nil
}

func (s *settings) hasLeaves() bool { return s.listener != nil || len(s.remoteHosts()) > 0 }

func (s *settings) listenerExposed() bool {
	return s.listener != nil && cmp.Or(s.listener.ServiceType, corev1.ServiceTypeClusterIP) != corev1.ServiceTypeClusterIP
}

// checkExposure refuses a listener that would take passwords in the clear from outside the Kubernetes cluster.
func (s *settings) checkExposure() error {
	extra, _ := lookup(s.extra, "leafnodes").(block)
	if !s.listenerExposed() || s.listener.TLS != nil || lookup(extra, "tls") != nil || ptr.Deref(s.listener.AllowPlaintext, false) {
		return nil
	}
	return fmt.Errorf("nats.leafNodes.listener.tls is required with the serviceType %s, or passwords and messages cross the network "+
		"in the clear; set it, or set allowPlaintext: true beside it", s.listener.ServiceType)
}

// remoteOutlines returns the URLs and the TLS setting of each remote, from leafNodes or from extraConfig, as the server names them.
func (s *settings) remoteOutlines() []block {
	outlines := remotesIn(s.extra)
	for _, remote := range s.remotes {
		var urls []any
		for _, address := range remote.URLs {
			urls = append(urls, address)
		}
		outline := block{"urls": urls}
		if remote.TLS != nil {
			outline["tls"] = block{}
		}
		outlines = append(outlines, outline)
	}
	return outlines
}

// remoteHosts has an entry for each link that a server dials, with the host of its first URL.
func (s *settings) remoteHosts() (hosts []string) {
	for _, remote := range s.remoteOutlines() {
		// A server reports a remote with hub: true as a link that it accepted.
		if urls := urlsOf(remote); len(urls) > 0 && lookup(remote, "disabled") != true && lookup(remote, "hub") != true {
			hosts = append(hosts, urls[0].Host)
		}
	}
	return hosts
}

// requireRemoteTLS gives a TLS block to each remote that has a tls:// URL. The server ignores that scheme: without
// the block it uses TLS only if the listener asks for it, and otherwise sends its password in the clear.
func requireRemoteTLS(config block) {
	for _, remote := range remotesIn(config) {
		if remoteLacksTLS(remote) {
			remote["tls"] = block{}
		}
	}
}

// remoteLacksTLS is false for wss://, which the server does take to mean TLS.
func remoteLacksTLS(remote block) bool {
	return lookup(remote, "tls") == nil && slices.ContainsFunc(urlsOf(remote), func(u *url.URL) bool { return u.Scheme == "tls" })
}

func remotesIn(config block) (remotes []block) {
	leaves, _ := lookup(config, "leafnodes").(block)
	list, _ := lookup(leaves, "remotes").([]any)
	for _, item := range list {
		if remote, ok := item.(block); ok {
			remotes = append(remotes, remote)
		}
	}
	return remotes
}

// urlsOf reads a remote's URL, or its list of them.
func urlsOf(remote block) (urls []*url.URL) {
	value := lookup(remote, "url", "urls")
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, item := range list {
		address, _ := item.(string)
		if parsed, err := url.Parse(strings.TrimSpace(address)); err == nil && parsed.Host != "" {
			urls = append(urls, parsed)
		}
	}
	return urls
}
