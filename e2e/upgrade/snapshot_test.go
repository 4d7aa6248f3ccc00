package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// comparedKinds are all that the Apps install. Helm's revisions are among the Secrets.
var comparedKinds = map[string][]string{
	"v1":                            {"ConfigMap", "Namespace", "PersistentVolumeClaim", "Pod", "Secret", "Service"},
	"apps/v1":                       {"Deployment", "StatefulSet"},
	"batch/v1":                      {"Job"},
	"networking.k8s.io/v1":          {"NetworkPolicy"},
	"policy/v1":                     {"PodDisruptionBudget"},
	"apiextensions.k8s.io/v1":       {"CustomResourceDefinition"},
	"example.com/v1":                {"Database", "Till"},
	"operators.coreos.com/v1":       {"OperatorGroup"},
	"operators.coreos.com/v1alpha1": {"InstallPlan", "ClusterServiceVersion", "Subscription"},
}

// appOfName says which App a namespace or a CRD belongs to.
var appOfName = map[string]string{
	"banner": "banner", "bus": "bus", "kiosk": "kiosk",
	"cache": "cache", "cache-operator": "cache",
	"pos-menu": "pos-menu", "pos-scanner": "pos-scanner",
	"shop": "shop", "tills.example.com": "shop",
	"orders": "orders", "orders-operator": "orders", "databases.example.com": "orders",
}

// snapshot has, for each App, lines that describe its objects on both clusters and what the hub says of it there.
// A line changes when an object is replaced or edited, and not when only its status does.
type snapshot map[string]sets.Set[string]

func takeSnapshot(ctx context.Context) snapshot {
	GinkgoHelper()
	s := snapshot{}
	for _, app := range appOfName {
		s[app] = sets.New[string]()
	}
	for _, cluster := range edges {
		s.addObjects(ctx, cluster)
		entries, err := u.Entries(ctx, cluster)
		Expect(err).NotTo(HaveOccurred())
		for app, lines := range s {
			entry := entries[app]
			lines.Insert(fmt.Sprintf("%s: App %s has revision %d, digest %s, pinned %t",
				cluster, app, entry.Revision, entry.Digest, entry.Pinned))
		}
	}
	return s
}

func (s snapshot) addObjects(ctx context.Context, cluster string) {
	GinkgoHelper()
	for apiVersion, kinds := range comparedKinds {
		for _, kind := range kinds {
			list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind + "List"}}
			// Not every cluster has OLM's kinds.
			Expect(u.Cluster(cluster).List(ctx, list)).To(Or(Succeed(), MatchError(meta.IsNoMatchError, "IsNoMatchError")))
			for _, object := range list.Items {
				if app, found := appOfName[cmp.Or(object.Namespace, object.Name)]; found {
					s[app].Insert(fmt.Sprintf("%s: %s %s", cluster, kind, describe(object.ObjectMeta)))
				}
			}
		}
	}
}

func describe(object metav1.ObjectMeta) string {
	version := fmt.Sprint("generation ", object.Generation)
	if object.Generation == 0 {
		version = "resourceVersion " + object.ResourceVersion
	}
	deleting := object.DeletionTimestamp != nil
	return fmt.Sprintf("%s/%s has UID %s, %s, deleting %t", object.Namespace, object.Name, object.UID, version, deleting)
}

// changes lists the lines that have since gone, after a minus, and those that are new, after a plus.
func (s snapshot) changes(ctx context.Context) string {
	GinkgoHelper()
	var changes strings.Builder
	now := takeSnapshot(ctx)
	for _, app := range slices.Sorted(maps.Keys(s)) {
		for _, line := range sets.List(s[app].Difference(now[app])) {
			fmt.Fprintln(&changes, "-", line)
		}
		for _, line := range sets.List(now[app].Difference(s[app])) {
			fmt.Fprintln(&changes, "+", line)
		}
	}
	return changes.String()
}

// accept takes in the present state of an App that a spec has changed on purpose, once its old pods have gone.
func (s snapshot) accept(ctx context.Context, app string) {
	GinkgoHelper()
	for _, cluster := range edges {
		awaitSettled(ctx, cluster)
	}
	Eventually(ctx, func() string {
		s[app] = takeSnapshot(ctx)[app]
		return strings.Join(sets.List(s[app]), "\n")
	}).ShouldNot(ContainSubstring("deleting true"))
}
