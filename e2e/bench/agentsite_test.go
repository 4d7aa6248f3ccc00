//go:build bench

package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/cluster"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/process"
	"pennant.dev/pennant/e2e/user"
)

const (
	edgeName = "edge"
	// settling is how long the fleet is given to come to rest.
	settling = 5 * time.Second
)

// oneSite is a hub and one agent, each on a control plane of its own.
type oneSite struct {
	user.User
	hub, edge *cluster.Cluster
	// chart is the folder of the chart that both Helm and Pennant install.
	chart string
	// helmPath is looked up once, since looking would count towards the baseline.
	helmPath string
}

func startOneSite(ctx context.Context, agentArgs ...string) *oneSite {
	GinkgoHelper()
	f, err := fleet.Start(ctx, fleet.Options{
		Dir: GinkgoT().TempDir(), Progress: GinkgoWriter, Members: []fleet.Member{{Name: edgeName, Args: agentArgs}},
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(f.Close)
	s := &oneSite{
		User: user.User{Fleet: f}, hub: f.Cluster(fleet.Hub), edge: f.Cluster(edgeName), chart: filepath.Join("testdata", "setting"),
	}
	s.helmPath, err = checkout.Tool(ctx, "helm")
	Expect(err).NotTo(HaveOccurred())
	Eventually(ctx, func() (string, error) {
		status, err := f.ClusterStatus(ctx, edgeName)
		return status.AgentVersion, err
	}).ShouldNot(BeEmpty(), "the agent should have reported")
	return s
}

func (s *oneSite) helm(ctx context.Context, args ...string) {
	GinkgoHelper()
	Expect(process.Output(s.edge.Command(ctx, s.helmPath, args...))).Error().To(Succeed())
}

// newApp uploads the chart to the hub, and returns an App for it that has yet to be created.
func (s *oneSite) newApp(ctx context.Context, name string) *fleetv1.App {
	GinkgoHelper()
	return &fleetv1.App{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: fleetv1.AppSpec{
			Clusters: fleetv1.ClusterSelector{All: true},
			Content: fleetv1.Content{
				Chart: &fleetv1.Chart{Digest: s.Upload(ctx, s.chart), Values: &runtime.RawExtension{Raw: []byte("{}")}},
			},
		},
	}
}

// workers counts the agent's worker processes.
func (s *oneSite) workers() (int, error) {
	usage, err := s.Usage(edgeName)
	return usage.Children, err
}

// cpu returns the time that the hub, the agent and its workers have used.
func (s *oneSite) cpu() (total time.Duration) {
	GinkgoHelper()
	for _, program := range []string{fleet.Hub, edgeName} {
		usage, err := s.Usage(program)
		Expect(err).NotTo(HaveOccurred())
		total += usage.CPU
	}
	return total
}

// memoryAtRest returns the highest reading of the agent and its workers in ten seconds, once they have settled.
func (s *oneSite) memoryAtRest(ctx context.Context) (highest process.Usage) {
	GinkgoHelper()
	time.Sleep(settling)
	Consistently(ctx, func() error {
		usage, err := s.Usage(edgeName)
		anonymous := max(highest.Anonymous, usage.Anonymous)
		if usage.Resident > highest.Resident {
			highest = usage
		}
		highest.Anonymous = anonymous
		return err
	}, 10*time.Second, 250*time.Millisecond).Should(Succeed())
	return highest
}

func describeMemory(usage process.Usage) string {
	return fmt.Sprintf("%d workers, %.1f MiB anonymous, %.1f MiB resident; the agent's own resident peak is %.1f MiB",
		usage.Children, mebibytes(usage.Anonymous), mebibytes(usage.Resident), mebibytes(usage.Peak))
}

// crowd adds Secrets, and as many pods, that have nothing to do with any App. The pods are never scheduled.
func (s *oneSite) crowd(ctx context.Context, count int) {
	GinkgoHelper()
	creates, ctx := errgroup.WithContext(ctx)
	creates.SetLimit(8)
	for i := range count {
		named := func() metav1.ObjectMeta {
			return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint("unrelated-", i)}
		}
		creates.Go(func() error {
			return s.edge.Create(ctx, &corev1.Secret{ObjectMeta: named(), Data: map[string][]byte{"data": make([]byte, 1<<10)}})
		})
		creates.Go(func() error {
			return s.edge.Create(ctx, &corev1.Pod{ObjectMeta: named(), Spec: corev1.PodSpec{
				SchedulerName: "none", Containers: []corev1.Container{{Name: "main", Image: "unrelated"}},
			}})
		})
	}
	Expect(creates.Wait()).To(Succeed())
}

// sightings are the states of some objects, each with the time at which a watch delivered it.
type sightings[Object client.Object] chan sighting[Object]

type sighting[Object client.Object] struct {
	object Object
	at     time.Time
}

// watchOf watches until the spec ends.
func watchOf[Object client.Object](
	ctx context.Context, on *cluster.Cluster, list client.ObjectList, options ...client.ListOption,
) sightings[Object] {
	GinkgoHelper()
	watcher, err := client.NewWithWatch(on.Config, client.Options{Scheme: on.Scheme(), Mapper: on.RESTMapper(), Log: GinkgoLogr})
	Expect(err).NotTo(HaveOccurred())
	// A version of 0 does not wait for the API server's cache to catch up, which can time out on a quiet kind.
	events, err := watcher.Watch(ctx, list, append(options, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})...)
	Expect(err).NotTo(HaveOccurred())
	seen := make(sightings[Object], 10_000)
	go func() {
		for event := range events.ResultChan() {
			if object, ok := event.Object.(Object); ok {
				seen <- sighting[Object]{object, time.Now()}
			}
		}
	}()
	return seen
}

// until returns when the next state that is wanted was seen.
func (s sightings[Object]) until(wanted func(Object) bool) time.Time {
	GinkgoHelper()
	for timeout := time.After(2 * time.Minute); ; {
		select {
		case seen := <-s:
			if wanted(seen.object) {
				return seen.at
			}
		case <-timeout:
			Fail("the state that was waited for did not come")
		}
	}
}
