package nats

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	clientPort  = 4222
	routePort   = 6222
	leafPort    = 7422
	monitorPort = 8222

	configDir   = "/etc/nats"
	configFile  = "nats.conf"
	privateFile = "private.conf"
	dataDir     = "/data"

	systemUser    = "system"
	routeUser     = "route"
	clientUser    = "client"
	anonymousUser = "anonymous"

	lameDuckSeconds = 30
)

// privateKeys are the parts of the configuration that hold passwords.
var privateKeys = []string{"accounts", "authorization", "cluster", "leafnodes"}

// loginKeys add the parts of extraConfig that may hold passwords. The server ignores their case.
var loginKeys = append([]string{"gateway", "mqtt", "websocket"}, privateKeys...)

// reservedKeys would undo, under another name, something that Pennant relies on.
var reservedKeys = []string{
	"addr", "host", "net", "port", "http_port", "https", "https_port", "http_base_path", "monitor_port", "server_name", "store_dir",
	"include", "operator", "operators", "system", "leaf",
}

// files are what the servers find in their configuration folder.
type files struct {
	public  string
	private map[string][]byte
	// checksum changes when the servers need a restart.
	checksum string
}

// render makes the configuration that all servers share. Its errors name a field of the App.
func (b *builder) render(from secrets) (files, error) {
	want, w := b.want, &writer{secrets: from, files: map[string][]byte{}}
	logging := ptr.Deref(want.Logging, agentv1.NATSLogging{})
	jetStream := block{
		"store_dir":        dataDir,
		"max_memory_store": want.memory,
		// JetStream counts only messages against its limit. Its logs and snapshots
		// need room too, and a full volume stops the server.
		"max_file_store": want.Volume.Value() / 10 * 9,
	}
	if want.Domain != "" {
		jetStream["domain"] = want.Domain
	}
	if interval := want.syncInterval(); interval != "" {
		jetStream["sync_interval"] = interval
	}
	config := block{
		"listen": fmt.Sprint(":", clientPort), "http": fmt.Sprint(":", monitorPort),
		"debug": ptr.Deref(logging.Debug, false), "trace": ptr.Deref(logging.Trace, false),
		"lame_duck_grace_period": "2s", "lame_duck_duration": fmt.Sprint(lameDuckSeconds, "s"),
		"jetstream":      jetStream,
		"system_account": "SYS",
		// Clients stay in the default account, so that turning on auth keeps their streams.
		"accounts": block{"SYS": block{"users": []any{block{"user": systemUser, "password": b.password}}}},
	}
	if users := b.clientUsers(w); users != nil {
		config["authorization"] = block{"users": users}
	}
	if want.loginMode() == loginOptional {
		config["no_auth_user"] = anonymousUser
	}
	if want.TLS != nil {
		config["tls"] = w.keyPair("nats.tls", "client", want.TLS.SecretName)
	}
	if leaves := w.leaves(want); len(leaves) > 0 {
		config["leafnodes"] = leaves
	}
	cluster := block{}
	if b.Running > 1 {
		cluster = b.clusterBlock(w)
		config["cluster"] = cluster
	}
	if err := errors.Join(w.err, addExtra(config, want)); err != nil {
		return files{}, err
	}
	if want.defaults.Hardened {
		requireRemoteTLS(config)
	}

	// The routes come after the checksum. Servers find newcomers by themselves, so scaling restarts none.
	hash := sha256.New()
	fmt.Fprint(hash, format(config), w.files)
	cluster["routes"] = b.routes()

	private := block{}
	for key, value := range config {
		if slices.Contains(privateKeys, key) || want.defaults.Hardened && slices.Contains(loginKeys, strings.ToLower(key)) {
			private[key] = value
			delete(config, key)
		}
	}
	w.files[privateFile] = []byte(format(private))
	return files{
		public: format(config) + "include " + privateFile + "\n", private: w.files, checksum: hex.EncodeToString(hash.Sum(nil)),
	}, nil
}

// clientUsers is nil if Pennant configures none.
func (b *builder) clientUsers(w *writer) []any {
	generatedUser := block{"user": clientUser, "password": b.clientPassword}
	switch mode := b.want.loginMode(); {
	case mode == loginGenerated:
		return []any{generatedUser}
	case mode == loginOptional:
		return []any{generatedUser, block{"user": anonymousUser}}
	case b.want.Auth != nil && b.want.Auth.SecretName != "":
		return w.users("nats.auth", b.want.Auth.SecretName)
	}
	return nil
}

// clusterBlock configures the routes, apart from their addresses.
func (b *builder) clusterBlock(w *writer) block {
	user, password := b.routeLogin()
	// Without no_advertise, clients would learn pod addresses and bypass the Service.
	cluster := block{
		"name": b.serverName(b.servers.Name), "listen": fmt.Sprint(":", routePort), "no_advertise": true,
		"authorization": block{"user": user, "password": password}, "routes": []any{},
	}
	if b.Defaults.SecureRoutes {
		certificate := w.file(routeCertKey, b.routeCert)
		cluster["tls"] = block{"cert_file": certificate, "ca_file": certificate, "key_file": w.file(routeKeyKey, b.routeKey)}
		// No server reads this file. An agent that has lost its own Secret does.
		w.file(routePasswordKey, []byte(password))
	}
	return cluster
}

func (b *builder) routeLogin() (user, password string) {
	if b.Defaults.SecureRoutes {
		return routeUser, b.routePassword
	}
	return systemUser, b.password
}

func (b *builder) routes() []any {
	var routes []any
	for ordinal := range b.Servers {
		host := fmt.Sprintf("%s.%s:%d", b.podName(ordinal), b.routeDomain(), routePort)
		routes = append(routes, (&url.URL{Scheme: "nats", User: url.UserPassword(b.routeLogin()), Host: host}).String())
	}
	return routes
}

func decodeExtra(raw *runtime.RawExtension) (extra block, err error) {
	if raw == nil {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw.Raw))
	decoder.UseNumber()
	if decoder.Decode(&extra) != nil {
		return nil, errors.New("nats.extraConfig must be a map")
	}
	return extra, nil
}

func addExtra(config block, want settings) error {
	for _, key := range slices.Sorted(maps.Keys(want.extra)) {
		if slices.Contains(reservedKeys, strings.ToLower(key)) {
			return fmt.Errorf("nats.extraConfig.%s would undo what Pennant sets; take it out", key)
		}
	}
	// The merged blocks may be changed afterwards, so they are copies.
	return merge(config, runtime.DeepCopyJSON(want.extra), "nats.extraConfig")
}
