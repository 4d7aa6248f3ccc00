//go:build corpus

package corpus

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"pennant.dev/pennant/e2e/cluster"
	"pennant.dev/pennant/e2e/fleet"
)

type identity struct{ kind, namespace, name string }

func (id identity) String() string {
	return id.kind + " " + strings.TrimPrefix(id.namespace+"/"+id.name, "/")
}

// field leaves out the namespace, which a rendered object may lack.
func (id identity) field(path string) string { return id.kind + " " + id.name + " " + path }

// objects holds each object's fields by their paths.
type objects map[identity]map[string]string

// assigned matches the fields that a cluster fills in, differently each time.
var assigned = regexp.MustCompile(`^\.status\b|^\.metadata\.(uid|resourceVersion|creationTimestamp|generation|managedFields)\b|` +
	`\.(clusterIPs?|nodePort|healthCheckNodePort|volumeName)\b|controller-uid$`)

func (o objects) add(object *unstructured.Unstructured) {
	fields := map[string]string{}
	flatten(fields, "", object.Object)
	o[identity{object.GetKind(), object.GetNamespace(), object.GetName()}] = fields
}

func flatten(fields map[string]string, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			flatten(fields, path+"."+key, child)
		}
	case []any:
		for i, child := range value {
			flatten(fields, fmt.Sprintf("%s[%d]", path, i), child)
		}
	default:
		fields[path] = fmt.Sprint(value)
	}
}

// byProducts are the kinds that a cluster makes for itself.
var byProducts = sets.New("Event", "Lease", "IPAddress", "PersistentVolume", "ComponentStatus", "Endpoints", "EndpointSlice")

// snapshot reads all that is in a cluster, apart from what controllers make and what Helm and the agent record.
func snapshot(ctx context.Context, g Gomega, from *cluster.Cluster) objects {
	groups, err := discovery.NewDiscoveryClientForConfigOrDie(from.Config).ServerPreferredResources()
	if !discovery.IsGroupDiscoveryFailedError(err) { // an APIService has no backend here
		g.Expect(err).NotTo(HaveOccurred())
	}
	found := objects{}
	for _, group := range groups {
		for _, resource := range group.APIResources {
			if !slices.Contains(resource.Verbs, "list") || byProducts.Has(resource.Kind) {
				continue
			}
			list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": group.GroupVersion, "kind": resource.Kind + "List"}}
			g.Expect(from.List(ctx, list)).To(Succeed())
			for _, object := range list.Items {
				if len(object.GetOwnerReferences()) == 0 && object.GetNamespace() != fleet.Namespace && !isBookkeeping(&object) {
					found.add(&object)
				}
			}
		}
	}
	return found
}

func isBookkeeping(object *unstructured.Unstructured) bool {
	return object.GetName() == "kube-root-ca.crt" || object.GetLabels()["owner"] == "helm" ||
		strings.HasSuffix(object.GetName(), ".pennant.dev")
}

func (o objects) without(baseline objects) objects {
	rest := maps.Clone(o)
	maps.DeleteFunc(rest, func(id identity, _ map[string]string) bool { return baseline[id] != nil })
	return rest
}

// differences lists the first few ways in which Pennant's objects are not Helm's.
func differences(helm, pennant objects, random sets.Set[string]) []string {
	var found []string
	for id := range sets.KeySet(helm).Union(sets.KeySet(pennant)) {
		switch {
		case helm[id] == nil:
			found = append(found, id.String()+": only Pennant has it")
		case pennant[id] == nil:
			found = append(found, id.String()+": only Helm has it")
		default:
			for path := range sets.KeySet(helm[id]).Union(sets.KeySet(pennant[id])) {
				if helm[id][path] != pennant[id][path] && !assigned.MatchString(path) && !random.Has(id.field(path)) {
					found = append(found,
						fmt.Sprintf("%s: %s is %.60q with Helm and %.60q with Pennant", id, path, helm[id][path], pennant[id][path]))
				}
			}
		}
	}
	slices.Sort(found)
	return found[:min(len(found), 20)]
}

func (o objects) mention(text string) bool {
	for _, fields := range o {
		if slices.Contains(slices.Collect(maps.Values(fields)), text) {
			return true
		}
	}
	return false
}

// backendless names the APIServices that only a real pod could make available.
func (o objects) backendless() (names []string) {
	for id, fields := range o {
		if id.kind == "APIService" && fields[".spec.service.name"] != "" && fields[".status.conditions[0].status"] != "True" {
			names = append(names, id.name)
		}
	}
	return names
}

func serverVersion(of *cluster.Cluster) string {
	GinkgoHelper()
	version, err := discovery.NewDiscoveryClientForConfigOrDie(of.Config).ServerVersion()
	Expect(err).NotTo(HaveOccurred())
	return version.GitVersion
}
