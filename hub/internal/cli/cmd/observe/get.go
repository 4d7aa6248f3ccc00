package observe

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
	"pennant.dev/pennant/hub/internal/cli/session"
)

// The API server lays out the tables, so their columns are those that kubectl shows.
const acceptTable = "application/json;as=Table;v=v1;g=meta.k8s.io"

func getCommand(s *session.Session) *cobra.Command {
	var o ViewOptions
	cmd := &cobra.Command{
		Use:   "get (apps | clusters | grants | tokens | revisions | accesstemplates | accessrequests) [NAME]",
		Short: "List the hub's objects",
		Example: `  pennant get apps -A
  pennant get clusters -l env=prod -o wide
  pennant get app web -o yaml
  pennant get apps --watch`,
		Args:              session.Arguments(1, 2, "a kind such as apps or clusters, and perhaps a name"),
		ValidArgsFunction: s.CompleteKindThenNames(nil, "apps", "clusters", "grants", "tokens", "revisions", "accesstemplates", "accessrequests"),
		RunE: func(cmd *cobra.Command, args []string) error {
			word, name, _ := strings.Cut(strings.Join(args, "/"), "/")
			k, known := kube.KindNamed(word)
			switch {
			case !known:
				return session.Misuse(cmd, "get takes apps, clusters, grants, tokens, revisions, accesstemplates or accessrequests; for an App, write 'get app %s'", word)
			case strings.Contains(name, "/"):
				return session.Misuse(cmd, "get takes one name; a namespace goes in -n")
			case name != "" && (o.allNamespaces || o.selector != ""):
				return session.Misuse(cmd, "a name does not go with -A or -l")
			}
			hub, err := s.Hub(cmd.Context())
			if err != nil {
				return err
			}
			return Get(cmd.Context(), s, &Query{ViewOptions: o, Hub: hub, Kind: k, name: name})
		},
	}
	o.AddFlags(cmd.Flags(), "objects")
	return cmd
}

// Query is what get asks the API server for.
type Query struct {
	ViewOptions
	Hub  *kube.Cluster
	Kind kube.Kind
	name string
}

func (q *Query) namespace() string {
	if !q.Kind.Namespaced {
		return ""
	}
	return q.namespaceOn(q.Hub)
}

func (q *Query) request() *rest.Request {
	request := q.Hub.REST.Get().AbsPath("apis", fleetv1.GroupVersion.String()).Timeout(0).
		NamespaceIfScoped(q.namespace(), q.namespace() != "").Resource(q.Kind.Resource())
	if q.selector != "" {
		request.Param("labelSelector", q.selector)
	}
	if !q.output.IsData() {
		request.SetHeader("Accept", acceptTable)
	}
	return request
}

func Get(ctx context.Context, s *session.Session, q *Query) error {
	request := q.request()
	if q.name != "" {
		request.Name(q.name)
	}
	result := request.Do(ctx)
	if err := result.Error(); q.name != "" && err != nil {
		return kube.ExplainNotFound(err, q.Kind.Name, client.ObjectKey{Namespace: q.namespace(), Name: q.name})
	} else if err != nil {
		return err
	}
	body, _ := result.Raw() // its error is the one above

	printer := newObjectPrinter(s.Out, q.output, q.Kind.Namespaced && q.allNamespaces)
	if err := printer.print(body); err != nil {
		return err
	}
	if !q.watch {
		if !q.output.IsData() && !printer.started {
			s.Say("No %ss found%s.", q.Kind.Short, strings.TrimSuffix(" in namespace "+q.namespace(), " in namespace "))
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
func (q *Query) selecting() *rest.Request {
	if q.name == "" {
		return q.request()
	}
	return q.request().Param("fieldSelector", "metadata.name="+q.name)
}

// follow prints changes until the API server ends the watch, and returns the version to resume from.
func (q *Query) follow(ctx context.Context, version string, printer *objectPrinter) (string, error) {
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
