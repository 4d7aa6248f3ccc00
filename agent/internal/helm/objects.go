package helm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// What Helm adds to every object of a release.
const (
	labelManagedBy             = "app.kubernetes.io/managed-by"
	annotationReleaseName      = "meta.helm.sh/release-name"
	annotationReleaseNamespace = "meta.helm.sh/release-namespace"
)

// Contents is what one revision installed.
type Contents struct {
	Versions agentv1.Versions
	// Objects are as Helm sent them to the API server, in the same order.
	Objects []*unstructured.Unstructured
}

// Contents unpacks a revision.
func (r *Release) Contents(ctx context.Context, revision int) (Contents, error) {
	s, err := r.open(ctx)
	if err != nil {
		return Contents{}, err
	}
	defer s.close()
	stored := r.made
	if stored == nil || stored.Version != revision {
		if stored, err = s.records.load(revision); err != nil {
			return Contents{}, err
		}
	}
	contents := Contents{Versions: agentv1.Versions{Release: int64(revision)}}
	if stored.Chart != nil && stored.Chart.Metadata != nil && stored.Chart.Name() != wrapperName {
		contents.Versions.Chart, contents.Versions.App = stored.Chart.Metadata.Version, stored.Chart.AppVersion()
	}
	if contents.Objects, err = parse(strings.NewReader(stored.Manifest)); err != nil {
		return Contents{}, fmt.Errorf("the manifest of revision %d cannot be read", revision)
	}
	for _, object := range contents.Objects {
		if _, err := s.locateStored(object); meta.IsNoMatchError(err) && object.GetNamespace() == "" {
			object.SetNamespace(r.namespace)
		} else if err != nil && !meta.IsNoMatchError(err) {
			return Contents{}, err
		}
		r.mark(object)
	}
	return contents, nil
}

// mark adds to an object what Helm does, and leaves out of the stored manifest.
func (r *Release) mark(object *unstructured.Unstructured) {
	object.SetLabels(with(object.GetLabels(), map[string]string{labelManagedBy: "Helm"}))
	object.SetAnnotations(with(object.GetAnnotations(), map[string]string{annotationReleaseName: r.name, annotationReleaseNamespace: r.namespace}))
}

func with(base, more map[string]string) map[string]string {
	all := make(map[string]string, len(base)+len(more))
	maps.Copy(all, base)
	maps.Copy(all, more)
	return all
}

// Build turns a manifest into objects that Helm can act on. Helm asks for
// validation of what it is about to apply, and for none of what it stored
// earlier, which may name APIs that have since gone. The validation itself is
// left out: Helm skips it too on every server that Pennant supports, but only
// after downloading the OpenAPI documents.
func (s *session) Build(manifest io.Reader, toApply bool) (kube.ResourceList, error) {
	objects, err := parse(manifest)
	if err != nil {
		return nil, s.because(invalidChart(err))
	}
	locate := s.locateStored
	if toApply {
		locate = s.locate
	}
	var list kube.ResourceList
	for _, object := range objects {
		s.secrets.AddSecret(object)
		mapping, err := locate(object)
		if (!toApply || s.foreseen[object.GroupVersionKind()]) && meta.IsNoMatchError(err) {
			continue
		} else if err != nil {
			return nil, s.because(fmt.Errorf("%s: %w", describe(object), err))
		}
		client, err := s.restClient(mapping)
		if err != nil {
			return nil, err
		}
		list.Append(&resource.Info{Client: client, Mapping: mapping, Namespace: object.GetNamespace(), Name: object.GetName(), Object: object})
	}
	return list, nil
}

// locate finds an object's API, and settles its namespace.
func (s *session) locate(object *unstructured.Unstructured) (*meta.RESTMapping, error) {
	kind := object.GroupVersionKind()
	mapping, err := s.cluster.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		object.SetNamespace("")
	} else if object.GetNamespace() == "" {
		object.SetNamespace(s.namespace)
	}
	return mapping, nil
}

// locateStored is locate for an object whose version may no longer be served.
func (s *session) locateStored(object *unstructured.Unstructured) (*meta.RESTMapping, error) {
	mapping, err := s.locate(object)
	if !meta.IsNoMatchError(err) {
		return mapping, err
	}
	if mapping, err = s.cluster.mapper.RESTMapping(object.GroupVersionKind().GroupKind()); err != nil {
		return nil, err
	}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	return s.locate(object)
}

func (s *session) restClient(mapping *meta.RESTMapping) (*rest.RESTClient, error) {
	config := *s.config
	config.ContentConfig = resource.UnstructuredPlusDefaultContentConfig()
	config.GroupVersion = new(mapping.GroupVersionKind.GroupVersion())
	config.APIPath = "/apis"
	if config.GroupVersion.Group == "" {
		config.APIPath = "/api"
	}
	return rest.RESTClientForConfigAndClient(&config, s.http)
}

// parse reads YAML documents, skipping empty ones and unfolding lists.
func parse(manifest io.Reader) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	documents := utilyaml.NewYAMLReader(bufio.NewReader(manifest))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
		found, err := parseDocument(document)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
		objects = append(objects, found...)
	}
}

func parseDocument(document []byte) ([]*unstructured.Unstructured, error) {
	encoded, err := yaml.YAMLToJSON(document)
	if err != nil || string(encoded) == "null" {
		return nil, err
	}
	decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, encoded)
	if err != nil {
		// The decoder's error quotes the whole document.
		return nil, errors.New("it is not an object with an apiVersion and a kind")
	}
	var objects []*unstructured.Unstructured
	switch decoded := decoded.(type) {
	case *unstructured.Unstructured:
		objects = append(objects, decoded)
	case *unstructured.UnstructuredList:
		for i := range decoded.Items {
			objects = append(objects, &decoded.Items[i])
		}
	}
	for _, object := range objects {
		if object.GetAPIVersion() == "" {
			return nil, fmt.Errorf("%s has no apiVersion", describe(object))
		}
	}
	return objects, nil
}

// objectOf returns an object that Build made.
func objectOf(info *resource.Info) *unstructured.Unstructured {
	return info.Object.(*unstructured.Unstructured)
}

// metadata reads the live metadata of an object.
func (s *session) metadata(info *resource.Info) (*metav1.PartialObjectMetadata, error) {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(info.Mapping.GroupVersionKind)
	err := s.Client.Get(s.ctx, keyOf(info), live)
	return live, err
}

func keyOf(info *resource.Info) types.NamespacedName {
	return types.NamespacedName{Namespace: info.Namespace, Name: info.Name}
}

func describe(object *unstructured.Unstructured) string {
	if object.GetNamespace() == "" {
		return object.GetKind() + " " + object.GetName()
	}
	return object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName()
}
