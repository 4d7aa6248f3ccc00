package revision

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("an App with a source", func() {
	BeforeEach(setUp)
	setValues := func(app *fleetv1.App, text string) {
		edit(app, func(spec *fleetv1.AppSpec) { spec.Chart.Values = values(text) })
	}
	setVersion := func(app *fleetv1.App, version string) {
		edit(app, func(spec *fleetv1.AppSpec) { spec.Chart.Version = version })
	}

	It("stores its chart, and one for each version that overrides ask for", func() {
		own, newer := repository.Publish("web", "1.0.0"), repository.Publish("web", "2.1.0")
		content := web("1.0.0")
		for _, version := range []string{"^2", "1.0.0", "^2"} {
			content.Overrides = append(content.Overrides,
				fleetv1.Override{Clusters: fleetv1.ClusterSelector{All: true}, Chart: &fleetv1.ChartOverride{Version: version}})
		}
		app := create("web", content)
		latestOf(app).Should(beRevision(1))
		artifacts := revisionOf(app, 1).Spec.Artifacts
		Expect(artifacts).To(Equal([]fleetv1.Artifact{
			{Requested: "1.0.0", Version: "1.0.0", Digest: fleetv1.Digest(blob.Digest(own))},
			{Requested: "^2", Version: "2.1.0", Digest: fleetv1.Digest(blob.Digest(newer))},
		}))
		Expect(stored(artifacts[1].Digest)).To(Equal(newer))

		edit(app, func(spec *fleetv1.AppSpec) { spec.Overrides[2].Chart.Version = "3.0.0" })
		latestOf(app).Should(report(0, fleetv1.ReasonVersionNotFound, "spec.overrides[2].chart"))
	})

	It("reports a failed pull and a missing version, and recovers unaided", func() {
		repository.Fail()
		app := create("web", checkedEverySecond(web("1.0.0")))
		latestOf(app).Should(report(0, fleetv1.ReasonFetchFailed, "spec.chart", "503"))
		repository.Intercept(nil)
		latestOf(app).Should(report(0, fleetv1.ReasonVersionNotFound))
		repository.Publish("web", "1.0.0")
		latestOf(app).Should(beRevision(1))
	})

	It("takes edits, and goes back a version, without its repository", func() {
		repository.Publish("web", "1.0.0", "1.1.0")
		app := create("web", web("1.0.0"))
		latestOf(app).Should(beRevision(1))
		setVersion(app, "1.1.0")
		latestOf(app).Should(beRevision(2))

		repository.Hang()
		asked := len(repository.Requests(""))
		restartHub()
		setValues(app, `{"a": 1}`)
		latestOf(app).Should(beRevision(3))
		setVersion(app, "1.0.0")
		latestOf(app).Should(beRevision(4))
		Expect(repository.Requests("")).To(HaveLen(asked))
	})

	It("keeps a range's last answer until its interval is up, and across a restart", func() {
		repository.Publish("web", "1.0.0")
		app := create("web", web("^1"))
		latestOf(app).Should(beRevision(1))
		repository.Publish("web", "1.1.0")
		setValues(app, `{"a": 1}`)
		latestOf(app).Should(beRevision(2))
		Expect(repository.Requests("index.yaml")).To(HaveLen(1))

		repository.Hang()
		restartHub()
		setValues(app, `{"a": 2}`)
		latestOf(app).Should(beRevision(3))
		Expect(revisionOf(app, 3).Spec.Artifacts).To(HaveExactElements(HaveField("Version", "1.0.0")))
	})

	It("follows a range upwards, and stands when its version is withdrawn", func() {
		repository.Publish("web", "1.0.0")
		app := create("web", checkedEverySecond(web("^1")))
		latestOf(app).Should(beRevision(1))
		repository.Publish("web", "1.1.0", "2.0.0")
		latestOf(app).Should(beRevision(2))
		Expect(revisionOf(app, 2).Spec.Artifacts).To(HaveExactElements(HaveField("Version", "1.1.0")))

		repository.Withdraw("web", "1.1.0")
		latestOf(app).Should(report(2, fleetv1.ReasonVersionNotFound, "1.1.0", "withdrawn"))
		repository.Withdraw("web", "1.0.0")
		latestOf(app).Should(report(2, fleetv1.ReasonVersionNotFound, "no version matches"))
		repository.Publish("web", "1.2.0")
		latestOf(app).Should(beRevision(3))
	})

	It("shows a failed re-check beside its revision, and then writes nothing, restarted or not", func() {
		repository.Publish("web", "1.0.0")
		app := create("web", checkedEverySecond(web("^1")))
		latestOf(app).Should(beRevision(1))
		repository.Fail()
		latestOf(app).Should(report(1, fleetv1.ReasonFetchFailed, "503"))

		before := versions()
		restartHub()
		awaitChecks(repository.Server, "index.yaml", 2)
		Expect(versions()).To(ConsistOf(before))
		repository.Intercept(nil)
		latestOf(app).Should(beRevision(1))
	})

	It("is not held up by other Apps whose repository hangs, nor by its own once corrected", func() {
		working := repository
		working.Publish("web", "1.0.0")
		repository = sourcetest.NewRepository(false)
		repository.Hang()
		var stuck *fleetv1.App
		for i := range 10 {
			stuck = create(fmt.Sprint("stuck-", i), web("1.0.0"))
		}
		Eventually(repository.Requests).WithArguments("").ShouldNot(BeEmpty())
		hanging := repository.Requests("")[0].Context()

		repository = working
		latestOf(create("web", web("1.0.0"))).Should(beRevision(1))
		edit(stuck, func(spec *fleetv1.AppSpec) { spec.Content = web("1.0.0") })
		latestOf(stuck).Should(beRevision(1))
		Expect(hanging.Err()).NotTo(HaveOccurred())
	})

	It("tries again as soon as its Secret is created or corrected", func() {
		repository.Publish("web", "1.0.0")
		repository.RequireLogin()
		content := web("1.0.0")
		content.Chart.SecretRef, content.Chart.PlainHTTP = &fleetv1.SecretReference{Name: "login"}, true
		app := create("web", content)
		latestOf(app).Should(report(0, fleetv1.ReasonFetchFailed, "no Secret login"))

		secret := &corev1.Secret{ObjectMeta: named("login"), StringData: map[string]string{"user": "x"}}
		Expect(server.Client.Create(ctx, secret)).To(Succeed())
		latestOf(app).Should(report(0, fleetv1.ReasonFetchFailed, "username and password"))
		secret.StringData = map[string]string{"username": sourcetest.Username, "password": "wrong"}
		Expect(server.Client.Update(ctx, secret)).To(Succeed())
		latestOf(app).Should(report(0, fleetv1.ReasonFetchFailed, "401"))
		secret.StringData = map[string]string{"password": sourcetest.Password + "\n"}
		Expect(server.Client.Update(ctx, secret)).To(Succeed())
		latestOf(app).Should(beRevision(1))
	})

	It("follows a Git branch, but only where a commit changes its own path", func() {
		git := sourcetest.NewGit()
		first := git.Commit(sourcetest.Files{"site/a.yaml": sourcetest.ConfigMap("a")})
		Expect(server.Client.Create(ctx, &corev1.Secret{ObjectMeta: named("git"), StringData: map[string]string{"ca.crt": git.CA()}})).
			To(Succeed())
		app := create("site", fleetv1.Content{Manifests: &fleetv1.Manifests{
			Git:      &fleetv1.Git{URL: git.Address, Path: "site", SecretRef: &fleetv1.SecretReference{Name: "git"}},
			Interval: new(agentv1.Duration("1s")),
		}})
		latestOf(app).Should(beRevision(1))
		Expect(revisionOf(app, 1).Spec.Artifacts).To(HaveExactElements(HaveField("Version", first)))

		before := versions()
		git.Commit(sourcetest.Files{"README": "elsewhere"})
		Eventually(git.Requests).WithArguments("git-upload-pack").Should(HaveLen(2))
		awaitChecks(git.Server, "info/refs", 1)
		Expect(versions()).To(ConsistOf(before))
		git.Commit(sourcetest.Files{"site/b.yaml": sourcetest.ConfigMap("b")})
		latestOf(app).Should(beRevision(2))
	})

	It("fetches its chart again on finding that the stored one is gone", func() {
		archive := repository.Publish("web", "1.0.0")
		app := create("web", checkedEverySecond(web("1.0.0")))
		latestOf(app).Should(beRevision(1))
		Expect(server.Client.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(namespace))).To(Succeed())
		Eventually(stored).WithArguments(revisionOf(app, 1).Spec.Artifacts[0].Digest).Should(Equal(archive))
	})
})

var _ = Describe("the time of the next fetch", func() {
	now := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	DescribeTable("backs off after failures, up to the interval or five minutes",
		func(failures int, interval, wait time.Duration) {
			Expect(sourceState{fetchedAt: now, failures: failures}.due(interval)).To(Equal(now.Add(wait)))
		},
		EntryDescription("%d failures with an interval of %s wait %s"),
		Entry(nil, 0, time.Hour, time.Hour),
		Entry(nil, 1, time.Hour, time.Second),
		Entry(nil, 5, time.Hour, 16*time.Second),
		Entry(nil, 1000, time.Hour, 5*time.Minute),
		Entry(nil, 1000, time.Minute, time.Minute),
	)
})
