package source_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/remote"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("a Helm repository", func() {
	var repository *sourcetest.Repository
	BeforeEach(func() { repository = sourcetest.NewRepository(false) })
	web := func(version string) source.Request {
		return source.Request{Reference: source.Reference{Repository: repository.Address, Name: "web", Version: version}, MaxAge: time.Hour}
	}

	It("resolves relative URLs under a path, with or without a trailing slash", func() {
		archive := repository.Publish("web", "1.0.0")
		request := web("1.0.0")
		Expect(fetch(request)).To(Equal(source.Result{Data: archive, Version: "1.0.0", Origin: "1.0.0"}))
		request.Repository += "/"
		Expect(fetch(request)).To(HaveField("Data", archive))
	})

	It("resolves at the root of a host, and passes on a query", func() {
		archive := repository.Publish("web", "1.0.0")
		root := sourcetest.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path = "/team/charts" + r.URL.Path
			repository.Config.Handler.ServeHTTP(w, r)
		}), false)
		request := web("1.0.0")
		for _, suffix := range []string{"", "/", "?token=abc"} {
			request.Repository = root.URL + suffix
			Expect(fetch(request)).To(HaveField("Data", archive))
		}
		Expect(root.Requests(".tgz")[2].URL.RawQuery).To(Equal("token=abc"))
	})

	DescribeTable("picks a version as Helm does",
		func(requested, picked string) {
			repository.Publish("web", "1.4.2", "1.4.10", "v1.5.0", "1.6.0+up2", "2.0.0-rc.1")
			Expect(fetch(web(requested))).To(HaveField("Version", picked))
		},
		EntryDescription("%s gives %s"),
		Entry(nil, "1.4.2", "1.4.2"), Entry(nil, "~1.4", "1.4.10"), Entry(nil, "1.4", "1.4.10"), Entry(nil, "1.5.0", "v1.5.0"),
		Entry(nil, "1.6.0", "1.6.0+up2"), Entry(nil, "*", "1.6.0+up2"), Entry(nil, ">=1.0.0-0", "2.0.0-rc.1"),
	)

	It("tells a missing version, a missing chart and a bad range from a failed pull", func() {
		Expect(failure(web("1.0.0"))).To(failWith(fleetv1.ReasonVersionNotFound, `no chart "web"`))
		repository.Publish("web", "1.0.0", "1.1.0+up2")
		Expect(failure(web("9.0.0"))).To(failWith(fleetv1.ReasonVersionNotFound, `"9.0.0"`, "1.1.0+up2, 1.0.0"))
		Expect(failure(web("1.1.0+up3"))).To(failWith(fleetv1.ReasonVersionNotFound))
		Expect(failure(web("newest"))).To(failWith(fleetv1.ReasonInvalidSpec, "~1.4"))
		repository.Fail()
		Expect(failure(web("1.0.0"))).To(failWith(fleetv1.ReasonFetchFailed, "503"))
		repository.Close()
		Expect(failure(web("1.0.0"))).To(failWith(fleetv1.ReasonFetchFailed, "connection refused"))
	})

	It("words a broken connection the same way each time", func() {
		repository.Intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
		first := failure(web("1.0.0"))
		Expect(first).To(failWith(fleetv1.ReasonFetchFailed, "broke off"))
		Expect(failure(web("1.0.0"))).To(MatchError(first.Error()))
	})

	It("fetches the index once for fifty Apps", func() {
		repository.Publish("web", "1.0.0")
		var apps errgroup.Group
		for i := range 50 {
			apps.Go(func() error { return failure(web([]string{"1.0.0", "~1.0"}[i%2])) })
		}
		Expect(apps.Wait()).To(Succeed())
		Expect(repository.Requests("index.yaml")).To(HaveLen(1))
	})

	It("downloads nothing when a re-check finds no change", func() {
		repository.Publish("web", "1.0.0")
		request := web("*")
		Expect(fetch(request)).To(HaveField("Origin", "1.0.0"))
		request.Known, request.MaxAge = "1.0.0", 0
		Expect(fetch(request)).To(Equal(source.Result{Origin: "1.0.0"}))
		Expect(repository.Requests(".tgz")).To(HaveLen(1))
		Expect(repository.Requests("index.yaml")[1].Header).To(HaveKey("If-None-Match"))
	})

	It("sees a version that was published or replaced since the index was read", func() {
		repository.Publish("web", "1.0.0")
		Expect(failure(web("1.0.0"))).To(Succeed())
		Expect(repository.Publish("web", "1.1.0")).To(Equal(must(fetch(web("1.1.0"))).Data))

		replaced := sourcetest.Chart("web", "1.0.0").With(files{"NOTES": "again"}).Archive()
		repository.PublishArchive("web", "1.0.0", replaced)
		Expect(fetch(web("1.0.0"))).To(HaveField("Data", replaced))
	})

	It("holds to a pinned digest", func() {
		pinned := blob.Digest(repository.Publish("web", "1.0.0"))
		repository.Publish("web", "1.1.0")
		request := web("")
		request.Digest = pinned
		Expect(fetch(request)).To(HaveField("Version", "1.0.0"))
		request.Version = "*"
		Expect(fetch(request)).To(HaveField("Version", "1.0.0"))
		request.Version = "1.1.0"
		Expect(failure(request)).To(failWith(fleetv1.ReasonSourceInvalid, "pinned digest"))
	})

	It("refuses an archive that the index does not vouch for, or that is no chart", func() {
		repository.Publish("web", "1.0.0")
		repository.Put("archives/web-1.0.0.tgz", sourcetest.Chart("web", "6.6.6").Archive())
		Expect(failure(web("1.0.0"))).To(failWith(fleetv1.ReasonSourceInvalid, "digest that the index gives"))
		repository.PublishArchive("web", "1.1.0", []byte("<html>Please sign in</html>"))
		Expect(failure(web("1.1.0"))).To(failWith(fleetv1.ReasonSourceInvalid, "not a chart archive"))
	})

	It("does not let an index name a file on the hub", func() {
		folder := files{"web.tgz": string(sourcetest.Chart("web", "1.0.0").Archive())}.Folder()
		repository.List("web", "1.0.0", "file://"+folder+"/web.tgz", "")
		Expect(failure(web("1.0.0"))).To(failWith(fleetv1.ReasonSourceInvalid, "no HTTP or OCI address"))
	})

	DescribeTable("stops reading what never ends",
		func(path, limit string) {
			repository.Publish("web", "1.0.0")
			line := strings.Repeat("#"+strings.Repeat(".", 1022)+"\n", 64)
			repository.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if !strings.HasSuffix(r.URL.Path, path) {
					return false
				}
				for {
					if _, err := io.WriteString(w, line); err != nil {
						return true
					}
				}
			})
			Expect(failure(web("1.0.0"))).To(failWith(fleetv1.ReasonLimitExceeded, limit))
		},
		Entry("an index", "index.yaml", "100 MiB"),
		Entry("an archive", ".tgz", "20 MiB"),
	)

	It("hangs up when the last App stops waiting", func() {
		repository.Hang()
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		go func(request source.Request, fetcher *source.Fetcher) { _, _ = fetcher.Fetch(ctx, request) }(web("1.0.0"), fetcher)
		Eventually(repository.Requests, time.Minute).WithArguments("").Should(HaveLen(1))
		cancel()
		Eventually(repository.Requests("")[0].Context().Done(), time.Minute).Should(BeClosed())
	})

	Context("that is private", func() {
		var request source.Request
		BeforeEach(func() {
			repository = sourcetest.NewRepository(true)
			repository.RequireLogin()
			request = web("1.0.0")
			request.Credentials = remote.Credentials{CA: repository.CA(), Username: sourcetest.Username, Password: sourcetest.Password}
		})

		It("needs its CA and its login, even once another App has read the index", func() {
			repository.Publish("web", "1.0.0")
			Expect(failure(request)).To(Succeed())
			Expect(failure(web("1.0.0"))).To(failWith(fleetv1.ReasonFetchFailed, "unknown authority", "ca.crt"))
			request.Credentials.Password = "wrong"
			Expect(failure(request)).
				To(And(failWith(fleetv1.ReasonFetchFailed, "index.yaml", "401", "secretRef"), Not(MatchError(ContainSubstring("Basic")))))
		})

		It("keeps the login from other hosts that the index or a redirect names", func() {
			storage := sourcetest.NewRepository(true)
			storage.Publish("web", "1.0.0")
			elsewhere := storage.Address + "/archives/web-1.0.0.tgz"
			repository.List("web", "1.0.0", elsewhere, "")
			Expect(failure(request)).To(Succeed())

			repository.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				http.Redirect(w, r, storage.URL+r.URL.Path, http.StatusFound)
				return true
			})
			request.Version, request.MaxAge = "*", 0
			Expect(failure(request)).To(Succeed())
			Expect(storage.Requests("")).To(And(ContainElement(HaveField("URL.Path", HaveSuffix("index.yaml"))),
				HaveEach(HaveField("Header", Not(HaveKey("Authorization"))))))
		})

		It("shows a token and a client certificate to its own host alone", func() {
			storage := sourcetest.NewRepository(true)
			storage.Publish("web", "1.0.0")
			repository.List("web", "1.0.0", storage.Address+"/archives/web-1.0.0.tgz", "")
			repository.Intercept(nil)
			key := must(x509.MarshalPKCS8PrivateKey(repository.TLS.Certificates[0].PrivateKey))
			request.Credentials = must(remote.FromSecret(&corev1.Secret{Data: map[string][]byte{
				"bearerToken": []byte("granted\n"), "ca.crt": []byte(repository.CA()),
				"tls.crt": []byte(repository.CA()), "tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
			}}))
			Expect(failure(request)).To(Succeed())

			own, other := repository.Requests("")[0], storage.Requests("")[0]
			Expect(own.Header.Get("Authorization")).To(Equal("Bearer granted"))
			Expect(own.TLS.PeerCertificates).To(HaveLen(1))
			Expect(other.Header).NotTo(HaveKey("Authorization"))
			Expect(other.TLS.PeerCertificates).To(BeEmpty())
		})

		It("does not follow a redirect to plain HTTP", func() {
			plain := sourcetest.NewRepository(false)
			repository.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				http.Redirect(w, r, plain.Address+"/index.yaml", http.StatusFound)
				return true
			})
			Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "plain HTTP"))
			Expect(plain.Requests("")).To(BeEmpty())
		})
	})
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
