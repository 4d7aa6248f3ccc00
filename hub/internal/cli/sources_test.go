package cli_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/backup"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

var _ = Describe("An App's source", func() {
	fromGit := func(address string) string {
		return appYAML("web", "  clusters: {all: true}\n  manifests: {git: {url: '"+address+"'}}")
	}

	It("may be a Git URL with a user name", func() {
		apply(fromGit("https://contoso@127.0.0.1:1/contoso/shop/_git/apps")).succeeds()
	})

	DescribeTable("is refused, and not shown, if its URL holds a credential",
		func(document string) {
			Expect(apply(document).fails()).To(And(ContainSubstring("must not hold credentials"), Not(ContainSubstring("hunter2"))))
		},
		Entry("a password", fromGit("https://contoso:hunter2@127.0.0.1:1/apps")),
		Entry("an escaped password", fromGit("https://contoso%3Ahunter2@127.0.0.1:1/apps")),
		Entry("a token as the user name", fromGit("https://ghp_hunter2hunter2hunter2hunter2hunter2x@127.0.0.1:1/apps")),
		Entry("a chart repository's password",
			appYAML("web", "  clusters: {all: true}\n  chart: {repository: 'https://u:hunter2@127.0.0.1:1', name: web, version: 1.0.0}")),
	)

	It("shows in status while it fails, although the App is Ready", func(ctx context.Context) {
		apply(fromGit("https://127.0.0.1:1/apps")).succeeds()
		judgeApp(ctx, "web", fleetv1.Summary{}, condition(fleetv1.ConditionReady, metav1.ConditionTrue, fleetv1.ReasonReady, ""))
		app := getApp(ctx, "web")
		app.Status.Latest = &fleetv1.Latest{Generation: app.Generation, Revision: 1, Reason: fleetv1.ReasonFetchFailed, Message: "401"}
		Expect(server.Client.Status().Update(ctx, app)).To(Succeed())

		judgeCluster(ctx, "edge-1", true)
		status := pennant("status")
		Expect(status.succeeds()).To(MatchRegexp(`web +Ready .* source is failing: 401`))
		Expect(status.log()).To(ContainSubstring("explain web"))
		Expect(pennant("status", "-o", "json").succeeds()).To(ContainSubstring(`"sourceFailure": "401"`))
	})
})

var _ = It("A backup that a newer version wrote is not restored, since older CRDs would drop its fields", func() {
	var file bytes.Buffer
	Expect((&backup.Backup{Format: "pennant.dev/backup/v1", Version: "99.0.0"}).Write(&file, nil)).To(Succeed())
	start(file.String(), "restore", "-").failsWith("pennant 99.0.0 wrote it")
})

var _ = It("A kubeconfig may log in with the oidc auth provider", func() {
	claims := fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix())
	token := "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"
	backend, err := url.Parse(server.Config.Host)
	Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(backend)
	proxy.Transport, err = rest.TransportFor(server.Config)
	Expect(err).NotTo(HaveOccurred())
	front := sourcetest.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		proxy.ServeHTTP(w, r)
	}), true)

	kubeconfig := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "hub",
		Contexts:       map[string]*clientcmdapi.Context{"hub": {Cluster: "hub", AuthInfo: "me"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"hub": {Server: front.URL, CertificateAuthorityData: []byte(front.CA())}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"me": {AuthProvider: &clientcmdapi.AuthProviderConfig{
			Name: "oidc", Config: map[string]string{"idp-issuer-url": front.URL, "client-id": "pennant", "id-token": token},
		}}},
	}, kubeconfig)).To(Succeed())
	Expect(pennant("status", "--kubeconfig", kubeconfig).succeeds()).To(ContainSubstring("No Apps"))
})
