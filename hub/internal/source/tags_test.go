package source_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	helmregistry "helm.sh/helm/v3/pkg/registry"
	"oras.land/oras-go/v2"
	oraspush "oras.land/oras-go/v2/registry/remote"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/remote"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

var _ = Describe("the tags of a registry", func() {
	var server *sourcetest.Server
	var target *oraspush.Repository
	BeforeEach(func() {
		handler := registry.New(registry.Logger(log.New(GinkgoWriter, "", 0)))
		server = sourcetest.Serve(handler, false)
		target = must(oraspush.NewRepository(sourcetest.Serve(handler, false).Listener.Addr().String() + "/charts/web"))
		target.PlainHTTP = true
	})
	push := func(tag, layerType string, data []byte) ocispec.Descriptor {
		ctx := GinkgoT().Context()
		config := must(oras.PushBytes(ctx, target, helmregistry.ConfigMediaType, []byte("{}")))
		layers := []ocispec.Descriptor{must(oras.PushBytes(ctx, target, layerType, data))}
		manifest := ocispec.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, Config: config, Layers: layers}
		return must(oras.TagBytes(ctx, target, ocispec.MediaTypeImageManifest, must(json.Marshal(manifest)), tag))
	}
	pushChart := func(tag, version string) ocispec.Descriptor {
		return push(tag, helmregistry.ChartLayerMediaType, sourcetest.Chart("web", version).Archive())
	}
	pushIndex := func(tag string, manifests ...ocispec.Descriptor) ocispec.Descriptor {
		index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, Manifests: manifests}
		return must(oras.TagBytes(GinkgoT().Context(), target, ocispec.MediaTypeImageIndex, must(json.Marshal(index)), tag))
	}
	web := func(version string) source.Request {
		repository := "oci://" + server.Listener.Addr().String() + "/charts"
		return source.Request{Reference: source.Reference{Repository: repository, Name: "web", Version: version}, PlainHTTP: true}
	}
	// Docker Hub counts each GET of a manifest as a pull.
	pulls := func() int {
		return len(slices.DeleteFunc(server.Requests(""), func(r *http.Request) bool {
			return r.Method != http.MethodGet || !strings.Contains(r.URL.Path, "/manifests/")
		}))
	}

	It("match a range only if they are three-part versions", func() {
		pushChart("1.4.0", "1.4.0")
		for _, tag := range []string{"20261201", "7.1", "v8", "2026.01.02", "9-alpine"} {
			pushChart(tag, "9.9.9")
		}
		Expect(fetch(web(">=1.2"))).To(HaveField("Version", "1.4.0"))
		Expect(fetch(web("20261201"))).To(HaveField("Version", "9.9.9"))
		pushChart("v1.5.0", "v1.5.0")
		Expect(fetch(web(">=1.2"))).To(HaveField("Version", "v1.5.0"))
	})

	It("cost no pull while they are unchanged", func() {
		pushChart("1.0.0", "1.0.0")
		request := web("*")
		request.Known = must(fetch(request)).Origin
		Expect(fetch(request)).To(HaveField("Data", BeNil()))
		Expect(fetch(web("~1.0"))).To(HaveField("Version", "1.0.0"))
		Expect(pulls()).To(Equal(1))

		By("moving the tag")
		pushChart("1.0.0", "1.0.0+again")
		Expect(fetch(request)).To(HaveField("Version", "1.0.0+again"))
	})

	It("are read from a registry that does not answer HEAD", func() {
		pushChart("1.0.0", "1.0.0")
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodHead {
				w.WriteHeader(http.StatusMethodNotAllowed)
			}
			return r.Method == http.MethodHead
		})
		Expect(fetch(web("1.0.0"))).To(HaveField("Version", "1.0.0"))
	})

	It("are read with tokens that expire during the fetch", func() {
		pushChart("1.0.0", "1.0.0")
		var current atomic.Int32
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/token":
				fmt.Fprintf(w, `{"token": "t%d"}`, current.Load())
			case r.Header.Get("Authorization") != fmt.Sprint("Bearer t", current.Load()):
				w.Header().Set("WWW-Authenticate", `Bearer realm="`+server.URL+`/token"`)
				w.WriteHeader(http.StatusUnauthorized)
			default:
				current.Add(1)
				return false
			}
			return true
		})
		Expect(fetch(web("*"))).To(HaveField("Version", "1.0.0"))
	})

	It("may name an index that holds a chart", func() {
		image := push("image", ocispec.MediaTypeImageLayerGzip, []byte("image"))
		index := pushIndex("1.0.0", image, pushChart("chart", "1.0.0"))
		Expect(fetch(web("1.0.0"))).To(HaveField("Version", "1.0.0"))
		pinned := web("")
		pinned.Digest = index.Digest.String()
		Expect(fetch(pinned)).To(HaveField("Version", "1.0.0"))

		pushIndex("2.0.0", image)
		Expect(failure(web("2.0.0"))).To(failWith(fleetv1.ReasonSourceInvalid, "not a Helm chart"))
	})
})

