//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/process"
	"pennant.dev/pennant/e2e/simulator"
	"pennant.dev/pennant/e2e/user"
	"pennant.dev/pennant/messaging"
)

const (
	appsPerCluster = 20
	installTime    = time.Second
	// hubMemory is the chart's limit in MiB, which the manual gives for 10,000 clusters.
	hubMemory = 1536
)

// changing is the App that is edited. The others only weigh on each report and status.
var changing = agentv1.AppReference{Namespace: metav1.NamespaceDefault, Name: "app-00"}

// chain is a real hub, and a growing number of simulated stores that each run every App.
type chain struct {
	user.User
	api      client.WithWatch
	endpoint messaging.Endpoint
	sim      *simulator.Simulator
	stores   []*simulator.Agent
	edits    int
}

// startEmptyChain starts a hub with no Apps.
func startEmptyChain(ctx context.Context) *chain {
	GinkgoHelper()
	f, err := fleet.Start(ctx, fleet.Options{Dir: GinkgoT().TempDir(), HubMemory: hubMemory})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(f.Close)
	c := &chain{User: user.User{Fleet: f}, sim: simulator.New(simulator.Options{InstallTime: installTime})}
	DeferCleanup(c.sim.Close)
	c.api, err = client.NewWithWatch(f.Cluster(fleet.Hub).Config, client.Options{Scheme: f.Cluster(fleet.Hub).Scheme()})
	Expect(err).NotTo(HaveOccurred())
	c.endpoint, err = f.Endpoint(ctx)
	Expect(err).NotTo(HaveOccurred())
	return c
}

func startChain(ctx context.Context) *chain {
	GinkgoHelper()
	c := startEmptyChain(ctx)
	root, err := checkout.Root()
	Expect(err).NotTo(HaveOccurred())
	for i := range appsPerCluster {
		name, clusters := fmt.Sprintf("app-%02d", i), "--all"
		if name == changing.Name {
			clusters = "--selector=" + simulator.Selector
		}
		c.Run(ctx, "apply", name, clusters, "--chart",
			filepath.Join(root, "docs", "examples", "web"), "--values", "testdata/store-values.yaml")
	}
	return c
}

// growTo adds stores until there are that many, and returns once all is Ready and stored.
func (c *chain) growTo(ctx context.Context, size int) {
	GinkgoHelper()
	began, missing := time.Now(), size-len(c.stores)
	if missing == 0 {
		c.awaitReady(ctx) // the spec that added them may have failed
		return
	}
	Expect(simulator.Fits(size)).To(Succeed())
	added, err := c.sim.Register(ctx, c.api, c.endpoint, simulator.Stores(len(c.stores)+1, missing)...)
	Expect(err).NotTo(HaveOccurred())
	c.stores = append(c.stores, added...)
	c.awaitReady(ctx)
	ready := time.Since(began)
	note("Growing to %d clusters: every App was Ready after %.0f s, and every Cluster's status was stored after %.0f s.",
		size, ready.Seconds(), c.awaitRest(ctx).Sub(began).Seconds())
}

// awaitReady waits until every App is Ready on every cluster that it selects.
func (c *chain) awaitReady(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		var apps fleetv1.AppList
		g.Expect(c.api.List(ctx, &apps)).To(Succeed())
		for _, app := range apps.Items {
			g.Expect(app.Status.ObservedGeneration).To(Equal(app.Generation))
			g.Expect(app.Status.Summary).To(HaveField("Selected", BeNumerically(">=", len(c.stores))), app.Name)
			g.Expect(app.Status.Summary.Ready).To(Equal(app.Status.Summary.Selected), app.Name)
			g.Expect(app.Status).To(user.HaveCondition(fleetv1.ConditionReady, metav1.ConditionTrue))
		}
	}).WithTimeout(20 * time.Minute).WithPolling(500 * time.Millisecond).Should(Succeed())
}

// awaitRest waits until the hub has stopped writing Clusters, and returns the time of its last write.
func (c *chain) awaitRest(ctx context.Context) time.Time {
	GinkgoHelper()
	// This is longer than the hub lets changes gather, and then takes to write its timelines.
	quiet := 5*time.Second + time.Duration(len(c.stores))*time.Millisecond
	writes := c.watchClusters(ctx)
	defer writes.Stop()
	for last := time.Now(); ; last = time.Now() {
		select {
		case _, open := <-writes.ResultChan():
			Expect(open).To(BeTrue(), "the watch on Clusters has ended")
		case <-time.After(quiet):
			return last
		}
	}
}

