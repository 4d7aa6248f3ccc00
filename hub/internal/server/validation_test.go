package server_test

import (
	"fmt"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

var _ = Describe("The API server", func() {
	const (
		nowhere = "clusters: {names: [nowhere]}"
		chart   = "repository: 'https://127.0.0.1:1', name: web, version: 1.0.0"
	)
	apps := 0
	fresh := func() string { apps++; return fmt.Sprint("team/checked-", apps) }

	DescribeTable("refuses an App",
		func(spec, want string) {
			Expect(tryApply(fresh(), "{"+spec+"}")).To(MatchError(ContainSubstring(want)))
		},
		Entry("with an empty selector", "clusters: {}, nats: {}", "all: true alone to pick every one"),
		Entry("with empty labels", "clusters: {matchLabels: {}}, nats: {}", "spec.clusters.matchLabels"),
		Entry("with all: false", "clusters: {all: false}, nats: {}", "all: true alone"),
		Entry("with all beside a term", "clusters: {all: true, names: [a]}, nats: {}", "all: true alone"),
		Entry("with no component", nowhere, "set exactly one of chart, manifests"),
		Entry("with two", nowhere+", nats: {}, manifests: {inline: x}", "set exactly one of chart, manifests"),
		Entry("with no source", nowhere+", chart: {}", "set one source"),
		Entry("with no version", nowhere+", chart: {repository: 'https://127.0.0.1:1', name: web}", "give a version such as 1.4.2"),
		Entry("with credentials in a URL",
			nowhere+", chart: {repository: 'https://u:p@127.0.0.1:1', name: web, version: '1'}", "must not hold credentials"),
		Entry("with a Git URL on the hub's disk", nowhere+", manifests: {git: {url: /etc}}", "must start with https://"),
		Entry("with an override of another kind",
			nowhere+", nats: {}, overrides: [{clusters: {all: true}, chart: {}}]", "the App's own component"),
		Entry("with a duration in days", nowhere+", nats: {}, health: {gracePeriod: 1d}", "must be a duration such as 30s"),
	)

	DescribeTable("refuses a change",
		func(before, after, want string) {
			name := fresh()
			apply(name, "{"+nowhere+", "+before+"}")
			Expect(tryApply(name, "{"+nowhere+", "+after+"}")).To(MatchError(ContainSubstring(want)))
		},
		Entry("that sets the target namespace", "nats: {}", "nats: {}, targetNamespace: other", "spec.targetNamespace"),
		Entry("that unsets the release name", "chart: {"+chart+", releaseName: a}", "chart: {"+chart+"}", "spec.chart.releaseName"),
		Entry("of component", "chart: {"+chart+"}", "nats: {}", "cannot change between"),
	)

	It("refuses a cluster name that could reach into another's subjects", func() {
		Expect(api.Client.Create(ctx, clusterNamed("edge.inbox"))).To(MatchError(ContainSubstring("must be a DNS label")))
		Expect(api.Client.Create(ctx, clusterNamed(strings.Repeat("a", 64)))).To(MatchError(ContainSubstring("must be a DNS label")))
	})

	It("refuses to change a revision", func() {
		apply("frozen", settings("{names: [nowhere]}", "one"))
		revision := &fleetv1.AppRevision{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "frozen-1"}}
		Eventually(current(revision)).ShouldNot(BeNil())

		change := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"content": {"targetNamespace": "other"}}}`))
		Expect(api.Client.Patch(ctx, revision, change)).To(MatchError(ContainSubstring("a revision cannot be changed")))
	})

	It("shows kstatus an App as in progress when new, failed when stalled and current when ready", func() {
		verdict := func(name, spec string) func() (status.Status, error) {
			app := appWith(name, spec)
			Expect(api.Client.Create(ctx, app)).To(Succeed())
			Expect(status.Compute(app)).To(HaveField("Status", status.InProgressStatus))
			return func() (status.Status, error) {
				stored, err := current(app)()
				Expect(err).NotTo(HaveOccurred())
				result, err := status.Compute(stored)
				return result.Status, err
			}
		}

		Eventually(verdict("team/stalled", settings("{names: [nowhere]}", "one"))).Should(Equal(status.FailedStatus))
		Eventually(verdict("settled", settings("{names: [nowhere]}", "one"))).Should(Equal(status.CurrentStatus))
	})
})
