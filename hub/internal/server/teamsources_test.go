package server_test

import (
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

var _ = Describe("A team's source", Ordered, ContinueOnFailure, func() {
	const nowhere = "clusters: {matchLabels: {nowhere: 'true'}}, "
	// latestOf waits for the result of an App's first fetch.
	latestOf := func(name string) *fleetv1.Latest {
		GinkgoHelper()
		var latest *fleetv1.Latest
		Eventually(func() (bool, error) {
			app, err := current(appNamed(name))()
			latest = app.Status.Latest
			return latest != nil && latest.Generation == app.Generation &&
				(latest.Revision != 0 || latest.Reason == fleetv1.ReasonFetchFailed), err
		}).Should(BeTrue())
		return latest
	}
	mentionLoopback := HaveField("Message", ContainSubstring("loopback"))

	BeforeAll(func() {
		newTeam("fetchers", "{all: true}")
		patch(grantNamed("fetchers"), `{"spec": {"privateSources": ["localhost", "127.0.0.0/8", "::1"]}}`)
	})

	DescribeTable("is not fetched from loopback, whatever its grant lists, as", func(name, source string) {
		server := sourcetest.Serve(http.NotFoundHandler(), false)
		spec := "{" + nowhere + strings.ReplaceAll(source, "PORT", server.URL[strings.LastIndex(server.URL, ":")+1:]) + "}"
		apply("fetchers/"+name, spec)
		DeferCleanup(remove, appNamed("fetchers/"+name))
		Expect(latestOf("fetchers/" + name)).To(mentionLoopback)

		preview := current(propose("fetchers/"+name, "10s", spec))
		Eventually(preview).Should(HaveField("Status", mentionLoopback))
		Expect(server.Requests("")).To(BeEmpty())
	},
		Entry("a chart repository", "pos-index", "chart: {repository: 'http://127.0.0.1:PORT', name: web, version: 1.0.0}"),
		Entry("a name", "pos-name", "chart: {repository: 'http://localhost:PORT', name: web, version: 1.0.0}"),
		Entry("a mapped address", "pos-mapped", "chart: {repository: 'http://[::ffff:127.0.0.1]:PORT', name: web, version: 1.0.0}"),
		Entry("a registry", "pos-oci", "chart: {repository: 'oci://127.0.0.1:PORT/charts', plainHTTP: true, name: web, version: 1.0.0}"),
		Entry("a Git repository", "pos-git", "manifests: {git: {url: 'http://127.0.0.1:PORT/apps.git'}}"),
	)

	It("does not come from an index or a commit that was fetched for an administrator", func() {
		repository, git := sourcetest.NewRepository(false), sourcetest.NewGit()
		repository.Publish("web", "1.0.0")
		commit := git.Commit(sourcetest.Files{"a.yaml": sourcetest.ConfigMap("a")})
		for _, namespace := range []string{"default", "fetchers"} {
			Expect(api.Client.Create(ctx, &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "git-ca"}, StringData: map[string]string{"ca.crt": git.CA()},
			})).To(Succeed())
		}
		for name, source := range map[string]string{
			"pos-cached-index":  fmt.Sprintf("chart: {repository: %q, name: web, version: 1.0.0}", repository.Address),
			"pos-cached-commit": fmt.Sprintf("manifests: {git: {url: %q, commit: %q, secretRef: {name: git-ca}}}", git.Address, commit),
		} {
			apply(name, "{"+nowhere+source+"}")
			DeferCleanup(remove, appNamed(name))
			Expect(latestOf(name)).To(HaveField("Revision", BeEquivalentTo(1)))
			apply("fetchers/"+name, "{"+nowhere+source+"}")
			DeferCleanup(remove, appNamed("fetchers/"+name))
			Expect(latestOf("fetchers/" + name)).To(mentionLoopback)
		}
	})

	It("is refused with its grant if privateSources has a range that cannot be read", func() {
		newTeam("misranged", "{all: true}")
		patch(grantNamed("misranged"), `{"spec": {"privateSources": ["10.0.0.0/33"]}}`)
		Eventually(current(grantNamed("misranged"))).Should(HaveField("Status.Conditions", ConsistOf(And(
			HaveField("Reason", "InvalidSpec"), HaveField("Message", ContainSubstring("spec.privateSources"))))))
	})
})