// watchClusters asks for metadata alone, which costs the API server least.
func (c *chain) watchClusters(ctx context.Context) watch.Interface {
	GinkgoHelper()
	clusters := &metav1.PartialObjectMetadataList{}
	clusters.SetGroupVersionKind(fleetv1.GroupVersion.WithKind("ClusterList"))
	return c.watchFromNow(ctx, clusters)
}

func (c *chain) watchFromNow(ctx context.Context, list client.ObjectList) watch.Interface {
	GinkgoHelper()
	Expect(c.api.List(ctx, list, client.Limit(1))).To(Succeed())
	changes, err := c.api.Watch(ctx, list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
	Expect(err).NotTo(HaveOccurred())
	return changes
}

// edit changes one of an App's values, and returns what it now is.
func (c *chain) edit(ctx context.Context) (image string) {
	GinkgoHelper()
	c.edits++
	image = fmt.Sprintf("registry.example.com/retail/till:4.19.%d", c.edits)
	app := &fleetv1.App{ObjectMeta: metav1.ObjectMeta{Namespace: changing.Namespace, Name: changing.Name}}
	change := fmt.Appendf(nil, `{"spec": {"chart": {"values": {"image": %q}}}}`, image)
	Expect(c.api.Patch(ctx, app, client.RawPatch(types.MergePatchType, change))).To(Succeed())
	return image
}

// awaitDelivery returns when the first and the last store received an edit, having checked that each got its own values.
func (c *chain) awaitDelivery(ctx context.Context, image string) (first, last time.Time) {
	GinkgoHelper()
	// Each edit makes one revision. Looking no further until all have it keeps this out of the measurement.
	revision := int64(c.edits + 1)
	Eventually(ctx, func() bool {
		return slices.ContainsFunc(c.stores, func(store *simulator.Agent) bool { return store.Holds(changing).Revision != revision })
	}).Should(BeFalse(), "some agents lack revision %d", revision)

	var times []time.Time
	for _, store := range c.stores {
		delivery := store.Holds(changing)
		var values struct{ Greeting, Image string }
		Expect(json.Unmarshal(delivery.Content.Chart.Values, &values)).To(Succeed())
		Expect(values.Image).To(Equal(image))
		Expect(values.Greeting).To(Equal("Welcome to " + store.Name))
		times = append(times, delivery.At)
	}
	return slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)
}

// fanout returns the time from an edit to when the last store has received it.
func (c *chain) fanout(ctx context.Context) time.Duration {
	GinkgoHelper()
	runtime.GC() // as before each sample of the baseline: real agents share no collector
	began := time.Now()
	first, last := c.awaitDelivery(ctx, c.edit(ctx))
	c.awaitReady(ctx)
	note("An edit reached the first of %d clusters in %.3f s and the last in %.3f s, and was Ready within %.1f s.",
		len(c.stores), first.Sub(began).Seconds(), last.Sub(began).Seconds(), time.Since(began).Seconds())
	return last.Sub(began)
}

// contentSize returns the bytes in the changing App's content, as one cluster has it.
func (c *chain) contentSize() int {
	GinkgoHelper()
	encoded, err := c.stores[0].Holds(changing).Content.Encode()
	Expect(err).NotTo(HaveOccurred())
	return len(encoded)
}

func (c *chain) usage() process.Usage {
	GinkgoHelper()
	usage, err := c.Usage(fleet.Hub)
	Expect(err).NotTo(HaveOccurred())
	return usage
}

// idle leaves the fleet alone for a while, and returns the share of a core that the hub used, in percent.
func (c *chain) idle(ctx context.Context, window time.Duration) float64 {
	GinkgoHelper()
	began, before := time.Now(), c.usage()
	select {
	case <-time.After(window):
	case <-ctx.Done():
	}
	after := c.usage()
	percent := 100 * (after.CPU - before.CPU).Seconds() / time.Since(began).Seconds()
	note("At rest with %d clusters, the hub holds %.0f MiB and uses %.1f%% of a core.", len(c.stores), mebibytes(after.Resident), percent)
	return percent
}
