package revision

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/hub/internal/hubtest"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
	"pennant.dev/pennant/messaging/blob"
)

func TestRevision(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Revision")
}

// Each spec has a namespace, a hub that serves it, and a Helm repository.
var (
	ctx        = context.Background()
	server     *hubtest.APIServer
	namespace  string
	repository *sourcetest.Repository
	stopHub    func()
)

var _ = BeforeSuite(func() { server = hubtest.Start() })

func newNamespace() string {
	created := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "apps-"}}
	Expect(server.Client.Create(ctx, created)).To(Succeed())
	return created.Name
}

// grants is that of the running hub.
var grants *grant.Registry

func setUp() {
	namespace, repository = newNamespace(), sourcetest.NewRepository(false)
	startHub()
	DeferCleanup(func() { stopHub() })
}

func startHub(alsoWatched ...string) {
	watched := map[string]cache.Config{}
	for _, name := range append(alsoWatched, namespace) {
		watched[name] = cache.Config{}
	}
	mgr, err := manager.New(server.Config, manager.Options{
		Scheme:     server.Client.Scheme(),
		Cache:      cache.Options{DefaultNamespaces: watched},
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	Expect(err).NotTo(HaveOccurred())
	grants, err = grant.NewRegistry(ctx, grant.Options{Live: server.Client, AdminNamespaces: []string{namespace}})
	Expect(err).NotTo(HaveOccurred())
	// save stands in for the App controller.
	save := func(key client.ObjectKey, result Result) {
		_ = retry.RetryOnConflict(retry.DefaultRetry, func() error { // any other error means that the App is gone
			app := &fleetv1.App{}
			if err := server.Client.Get(ctx, key, app); err != nil || !result.Changed() || !result.AppliesTo(app) {
				return err
			}
			app.Status.Latest = result.Latest
			return server.Client.Status().Update(ctx, app)
		})
	}
	Expect(Setup(mgr, save, Options{Grants: grants, Blobs: blobsIn})).To(Succeed())

	running, cancel := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(running) }()
	stopHub = func() {
		cancel()
		Eventually(stopped).Should(Receive(Succeed()))
	}
}

func restartHub() {
	stopHub()
	startHub()
}

func blobsIn(namespace string) blob.Store {
	return blob.Store{Client: server.Client, Owner: blob.Hub, Namespace: namespace}
}

func stored(digest fleetv1.Digest) ([]byte, error) {
	return blobsIn(namespace).Get(ctx, string(digest))
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func create(name string, content fleetv1.Content) *fleetv1.App {
	GinkgoHelper()
	app := &fleetv1.App{ObjectMeta: named(name), Spec: fleetv1.AppSpec{Clusters: fleetv1.ClusterSelector{All: true}, Content: content}}
	Expect(server.Client.Create(ctx, app)).To(Succeed())
	return app
}

func web(version string) fleetv1.Content {
	return fleetv1.Content{Chart: &fleetv1.Chart{Repository: repository.Address, Name: "web", Version: version}}
}

func checkedEverySecond(content fleetv1.Content) fleetv1.Content {
	content.Chart.Interval = new(agentv1.Duration("1s"))
	return content
}

func inline(name string) fleetv1.Content {
	return fleetv1.Content{Manifests: &fleetv1.Manifests{Inline: sourcetest.ConfigMap(name)}}
}

func values(text string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(text)} }

func edit(app *fleetv1.App, change func(*fleetv1.AppSpec)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		Expect(server.Client.Get(ctx, client.ObjectKeyFromObject(app), app)).To(Succeed())
		change(&app.Spec)
		return server.Client.Update(ctx, app)
	})).To(Succeed())
}

// latestOf awaits a status.latest that is about the App's current spec.
func latestOf(app *fleetv1.App) AsyncAssertion {
	GinkgoHelper()
	return Eventually(func(g Gomega) fleetv1.Latest {
		var now fleetv1.App
		g.Expect(server.Client.Get(ctx, client.ObjectKeyFromObject(app), &now)).To(Succeed())
		g.Expect(now.Status.Latest).To(HaveValue(HaveField("Generation", now.Generation)))
		return *now.Status.Latest
	})
}

func beRevision(number int64) types.GomegaMatcher {
	return And(HaveField("Revision", number), HaveField("Reason", ""), HaveField("Message", ""))
}

func report(number int64, reason string, phrases ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveField("Revision", number), HaveField("Reason", reason)}
	for _, phrase := range phrases {
		matchers = append(matchers, HaveField("Message", ContainSubstring(phrase)))
	}
	return And(matchers...)
}

func revisionOf(app *fleetv1.App, number int64) *fleetv1.AppRevision {
	GinkgoHelper()
	var revision fleetv1.AppRevision
	Expect(server.Client.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: fleetv1.RevisionName(app.Name, number)}, &revision)).
		To(Succeed())
	return &revision
}

func numbersOf(app *fleetv1.App) (numbers []int, err error) {
	var list fleetv1.AppRevisionList
	err = server.Client.List(ctx, &list, client.InNamespace(app.Namespace), labelsOf(app))
	for _, revision := range list.Items {
		numbers = append(numbers, int(revision.Spec.Number))
	}
	return numbers, err
}

// versions lists every object that the controller could write, as it is now.
func versions() (all []string) {
	GinkgoHelper()
	for kind, group := range map[string]string{
		"Secret": "v1", "App": fleetv1.GroupVersion.String(), "AppRevision": fleetv1.GroupVersion.String(),
	} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: group, Kind: kind + "List"}}
		Expect(server.Client.List(ctx, list, client.InNamespace(namespace))).To(Succeed())
		for _, object := range list.Items {
			all = append(all, kind+" "+object.Name+" "+object.ResourceVersion)
		}
	}
	return all
}

// awaitChecks waits until the hub has asked a server for a file so many more times.
func awaitChecks(asked *sourcetest.Server, file string, count int) {
	GinkgoHelper()
	before := len(asked.Requests(file))
	Eventually(func() int { return len(asked.Requests(file)) }).Should(BeNumerically(">=", before+count))
}
