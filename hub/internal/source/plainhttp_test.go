package source_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/remote"
	chartrepository "pennant.dev/pennant/hub/internal/source/repository"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("credentials without TLS", func() {
	login := remote.Credentials{Username: sourcetest.Username, Password: sourcetest.Password}
	needPlainHTTP := failWith(fleetv1.ReasonFetchFailed, "without TLS", "plainHTTP")

	DescribeTable("reach a chart repository only with plainHTTP", func(credentials remote.Credentials) {
		repository := sourcetest.NewRepository(false)
		repository.Publish("web", "1.0.0")
		request := source.Request{
			Reference: source.Reference{Repository: repository.Address, Name: "web", Version: "1.0.0"}, Credentials: credentials,
		}
		Expect(failure(request)).To(needPlainHTTP)
		Expect(repository.Requests("")).To(BeEmpty())
		request.PlainHTTP = true
		Expect(failure(request)).To(Succeed())
	},
		Entry("as a password", login),
		Entry("as a token", remote.Credentials{BearerToken: "granted"}),
	)

	It("reach a Git server only with plainHTTP", func() {
		git := sourcetest.NewGit()
		git.Commit(sourcetest.Chart("web", "1.0.0"))
		plain := sourcetest.Serve(git.Config.Handler, false)
		request := source.Request{Reference: source.Reference{Git: fleetv1.Git{URL: plain.URL + "/team/apps.git"}}, Credentials: login}
		Expect(failure(request)).To(needPlainHTTP)
		Expect(plain.Requests("")).To(BeEmpty())
		request.PlainHTTP = true
		Expect(failure(request)).To(Succeed())
	})

	It("do not reach the token service that a registry with TLS names", func() {
		tokens := sourcetest.Serve(http.NotFoundHandler(), false)
		registry := sourcetest.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+tokens.URL+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		}), true)
		request := source.Request{
			Reference:   source.Reference{Repository: "oci://" + registry.Listener.Addr().String(), Name: "web", Version: "1.0.0"},
			Credentials: login,
		}
		request.Credentials.CA = registry.CA()
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed))
		Expect(tokens.Requests("")).To(BeEmpty())
	})

	It("do not follow, as a query, an index with TLS to an archive without", func() {
		repository := sourcetest.NewRepository(true)
		plain := strings.Replace(repository.Address, "https://", "http://", 1) + "/web.tgz"
		repository.List("web", "1.0.0", plain, "sha256:"+strings.Repeat("0", 64))
		location := must(url.Parse(repository.Address + "?signature=secret"))
		chart := chartrepository.Chart{Repository: location, Name: "web", Version: "1.0.0"}
		chart.Credentials.CA = repository.CA()
		Expect(new(chartrepository.Indexes).Find(context.Background(), chart, time.Time{})).To(HaveField("URL.RawQuery", BeEmpty()))
	})
})

var _ = It("An index with TLS may name an archive without TLS only if it gives the archive's digest", func() {
	index, storage := sourcetest.NewRepository(true), sourcetest.NewRepository(false)
	archive, address := storage.Publish("web", "1.0.0"), storage.Address+"/archives/web-1.0.0.tgz"
	index.List("web", "1.0.0", address, "")
	index.List("web", "1.0.1", address, blob.Digest(archive))
	find := func(version string) (chartrepository.Release, error) {
		chart := chartrepository.Chart{Repository: must(url.Parse(index.Address)), Name: "web", Version: version}
		chart.Credentials.CA = index.CA()
		return new(chartrepository.Indexes).Find(context.Background(), chart, time.Time{})
	}
	Expect(find("1.0.0")).Error().To(MatchError(ContainSubstring("an http:// address and no digest")))
	Expect(find("1.0.1")).To(HaveField("URL.Scheme", "http"))
})
