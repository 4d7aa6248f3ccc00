package chart_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// admit has a webhook judge each new ConfigMap in the target namespace. It allows one if up returns true, and otherwise fails.
func admit(up func() bool) {
	GinkgoHelper()
	const probe = "probe"
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request.Name == probe || !up() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		_ = json.NewEncoder(w).Encode(review)
	}))
	DeferCleanup(server.Close)
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	webhook := put(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %s},
  webhooks: [{name: %s, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 30, clientConfig: {url: %q, caBundle: %s},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]}]}`, target, group(), server.URL, ca))
	DeferCleanup(func() error { return cluster.Delete(ctx, webhook) })
	Eventually(func() error { return cluster.Create(ctx, configMapNamed(probe).blank(), client.DryRunAll) }).ShouldNot(Succeed())
}
