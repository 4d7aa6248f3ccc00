// Package git reads one commit of a Git repository into memory, over HTTP or SSH.
//
// It uses go-git's formats but not its transports, which cannot all be cancelled
// or bounded, and which read the SSH configuration of the machine they run on.
package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"

	"pennant.dev/pennant/hub/internal/source/fault"
	"pennant.dev/pennant/hub/internal/source/remote"
)

const (
	maxPackSize       = 50 << 20
	maxReferencesSize = 16 << 20
)

var (
	errPackTooLarge = fault.TooLarge("the Git download is over the limit of %d MiB; "+
		"use a smaller repository, or publish the chart to a registry", maxPackSize>>20)
	errReferencesTooLarge = fault.TooLarge("the Git repository's list of references is over the limit of %d MiB; "+
		"use a mirror with fewer", maxReferencesSize>>20)
)

// Repository is a Git repository, and how to reach it.
type Repository struct {
	URL string
	remote.Access
}

// NewRepository takes the user name out of an HTTP URL, such as Azure DevOps gives, so that no message shows it.
// The name goes with the credentials' password, unless they have a name of their own.
func NewRepository(address string, access remote.Access) Repository {
	location, err := url.Parse(address)
	if err != nil || location.User == nil || location.Scheme == "ssh" {
		return Repository{URL: address, Access: access}
	}
	if access.Credentials.Username == "" && access.Credentials.Password != "" {
		access.Credentials.Username = location.User.Username()
	}
	location.User = nil
	return Repository{URL: location.String(), Access: access}
}

// session is one connection to git-upload-pack.
type session interface {
	// references returns the list of references that the server advertises.
	references(ctx context.Context) (io.Reader, error)
	// send sends a request and returns the response.
	send(ctx context.Context, request []byte) (io.Reader, error)
	close()
}

// Resolve returns the commit of a branch, of a tag, or with neither of the default branch.
func (r Repository) Resolve(ctx context.Context, branch, tag string) (commit string, err error) {
	err = r.withSession(ctx, func(_ session, offered *packp.AdvRefs) error {
		var hash plumbing.Hash
		var found bool
		switch {
		case branch != "":
			if hash, found = offered.References["refs/heads/"+branch]; !found {
				return fault.NotFound("%s has no branch %q; check its name", r.URL, branch)
			}
		case tag != "":
			if hash, found = offered.References["refs/tags/"+tag]; !found {
				return fault.NotFound("%s has no tag %q; check its name, and that it was pushed", r.URL, tag)
			}
			if peeled, annotated := offered.Peeled["refs/tags/"+tag]; annotated {
				hash = peeled
			}
		case offered.Head == nil:
			return fault.NotFound("%s has no default branch; name a branch, tag or commit", r.URL)
		default:
			hash = *offered.Head
		}
		commit = hash.String()
		return nil
	})
	return commit, err
}

// Download returns a pack for Unpack. Where the server allows, it holds the commit and no history.
func (r Repository) Download(ctx context.Context, commit string) (pack []byte, err error) {
	err = r.withSession(ctx, func(s session, offered *packp.AdvRefs) error {
		request := requestFor(plumbing.NewHash(commit), offered)
		var text bytes.Buffer
		if err := errors.Join(request.Encode(&text), pktline.NewEncoder(&text).EncodeString("done\n")); err != nil {
			return err
		}
		answer, err := s.send(ctx, text.Bytes())
		if err != nil {
			return err
		}
		pack, err = readPack(remote.Limit(answer, maxPackSize, errPackTooLarge), request.Capabilities.Supports(capability.Sideband64k))
		if err != nil && strings.Contains(err.Error(), "not our ref") {
			return fault.NotFound("%s has no commit %s; check that it was pushed", r.URL, commit)
		}
		return err
	})
	return pack, err
}

func (r Repository) withSession(ctx context.Context, use func(session, *packp.AdvRefs) error) error {
	open := openSSH
	if strings.HasPrefix(r.URL, "https://") || strings.HasPrefix(r.URL, "http://") {
		open = openHTTP
	}
	s, err := open(ctx, r)
	if err == nil {
		defer s.close()
		var offered *packp.AdvRefs
		if offered, err = r.readReferences(ctx, s); err == nil {
			err = use(s, offered)
		}
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return remote.RequestError(r.URL, ctx.Err())
	}
	return remote.RequestError(r.URL, err)
}

func (r Repository) readReferences(ctx context.Context, s session) (*packp.AdvRefs, error) {
	text, err := s.references(ctx)
	if err != nil {
		return nil, err
	}
	offered := packp.NewAdvRefs()
	err = offered.Decode(remote.Limit(text, maxReferencesSize, errReferencesTooLarge))
	_, unexpected := errors.AsType[*packp.ErrUnexpectedData](err)
	switch {
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && offered.IsEmpty():
		return nil, fault.NotFound("%s is empty; push to it", r.URL)
	case unexpected, errors.Is(err, packp.ErrEmptyInput), errors.Is(err, pktline.ErrInvalidPktLen):
		return nil, fault.FetchFailed("fetching %s: no Git repository answers there; "+
			"check the address, and that the credentials may read it", r.URL)
	}
	return offered, err
}

func requestFor(commit plumbing.Hash, offered *packp.AdvRefs) *packp.UploadRequest {
	request := packp.NewUploadRequest()
	use := func(name capability.Capability) bool {
		return offered.Capabilities.Supports(name) && request.Capabilities.Set(name) == nil
	}
	wanted := []capability.Capability{capability.OFSDelta, capability.Sideband64k, capability.NoProgress, capability.MultiACKDetailed}
	for _, name := range wanted {
		use(name)
	}

	// Any server gives what a reference points to; only some give any commit.
	want := commit
	singleCommit := offered.Capabilities.Supports(capability.AllowReachableSHA1InWant) || offered.Head != nil && *offered.Head == commit
	for _, name := range slices.Sorted(maps.Keys(offered.References)) {
		hash := offered.References[name]
		if hash == commit || offered.Peeled[name] == commit {
			want, singleCommit = hash, true
		}
		if strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/") {
			request.Wants = append(request.Wants, hash)
		}
	}
	if singleCommit || len(request.Wants) == 0 {
		request.Wants = []plumbing.Hash{want}
		if use(capability.Shallow) {
			request.Depth = packp.DepthCommits(1)
		}
	}
	return request
}

// readPack skips to the NAK with which a server notes that the client has nothing yet.
func readPack(answer io.Reader, multiplexed bool) ([]byte, error) {
	for lines := pktline.NewScanner(answer); !bytes.HasPrefix(lines.Bytes(), []byte("NAK")); {
		if lines.Scan() {
			continue
		}
		if err := lines.Err(); err != nil {
			return nil, err
		}
		return nil, io.ErrUnexpectedEOF
	}
	if multiplexed {
		answer = sideband.NewDemuxer(sideband.Sideband64k, answer)
	}
	return io.ReadAll(answer)
}
