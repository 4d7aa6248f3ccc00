package impersonate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clienttransport "k8s.io/client-go/transport"
)

// transport leaves it to the cluster's RBAC what an actor may do, and itself sees
// to where. RBAC has no patterns, so an account for namespaces that do not exist
// yet must be bound in all of them.
type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	actor := From(request.Context())
	if actor == nil {
		return t.next.RoundTrip(request)
	}
	if trespass := actor.trespass(request.URL.Path); trespass != "" {
		return forbid(request, fmt.Sprintf("forbidden: User %q cannot use %s", actor.username(), trespass))
	}
	request = request.Clone(request.Context())
	for header := range request.Header {
		if strings.HasPrefix(header, "Impersonate-") {
			delete(request.Header, header)
		}
	}
	request.Header.Set(clienttransport.ImpersonateUserHeader, actor.username())
	if !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, request.Method) {
		return t.next.RoundTrip(request)
	}
	return t.write(actor, request)
}

// write sends a create, update or patch, unless it would get round the grant's Pod Security level.
func (t transport) write(actor *Actor, request *http.Request) (*http.Response, error) {
	resource, namespace := parse(request.URL.Path)
	dryRun := request.URL.Query().Has("dryRun")
	switch {
	case resource.GroupResource() == schema.GroupResource{Resource: "namespaces"}:
		// A preview tries to create the App's own namespace, which an install finds already created and labelled.
		if !dryRun || request.Method != http.MethodPost {
			return t.writeNamespace(actor, request)
		}
	case namespace != "" && actor.CheckWrite != nil:
		refusal, err := actor.CheckWrite(request.Context(), namespace, dryRun)
		if err != nil {
			closeBody(request)
			return nil, err
		}
		if refusal != "" {
			return forbid(request,
				fmt.Sprintf("forbidden: User %q cannot write %s: %s", actor.username(), resource.GroupResource(), refusal))
		}
	}
	return t.next.RoundTrip(request)
}

// closeBody does what a RoundTripper must with a request that it does not send.
func closeBody(request *http.Request) {
	if request.Body != nil {
		request.Body.Close()
	}
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// trespass names what a path reaches outside the actor's namespaces, or is empty.
func (a *Actor) trespass(urlPath string) string {
	resource, namespace := parse(urlPath)
	switch {
	case namespace != "" && !a.Permits(namespace):
		return fmt.Sprintf("%s in namespace %s, which is outside the App's ClusterGrant", resource.GroupResource(), namespace)
	case namespace == "" && resource.Resource != "" && !a.clusterScoped(resource):
		return fmt.Sprintf("%s across all namespaces, which is outside the App's ClusterGrant", resource.GroupResource())
	}
	return ""
}

// clusterScoped is false of a resource that cannot be told.
func (a *Actor) clusterScoped(resource schema.GroupVersionResource) bool {
	kind, err := a.Mapper.KindFor(resource)
	if err != nil {
		return false
	}
	mapping, err := a.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	return err == nil && mapping.Scope.Name() == meta.RESTScopeNameRoot
}

// parse reads a request's path. That of discovery has no resource, and a Namespace counts as being in itself.
func parse(urlPath string) (resource schema.GroupVersionResource, namespace string) {
	parts := strings.Split(path.Clean(urlPath), "/")
	// The API server may be behind a prefix.
	root := slices.IndexFunc(parts, func(part string) bool { return part == "api" || part == "apis" })
	if root < 0 {
		return resource, ""
	}
	if parts = parts[root:]; parts[0] == "api" {
		parts = slices.Insert(parts, 1, "")
	}
	if len(parts) < 4 {
		return resource, ""
	}
	resource = schema.GroupVersionResource{Group: parts[1], Version: parts[2], Resource: parts[3]}
	if resource.Resource == "namespaces" && len(parts) > 4 {
		namespace = parts[4]
		if len(parts) > 5 {
			resource.Resource = parts[5]
		}
	}
	return resource, namespace
}

// forbid answers as the API server would, so that callers know one kind of refusal.
func forbid(request *http.Request, message string) (*http.Response, error) {
	closeBody(request)
	body, err := json.Marshal(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: message,
	})
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: http.StatusForbidden, Request: request,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}
