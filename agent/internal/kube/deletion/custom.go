package deletion

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// annotationHoldsData, set to "false", lets a custom resource be deleted, or a StatefulSet delete claims when it is scaled down.
const annotationHoldsData = "pennant.dev/holds-data"

// The last words of kinds, in lower case.
var (
	// dataStores name data, whether or not the operator uses a finalizer.
	dataStores = strings.Fields(`bucket cassandra database datastore elasticsearch fileshare filesystem kafka keyspace keyvalue
		mariadb mongodb mysql objectstore postgres postgresql queue redis stream table topic volume`)
	// stateless names configuration and tasks. They hold no data, and keeping one would leave it in effect.
	stateless = strings.Fields(`binding certificate class clusterserviceversion config configuration externalsecret gateway grant
		ingress issuer job migration monitor policy role route routetable rule run scaledobject schedule
		sealedsecret upstream user workflow`)
)

func declaresNoData(object metav1.Object) bool {
	return object.GetAnnotations()[annotationHoldsData] == "false"
}

// unlinkedData says why a custom resource may stand for data that no owner reference leads to, such as a bucket
// in a cloud. It returns "" if nothing suggests so.
func unlinkedData(live client.Object) (reason string) {
	kind := kindOf(live)
	endsKind := func(word string) bool { return strings.HasSuffix(strings.ToLower(kind.Kind), word) }
	// Any finalizer but the garbage collector's means that an operator deletes something along with the object.
	finalizer := slices.IndexFunc(live.GetFinalizers(), func(name string) bool {
		return name != metav1.FinalizerDeleteDependents && name != metav1.FinalizerOrphanDependents
	})
	const advice = "; if it holds none, annotate it " + annotationHoldsData + `: "false"`
	switch {
	case scheme.Scheme.IsGroupRegistered(kind.Group), live.GetDeletionTimestamp() != nil:
	case declaresNoData(live), slices.ContainsFunc(stateless, endsKind):
	case finalizer >= 0:
		return "its finalizer " + live.GetFinalizers()[finalizer] + " may delete data" + advice
	case slices.ContainsFunc(dataStores, endsKind):
		return "its kind suggests that it holds data" + advice
	}
	return ""
}
