package server_test

import (
	"fmt"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

var _ = Describe("A hub restored from a snapshot with an edit that it had not planned yet", func() {
	It("does not take the edit as a request to overwrite later content", func() {
		site, repository, web := join("unplanned", nil), sourcetest.NewRepository(false), appNamed("unplanned")
		repository.Publish("web", "1.0.0")
		repository.Publish("web", "2.0.0")
		edit := func(version, image string) {
			apply("unplanned", fmt.Sprintf(`{clusters: {names: [unplanned]},
				chart: {repository: %q, name: web, version: %s, values: {image: %s}}}`, repository.Address, version, image))
		}
		edit("1.0.0", "first-image")
		Eventually(entry("unplanned", "unplanned")).Should(inState(fleetv1.StateReady))
		snapshot, err := current(clusterNamed("unplanned"))()
		Expect(err).NotTo(HaveOccurred())
		for _, image := range []string{"second-image", "third-image"} {
			edit("1.0.0", image)
			Eventually(site.runs("unplanned")).Should(ContainSubstring(image))
		}

		stopHub()
		edit("2.0.0", "second-image")
		patch(web, `{"status": {"rollout": {"target": 1, "stable": 1, "serial": 1, "stableSerial": 1, "generation": 1}}}`, "status")
		restored, err := current(clusterNamed("unplanned"))()
		Expect(err).NotTo(HaveOccurred())
		restored.Status = snapshot.Status
		Expect(api.Client.Status().Update(ctx, restored)).To(Succeed())
		// The source is slow, so the hub hears that the cluster is ahead before it plans the edit.
		released := make(chan struct{})
		repository.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
			select {
			case <-released:
			case <-request.Context().Done():
			}
			return false
		})
		startHub()
		Eventually(entry("unplanned", "unplanned")).Should(HaveField("Reason", fleetv1.ReasonAhead))
		close(released)

		Eventually(current(web)).Should(HaveField("Status.Rollout.Target", int64(4)))
		Expect(current(web)()).To(HaveField("Status.Rollout.Overtook", BeZero()))
		Eventually(current(web)).Should(haveCondition("Ready", "False", "Ahead"))
		Expect(site.runs("unplanned")()).To(ContainSubstring("third-image"))

		edit("2.0.0", "fourth-image")
		Eventually(site.runs("unplanned")).Should(ContainSubstring("fourth-image"))
	})
})
