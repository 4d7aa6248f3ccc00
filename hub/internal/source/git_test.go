package source_test

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/remote"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

var _ = Describe("a Git repository", func() {
	var repository *sourcetest.Git
	BeforeEach(func() { repository = sourcetest.NewGit() })
	chart := func(at fleetv1.Git) source.Request {
		at.URL = repository.Address
		return source.Request{Reference: source.Reference{Git: at}, Credentials: remote.Credentials{CA: repository.CA()}}
	}
	manifests := func(path string) source.Request {
		request := chart(fleetv1.Git{Path: path})
		request.Manifests = true
		return request
	}
	release := func(version string) string { return repository.Commit(sourcetest.Chart("web", version)) }

	It("gives the default branch, a branch, either kind of tag, and any commit", func() {
		buried := release("1.0.0")
		release("1.1.0")
		repository.Run("tag", "light")
		release("1.2.0")
		repository.Run("tag", "--annotate", "--message=Release", "annotated")
		release("1.3.0")
		repository.Run("branch", "release/1")
		release("2.0.0")

		Expect(fetch(chart(fleetv1.Git{}))).To(HaveField("Version", "2.0.0"))
		Expect(fetch(chart(fleetv1.Git{Branch: "release/1"}))).To(HaveField("Version", "1.3.0"))
		Expect(fetch(chart(fleetv1.Git{Tag: "annotated"}))).To(HaveField("Version", "1.2.0"))
		Expect(fetch(chart(fleetv1.Git{Commit: buried}))).To(HaveField("Version", "1.0.0"))
		Expect(fetch(chart(fleetv1.Git{Tag: "light"}))).To(HaveField("Version", "1.1.0"))
		repository.Run("config", "uploadpack.allowAnySHA1InWant", "true")
		Expect(fetch(chart(fleetv1.Git{Commit: buried}))).To(HaveField("Version", "1.0.0"))
	})

	It("tells a missing reference from a failed pull", func() {
		Expect(failure(chart(fleetv1.Git{}))).To(failWith(fleetv1.ReasonVersionNotFound, "empty"))
		release("1.0.0")
		absent := fleetv1.Git{Commit: strings.Repeat("1", 40)}
		Expect(failure(chart(fleetv1.Git{Branch: "main"}))).To(failWith(fleetv1.ReasonVersionNotFound, `no branch "main"`))
		Expect(failure(chart(fleetv1.Git{Tag: "v1"}))).To(failWith(fleetv1.ReasonVersionNotFound, `no tag "v1"`))
		Expect(failure(chart(absent))).To(failWith(fleetv1.ReasonVersionNotFound, "no commit"))
		repository.Run("config", "uploadpack.allowAnySHA1InWant", "true")
		Expect(failure(chart(absent))).To(failWith(fleetv1.ReasonVersionNotFound, "no commit"))

		repository.RequireLogin()
		request := chart(fleetv1.Git{})
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "401"))
		request.Credentials.Username, request.Credentials.Password = sourcetest.Username, sourcetest.Password
		Expect(failure(request)).To(Succeed())
	})

	It("downloads a commit once for all its paths, and not at all if it is known", func() {
		commit := repository.Commit(sourcetest.Chart("web", "1.0.0").In("web").With(files{"plain/a.yaml": sourcetest.ConfigMap("a")}))
		request := chart(fleetv1.Git{Path: "./web/"})
		request.Known = commit
		Expect(fetch(request)).To(Equal(source.Result{Origin: commit}))
		Expect(repository.Requests("git-upload-pack")).To(BeEmpty())

		Expect(fetch(chart(fleetv1.Git{Path: "/web"}))).To(HaveField("Version", "1.0.0"))
		Expect(fetch(manifests("plain"))).
			To(Equal(source.Result{Data: []byte("---\n" + sourcetest.ConfigMap("a")), Version: commit, Origin: commit}))
		Expect(repository.Requests("git-upload-pack")).To(HaveLen(1))
	})

	It("packs a chart with its dependencies and links just as an upload would", func() {
		repository.Commit(dependingOn("base", "file://../../lib/base").
			With(files{"docs": "-> ../../docs", ".helmignore": "*.bak", "a.bak": ""}).In("charts/web").
			With(sourcetest.Chart("base", "1.0.0").In("lib/base")).With(files{"docs/README": "read me"}))
		archive := must(fetch(chart(fleetv1.Git{Path: "charts/web"}))).Data
		Expect(load(archive).Dependencies()).To(ConsistOf(HaveField("Metadata.Name", "base")))
		uploaded, _, _, err := source.PackChart(filepath.Join(repository.Folder, "charts/web"))
		Expect(uploaded, err).To(Equal(archive))
	})

	It("builds a kustomization whose base lies elsewhere in it", func() {
		repository.Commit(
			files{"kustomization.yaml": "resources: [prod]\n", "prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-\n",
				"base/kustomization.yaml": "resources: [a.yaml]\n", "base/a.yaml": sourcetest.ConfigMap("a")})
		for _, path := range []string{"", "prod"} {
			Expect(fetch(manifests(path))).To(HaveField("Data", BeEquivalentTo("---\n"+sourcetest.ConfigMap("prod-a"))))
		}
	})

	It("cannot read the hub's files", func() {
		private := sourcetest.Chart("base", "1.0.0").
			With(files{"a.yaml": sourcetest.ConfigMap("private"), "kustomization.yaml": "resources: [a.yaml]\n"}).Folder()
		climb := strings.Repeat("../", 20) + private
		web := sourcetest.Chart("web", "1.0.0")
		charts := map[string]files{
			"absolute-link":       web.With(files{"stolen": "-> " + private + "/a.yaml"}),
			"climbing-link":       web.With(files{"stolen": "-> " + climb}),
			"absolute-dependency": dependingOn("base", "file://"+private),
			"climbing-dependency": dependingOn("base", "file://"+climb),
		}
		plain := map[string]files{
			"linked-file":   {"a.yaml": "-> " + private + "/a.yaml"},
			"linked-folder": {"b.yaml": sourcetest.ConfigMap("b"), "more": "-> " + climb},
			"climbing-base": {"kustomization.yaml": "resources: [" + climb + "]\n"},
			"absolute-file": {"kustomization.yaml": "configMapGenerator: [{name: a, files: [" + private + "/a.yaml]}]\n"},
		}
		all := files{}
		for _, cases := range []map[string]files{charts, plain} {
			for path, content := range cases {
				all = all.With(content.In(path))
			}
		}
		repository.Commit(all)

		for path := range charts {
			Expect(failure(chart(fleetv1.Git{Path: path}))).To(failWith(fleetv1.ReasonSourceInvalid, "the repository"), path)
		}
		for path := range plain {
			Expect(failure(manifests(path))).To(failWith(fleetv1.ReasonSourceInvalid), path)
		}
		Expect(failure(chart(fleetv1.Git{Path: climb}))).To(failWith(fleetv1.ReasonInvalidSpec, "leads out"))
	})

	It("names a wrong path and a submodule", func() {
		commit := repository.Commit(files{"plain/a.yaml": sourcetest.ConfigMap("a")})
		repository.Run("update-index", "--add", "--cacheinfo", "160000,"+commit+",plain/vendor")
		repository.Run("commit", "--message=Add a submodule")
		Expect(failure(chart(fleetv1.Git{Path: "wbe"}))).To(failWith(fleetv1.ReasonSourceInvalid, `no Chart.yaml in "wbe"`))
		Expect(failure(manifests("pain"))).To(failWith(fleetv1.ReasonSourceInvalid, "pain", "does not exist"))
		Expect(failure(manifests("plain"))).To(failWith(fleetv1.ReasonSourceInvalid, "plain/vendor", "submodules"))
	})

	It("refuses a small download that unpacks to too much", func() {
		similar, bulk := files{}, strings.Repeat("0", 4<<20)
		for i := range 26 {
			similar[fmt.Sprint(i)] = bulk + fmt.Sprint(i)
		}
		repository.Commit(similar)
		Expect(failure(chart(fleetv1.Git{}))).To(failWith(fleetv1.ReasonLimitExceeded, "100 MiB"))
	})

	It("refuses too large a download, and leaves history out of it", func() {
		noise := make([]byte, 51<<20)
		rand.Read(noise)
		repository.Run("config", "core.compression", "0")
		repository.Commit(files{"noise": string(noise)})
		Expect(failure(chart(fleetv1.Git{}))).To(failWith(fleetv1.ReasonLimitExceeded, "50 MiB"))
		repository.Run("rm", "noise")
		release("1.0.0")
		Expect(failure(chart(fleetv1.Git{}))).To(Succeed())
	})
})
