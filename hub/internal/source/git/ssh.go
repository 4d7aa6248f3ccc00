package git

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"

	"golang.org/x/crypto/ssh"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/fault"
	"pennant.dev/pennant/hub/internal/source/remote"
)

// sshSession runs git-upload-pack on a server.
type sshSession struct {
	input      io.WriteCloser
	output     io.Reader
	disconnect context.CancelFunc
}

type sshAddress struct{ user, host, path string }

// parseSSH reads ssh://user@host:port/path and user@host:path.
func parseSSH(address string) (sshAddress, error) {
	invalid := fault.New(fleetv1.ReasonInvalidSpec, "url is not a valid address; write it as ssh://user@host/path or user@host:path")
	if !strings.HasPrefix(address, "ssh://") {
		user, rest, _ := strings.Cut(address, "@")
		host, path, _ := strings.Cut(rest, ":")
		if path == "" || path[0] == '-' {
			return sshAddress{}, invalid
		}
		return sshAddress{user: user, host: net.JoinHostPort(host, "22"), path: path}, nil
	}
	location, err := url.Parse(address)
	if err != nil || location.Path == "" {
		return sshAddress{}, invalid
	}
	path := location.Path
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	host := net.JoinHostPort(location.Hostname(), cmp.Or(location.Port(), "22"))
	return sshAddress{user: cmp.Or(location.User.Username(), "git"), host: host, path: path}, nil
}

func openSSH(ctx context.Context, repository Repository) (session, error) {
	address, err := parseSSH(repository.URL)
	if err != nil {
		return nil, err
	}
	config, err := sshConfig(address, repository.Credentials)
	if err != nil {
		return nil, err
	}
	conn, err := repository.Addresses.Dial(ctx, "tcp", address.host)
	if err != nil {
		return nil, err
	}
	ctx, disconnect := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { conn.Close() })
	s := &sshSession{disconnect: disconnect}
	if err := s.start(conn, address, config); err != nil {
		disconnect()
		return nil, err
	}
	return s, nil
}

func sshConfig(address sshAddress, credentials remote.Credentials) (*ssh.ClientConfig, error) {
	if credentials.Identity == "" || credentials.KnownHosts == "" {
		return nil, fault.FetchFailed("Git over SSH needs a secretRef to a Secret " +
			"with identity (a private key) and known_hosts (the output of ssh-keyscan)")
	}
	signer, err := ssh.ParsePrivateKey([]byte(credentials.Identity))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(credentials.Identity), []byte(credentials.Password))
	}
	if err != nil {
		return nil, fault.FetchFailed("identity in the Secret named by secretRef cannot be read; " +
			"give a private key, with its passphrase, if any, under password")
	}
	known, err := knownKeys(credentials.KnownHosts, address.host)
	if err != nil {
		return nil, err
	}
	return &ssh.ClientConfig{
		User:              address.user,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback:   known.verify,
		HostKeyAlgorithms: known.algorithms(),
	}, nil
}

func (s *sshSession) start(conn net.Conn, address sshAddress, config *ssh.ClientConfig) error {
	secured, channels, requests, err := ssh.NewClientConn(conn, address.host, config)
	if err != nil {
		// The library has no type for this error.
		if strings.Contains(err.Error(), "unable to authenticate") {
			return fault.FetchFailed("%s refused the key in identity; give its public half the right to read the repository", address.host)
		}
		return err
	}
	command, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return err
	}
	if s.input, err = command.StdinPipe(); err != nil {
		return err
	}
	if s.output, err = command.StdoutPipe(); err != nil {
		return err
	}
	return command.Start("git-upload-pack '" + strings.ReplaceAll(address.path, "'", `'\''`) + "'")
}

func (s *sshSession) references(context.Context) (io.Reader, error) { return s.output, nil }

func (s *sshSession) send(_ context.Context, request []byte) (io.Reader, error) {
	if _, err := s.input.Write(request); err != nil {
		return nil, err
	}
	_ = s.input.Close() // a server that has answered already may have closed it
	return s.output, nil
}

func (s *sshSession) close() {
	_, _ = s.input.Write([]byte("0000")) // wanting nothing spares the server an error in its log
	s.disconnect()
}
