package nats

import (
	"encoding/json"
	"slices"

	"k8s.io/utils/ptr"
)

// defaults says which of the safe defaults a cluster has. A new cluster has all of them. A cluster that 0.1.0 made
// starts with none, so that upgrading its agent restarts no server and locks out no client. None is ever taken back.
type defaults struct {
	// Hardened covers all that a rolling restart can bring: synced writes, TLS for tls:// remotes, the NetworkPolicy,
	// the generated login, and the settings for OpenShift and for Istio's ambient mode.
	Hardened bool `json:"hardened,omitempty"`
	// SecureRoutes gives the routes TLS and their own password. Servers with and without it cannot connect to each other.
	SecureRoutes bool `json:"secureRoutes,omitempty"`
	// RequireLogin refuses clients that have no login, where the App has no auth.
	RequireLogin bool `json:"requireLogin,omitempty"`
}

// defaultsFor returns the defaults to apply. With applied, the wanted content is that which runs already.
func (s *snapshot) defaultsFor(want settings, applied bool) defaults {
	var current defaults
	switch {
	case json.Unmarshal(s.stored.Data[defaultsKey], &current) == nil:
	case s.last != nil:
		current = s.last.Defaults
	case s.stored.UID == "" || !applied && !s.hasConfig():
		// The agent's Secret alone proves nothing: 0.1.0 made one even for content that it refused.
		return defaults{Hardened: true, SecureRoutes: true, RequireLogin: true}
	}
	if !applied {
		// A single server has no routes to break.
		single := want.Servers == 1 || s.last != nil && s.last.Running == 1
		current.Hardened = true
		current.SecureRoutes = current.SecureRoutes || single || ptr.Deref(want.SecureRoutes, false)
	}
	return current
}

func (s *snapshot) hasConfig() bool {
	live := s.found[s.config].Live
	return live != nil && s.owns(live)
}

// loginMode is how a cluster's clients log in.
type loginMode int

const (
	// loginNone lets anyone in.
	loginNone loginMode = iota
	// loginOwn is by the App's own users, from auth.secretName or from extraConfig.
	loginOwn
	// loginGenerated is by the Secret NAME-client.
	loginGenerated
	// loginOptional accepts the generated login and also none, so that the clients of a 0.1.0 cluster can move one by one.
	loginOptional
)

func (s *settings) loginMode() loginMode {
	authorization, _ := lookup(s.extra, "authorization").(block)
	switch {
	case s.Auth != nil && s.Auth.SecretName != "",
		lookup(authorization, "users", "auth_callout", "auth_hook") != nil:
		return loginOwn
	case s.Auth != nil && ptr.Deref(s.Auth.None, false):
		return loginNone
	case s.Auth != nil, s.defaults.RequireLogin:
		return loginGenerated
	case lookup(s.extra, "authorization", "accounts", "no_auth_user") != nil:
		// Each of these stops the server from letting anyone in by itself.
		return loginOwn
	case s.defaults.Hardened:
		return loginOptional
	}
	return loginNone
}

func (s *settings) hasGeneratedLogin() bool {
	mode := s.loginMode()
	return mode == loginGenerated || mode == loginOptional
}

// hasNetworkPolicy is false by default while a 0.1.0 cluster takes clients with no login.
// The policy admits anyone to the client port, and a network plugin's own policy may be all that guards it.
func (s *settings) hasNetworkPolicy() bool {
	return s.defaults.Hardened && ptr.Deref(s.NetworkPolicy, s.loginMode() != loginOptional)
}

// syncInterval is empty if the server's own default, or extraConfig, decides.
func (s *settings) syncInterval() string {
	switch {
	case s.FileStorage != nil && s.FileStorage.SyncInterval != "":
		return s.FileStorage.SyncInterval
	case s.defaults.Hardened && !s.extraSetsSync():
		return "always"
	}
	return ""
}

func (s *settings) extraSetsSync() bool {
	jetStream, _ := lookup(s.extra, "jetstream").(block)
	return lookup(jetStream, "sync", "sync_interval") != nil
}

// oldDefaults names what a cluster that 0.1.0 made has yet to move to.
func (s *settings) oldDefaults() (names []string) {
	mode, old := s.loginMode(), !s.defaults.Hardened
	for name, applies := range map[string]bool{
		"login":         s.Auth == nil && (mode == loginNone || mode == loginOptional),
		"routes":        !s.defaults.SecureRoutes && s.Servers > 1,
		"networkPolicy": old || s.NetworkPolicy == nil && mode == loginOptional,
		"sync":          old && !s.extraSetsSync(),
		"leafTLS":       s.checkExposure() != nil || old && slices.ContainsFunc(s.remoteOutlines(), remoteLacksTLS),
	} {
		if applies {
			names = append(names, name)
		}
	}
	return names
}
