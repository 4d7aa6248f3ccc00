package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/util/wait"

	"pennant.dev/pennant/hub/internal/broker/callout"
)

const (
	// allPrincipals asks for every connection. No principal has this name.
	allPrincipals = "_"
	// allServers stands in a system request's subject in place of one server's ID.
	allServers = "PING"
	// sweepInterval is how often all connections are checked, in case a request to close one was lost.
	sweepInterval = time.Hour
	// pageSize keeps a list of connections within one message.
	pageSize = 512
)

// connectionReaper closes the connections to an external cluster that are no longer authorized.
// Connections outlive the hub's process, so the reaper lists them through the servers' system account.
type connectionReaper struct {
	system     *nats.Conn
	authorizer *authorizer
	log        logr.Logger
	// inbox is the prefix of reply subjects. The principal whose connections were asked for follows it.
	inbox string
	stop  context.CancelFunc
}

func startReaper(system *nats.Conn, auth *authorizer, log logr.Logger) (*connectionReaper, error) {
	r := &connectionReaper{system: system, authorizer: auth, log: log, inbox: nats.NewInbox() + "."}
	if _, err := system.Subscribe(r.inbox+"*", r.handlePage); err != nil {
		return nil, fmt.Errorf("listening to the NATS cluster's system account: %w", err)
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	// A key may have been revoked while no hub was running, or while this one was cut off.
	go wait.UntilWithContext(ctx, func(context.Context) { r.list(allServers, allPrincipals, 0) }, sweepInterval)
	system.SetReconnectHandler(func(*nats.Conn) { r.list(allServers, allPrincipals, 0) })
	return r, nil
}

func (r *connectionReaper) recheck(principal string) {
	r.list(allServers, principal, 0)
	// A connection that has just been authorized may not be listed yet.
	time.AfterFunc(handshakeTimeout, func() { r.list(allServers, principal, 0) })
}

func (r *connectionReaper) list(serverID, principal string, offset int) {
	query := server.ConnzOptions{Account: callout.Account, Username: true, Offset: offset, Limit: pageSize}
	if principal != allPrincipals {
		query.User = principal
	}
	request, _ := json.Marshal(query) // it is plain data
	// This fails only while the hub is disconnected, and reconnecting starts a sweep.
	_ = r.system.PublishRequest("$SYS.REQ.SERVER."+serverID+".CONNZ", r.inbox+principal, request)
}

// handlePage closes the unauthorized connections in one page of one server's list, and asks for the next page.
func (r *connectionReaper) handlePage(message *nats.Msg) {
	var page server.ServerAPIConnzResponse
	err := json.Unmarshal(message.Data, &page)
	if err != nil || page.Data == nil {
		r.log.Error(err, "Cannot list the NATS cluster's connections, so a revoked key may stay connected", "refusal", page.Error)
		return
	}
	kept := 0
	for _, connection := range page.Data.Conns {
		if r.authorized(connection) {
			kept++
		} else {
			// A server ignores a request that names no reply subject. If this is lost, the next sweep repeats it.
			kick := fmt.Appendf(nil, `{"cid": %d}`, connection.Cid)
			_ = r.system.PublishRequest("$SYS.REQ.SERVER."+page.Data.ID+".KICK", nats.NewInbox(), kick)
		}
	}
	if len(page.Data.Conns) == pageSize {
		r.list(page.Data.ID, strings.TrimPrefix(message.Subject, r.inbox), page.Data.Offset+kept)
	}
}

func (r *connectionReaper) authorized(connection *server.ConnInfo) bool {
	if len(connection.Tags) == 0 {
		return true // a user from the servers' own configuration, such as the hub
	}
	_, ok := r.authorizer.authorize(identity{connection.Name, strings.ToUpper(connection.Tags[0])}) // JWT tags are lower-cased
	return ok
}

func (r *connectionReaper) ready() error {
	if !r.system.IsConnected() {
		return errors.New("no server of the NATS cluster answers")
	}
	return nil
}

func (r *connectionReaper) close() {
	r.stop()
	r.system.Close()
}