var _ = DescribeTableSubtree("a server that answers with Retry-After", func(newSource func() (*sourcetest.Server, source.Request)) {
	var server *sourcetest.Server
	var request source.Request
	refuse := func(status int, retryAfter string) {
		server, request = newSource()
		server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(status)
			return true
		})
	}

	It("gets no request for as long as it asks, except with other credentials", func() {
		refuse(http.StatusServiceUnavailable, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "503"))
		request.Name = "another"
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "503"))
		Expect(server.Requests("")).To(HaveLen(1))

		request.Credentials.BearerToken, request.PlainHTTP = "new", true
		Expect(failure(request)).To(HaveOccurred())
		Expect(server.Requests("")).To(HaveLen(2))
	})

	It("is asked again after that", func() {
		refuse(http.StatusTooManyRequests, "1")
		began := time.Now()
		Eventually(func() []*http.Request {
			Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "429"))
			return server.Requests("")
		}, time.Minute).Should(HaveLen(2))
		Expect(time.Since(began)).To(BeNumerically(">=", time.Second))
	})
},
	Entry("as a registry", func() (*sourcetest.Server, source.Request) {
		server := sourcetest.Serve(http.NotFoundHandler(), false)
		reference := source.Reference{Repository: "oci://" + server.Listener.Addr().String(), Name: "web", Version: "1.0.0"}
		return server, source.Request{Reference: reference, PlainHTTP: true}
	}),
	Entry("as a Helm repository", func() (*sourcetest.Server, source.Request) {
		repository := sourcetest.NewRepository(false)
		return repository.Server, source.Request{Reference: source.Reference{Repository: repository.Address, Name: "web", Version: "*"}}
	}),
	Entry("as a Git server", func() (*sourcetest.Server, source.Request) {
		server := sourcetest.Serve(http.NotFoundHandler(), false)
		return server, source.Request{Reference: source.Reference{Git: fleetv1.Git{URL: server.URL + "/apps.git"}}}
	}),
)

var _ = It("a user name in a Git URL goes with the Secret's password, and is not shown", func() {
	repository := sourcetest.NewGit()
	repository.Commit(sourcetest.Chart("web", "1.0.0"))
	repository.RequireLogin()
	request := source.Request{Credentials: remote.Credentials{CA: repository.CA(), Password: sourcetest.Password}}
	request.Git.URL = strings.Replace(repository.Address, "://", "://"+sourcetest.Username+"@", 1)
	Expect(fetch(request)).To(HaveField("Version", "1.0.0"))

	request.Git.URL = strings.Replace(repository.Address, "://", "://contoso@", 1)
	request.Credentials.Username = sourcetest.Username
	Expect(fetch(request)).To(HaveField("Version", "1.0.0"))
	request.Git.Branch = "absent"
	Expect(failure(request)).To(MatchError(HavePrefix(repository.Address + " has no branch")))
})
