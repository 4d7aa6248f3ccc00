package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
)

// The API server lays out the tables, so their columns are those that kubectl shows.
const acceptTable = "application/json;as=Table;v=v1;g=meta.k8s.io"

func (s *session) getCommand() *cobra.Command {
	var o viewOptions
	cmd := &cobra.Command{
		Use:   "get (apps | clusters | grants | tokens | revisions | accesstemplates | accessrequests) [NAME]",
		Short: "List the hub's objects",
		Example: `  pennant get apps -A
  pennant get clusters -l env=prod -o wide
  pennant get app web -o yaml
  pennant get apps --watch`,
		Args:              arguments(1, 2, "a kind such as apps or clusters, and perhaps a name"),
		ValidArgsFunction: s.completeKindThenNames(nil, "apps", "clusters", "grants", "tokens", "revisions", "accesstemplates", "accessrequests"),
		RunE: func(cmd *cobra.Command, args []string) error {
			word, name, _ := strings.Cut(strings.Join(args, "/"), "/")
			k, known := kindNamed(word)
			switch {
			case !known:
				return misuse(cmd, "get takes apps, clusters, grants, tokens, revisions, accesstemplates or accessrequests; for an App, write 'get app %s'", word)
			case strings.Contains(name, "/"):
				return misuse(cmd, "get takes one name; a namespace goes in -n")
			case name != "" && (o.allNamespaces || o.selector != ""):
				return misuse(cmd, "a name does not go with -A or -l")
			}
			hub, err := s.hub(cmd.Context())
			if err != nil {
				return err
			}
			return s.get(cmd.Context(), &query{viewOptions: o, hub: hub, kind: k, name: name})
		},
	}
	o.addFlags(cmd.Flags(), "objects")
	return cmd
}

// query is what get asks the API server for.
type query struct {
	viewOptions
	hub  *kube.Cluster
	kind kind
	name string
}

func (q *query) namespace() string {
	if !q.kind.namespaced {
		return ""
	}
	return q.namespaceOn(q.hub)
}

func (q *query) request() *rest.Request {
	request := q.hub.REST.Get().AbsPath("apis", fleetv1.GroupVersion.String()).Timeout(0).
		NamespaceIfScoped(q.namespace(), q.namespace() != "").Resource(q.kind.resource())
	if q.selector != "" {
		request.Param("labelSelector", q.selector)
	}
	if !q.output.isData() {
		request.SetHeader("Accept", acceptTable)
	}
	return request
}

func (s *session) get(ctx context.Context, q *query) error {
	request := q.request()
	if q.name != "" {
		request.Name(q.name)
	}
	result := request.Do(ctx)
	if err := result.Error(); q.name != "" && err != nil {
		return notFound(err, q.kind.name, client.ObjectKey{Namespace: q.namespace(), Name: q.name})
	} else if err != nil {
		return err
	}
	body, _ := result.Raw() // its error is the one above

	printer := newObjectPrinter(s.out, q.output, q.kind.namespaced && q.allNamespaces)
	if err := printer.print(body); err != nil {
		return err
	}
	if !q.watch {
		if !q.output.isData() && !printer.started {
			s.say("No %ss found%s.", q.kind.short, strings.TrimSuffix(" in namespace "+q.namespace(), " in namespace "))
		}
		return nil
	}
	version := versionOf(body)
	if q.name != "" {
		// An object's own version may be too old to watch from; that of a list never is.
		var err error
		if body, err = q.selecting().DoRaw(ctx); err != nil {
			return err
		}
		version = versionOf(body)
	}
	for {
		var err error
		if version, err = q.follow(ctx, version, printer); err != nil {
			return err
		}
	}
}

// selecting asks for a list, narrowed to the name if there is one.
func (q *query) selecting() *rest.Request {
	if q.name == "" {
		return q.request()
	}
	return q.request().Param("fieldSelector", "metadata.name="+q.name)
}

// follow prints changes until the API server ends the watch, and returns the version to resume from.
func (q *query) follow(ctx context.Context, version string, printer *objectPrinter) (string, error) {
	stream, err := q.selecting().Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", version).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); ; {
		var event metav1.WatchEvent
		if err := events.Decode(&event); errors.Is(err, io.EOF) {
			return version, nil
		} else if err != nil {
			return "", fmt.Errorf("watching: %w", err)
		}
		switch watch.EventType(event.Type) {
		case watch.Error:
			var failure apierrors.StatusError
			return "", errors.Join(json.Unmarshal(event.Object.Raw, &failure.ErrStatus), &failure)
		case watch.Bookmark:
		default:
			err = printer.print(event.Object.Raw)
		}
		if err != nil {
			return "", err
		}
		version = versionOf(event.Object.Raw)
	}
}

func versionOf(body []byte) string {
	var object metav1.PartialObjectMetadata
	_ = json.Unmarshal(body, &object) // without a version, a watch starts from now
	return object.ResourceVersion
}
