package source_test

import (
	"encoding/base64"
	"fmt"
	"log"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/registry"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	helmregistry "helm.sh/helm/v3/pkg/registry"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/remote"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

var _ = Describe("an OCI registry", func() {
	var server, plain *sourcetest.Server
	BeforeEach(func() {
		handler := registry.New(registry.Logger(log.New(GinkgoWriter, "", 0)))
		server, plain = sourcetest.Serve(handler, true), sourcetest.Serve(handler, false)
	})
	host := func(s *sourcetest.Server) string { return s.Listener.Addr().String() }
	// push returns the manifest's digest, as `helm push` prints it.
	push := func(version string) string {
		GinkgoHelper()
		client := must(helmregistry.NewClient(helmregistry.ClientOptPlainHTTP(), helmregistry.ClientOptWriter(GinkgoWriter),
			helmregistry.ClientOptCredentialsFile(filepath.Join(GinkgoT().TempDir(), "none.json")),
			helmregistry.ClientOptBasicAuth("pusher", "unchecked")))
		return must(client.Push(sourcetest.Chart("web", version).Archive(), host(plain)+"/charts/web:"+version)).Manifest.Digest
	}
	web := func(version string) source.Request {
		return source.Request{
			Reference:   source.Reference{Repository: "oci://" + host(server) + "/charts", Name: "web", Version: version},
			Credentials: remote.Credentials{CA: server.CA()},
		}
	}

	It("finds a version with + under its tag with _, exactly and in a range", func() {
		push("1.0.0")
		push("1.0.1+up2")
		push("2.0.0")
		Expect(fetch(web("1.0.1+up2"))).To(HaveField("Data", sourcetest.Chart("web", "1.0.1+up2").Archive()))
		Expect(server.Requests("tags/list")).To(BeEmpty())
		Expect(fetch(web("~1.0"))).To(HaveField("Version", "1.0.1+up2"))
	})

	It("downloads nothing when a re-check finds no change", func() {
		push("1.0.0")
		request := web("*")
		request.Known = must(fetch(request)).Origin
		Expect(fetch(request)).To(HaveField("Data", BeNil()))
		push("1.1.0")
		Expect(fetch(request)).To(HaveField("Version", "1.1.0"))
	})

	It("holds to the digest of a manifest", func() {
		request := web("")
		request.Digest = push("1.0.0")
		push("1.1.0")
		Expect(fetch(request)).To(HaveField("Version", "1.0.0"))
		request.Version = "1.1.0"
		Expect(failure(request)).To(failWith(fleetv1.ReasonSourceInvalid, "version 1.0.0"))
		request.Digest = "sha256:" + strings.Repeat("0", 64)
		Expect(failure(request)).To(failWith(fleetv1.ReasonVersionNotFound, request.Digest))
	})

	It("tells a missing chart or version from a failed pull", func() {
		Expect(failure(web("1.0.0"))).To(failWith(fleetv1.ReasonVersionNotFound, "no chart at"))
		push("1.0.0")
		Expect(failure(web("2.0.0"))).To(failWith(fleetv1.ReasonVersionNotFound, "such as 1.0.0"))
		server.Fail()
		Expect(failure(web("1.0.0"))).To(failWith(fleetv1.ReasonFetchFailed, "503"))
	})

	It("uses plain HTTP only when told to", func() {
		push("1.0.0")
		request := web("1.0.0")
		request.Repository = "oci://" + host(plain) + "/charts/"
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "plainHTTP"))
		request.PlainHTTP = true
		Expect(failure(request)).To(Succeed())
	})

	It("logs in with a password, or with a Docker configuration for its host", func() {
		push("1.0.0")
		server.RequireLogin()
		request := web("1.0.0")
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "401", "secretRef"))
		request.Credentials.Username, request.Credentials.Password = sourcetest.Username, sourcetest.Password
		Expect(failure(request)).To(Succeed())

		config := `{"auths": {%q: {"auth": "` + base64.StdEncoding.EncodeToString([]byte(sourcetest.Username+":"+sourcetest.Password)) +
			`"}}}`
		request = web("1.0.0")
		request.Credentials.DockerConfig = fmt.Sprintf(config, "https://"+host(server))
		Expect(failure(request)).To(Succeed())
		request.Credentials.DockerConfig = fmt.Sprintf(config, host(plain))
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "no login for "+host(server)))
	})

	It("trades the login for a token, and shows neither to the storage it redirects to", func() {
		push("1.0.0")
		storage := sourcetest.Serve(plain.Config.Handler, true)
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			_, password, _ := r.BasicAuth()
			switch {
			case r.URL.Path == "/token" && password == sourcetest.Password:
				fmt.Fprint(w, `{"token": "granted"}`)
			case r.Header.Get("Authorization") != "Bearer granted":
				w.Header().Set("WWW-Authenticate", `Bearer realm="`+server.URL+`/token"`)
				w.WriteHeader(http.StatusUnauthorized)
			case strings.Contains(r.URL.Path, "/blobs/"):
				http.Redirect(w, r, storage.URL+r.URL.Path, http.StatusTemporaryRedirect)
			default:
				return false
			}
			return true
		})
		request := web("1.0.0")
		request.Credentials.Username, request.Credentials.Password = sourcetest.Username, sourcetest.Password
		Expect(failure(request)).To(Succeed())
		Expect(storage.Requests("")).To(HaveEach(HaveField("Header", Not(HaveKey("Authorization")))))
	})

	DescribeTable("judges a manifest before it downloads a layer",
		func(mediaType string, size int, reason, phrase string) {
			manifest := fmt.Sprintf(`{"schemaVersion": 2, "layers": [{"mediaType": %q, "size": %d, "digest": "sha256:%064d"}]}`,
				mediaType, size, 0)
			put := must(http.NewRequest(http.MethodPut, plain.URL+"/v2/charts/web/manifests/1.0.0", strings.NewReader(manifest)))
			put.Header.Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			Expect(plain.Client().Do(put)).To(HaveHTTPStatus(http.StatusCreated))
			Expect(failure(web("1.0.0"))).To(failWith(reason, phrase))
		},
		Entry("an image", "application/vnd.oci.image.layer.v1.tar+gzip", 1, fleetv1.ReasonSourceInvalid, "not a Helm chart"),
		Entry("a huge chart", helmregistry.ChartLayerMediaType, 1<<30, fleetv1.ReasonLimitExceeded, "20 MiB"),
	)

	It("serves a chart that a Helm repository's index points to", func() {
		push("1.0.0")
		repository := sourcetest.NewRepository(true)
		repository.List("web", "1.0.0", "oci://"+host(server)+"/charts/web:1.0.0", "")
		request := web("*")
		request.Repository = repository.Address
		Expect(fetch(request)).To(HaveField("Version", "1.0.0"))
	})
})
