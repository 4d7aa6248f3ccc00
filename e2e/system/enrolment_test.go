package system

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/simulator"
	"pennant.dev/pennant/e2e/user"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("A token for fifty clusters", func() {
	It("enrols fifty simulated agents at once, and refuses the fifty-first", func(ctx context.Context) {
		hub, batch := u.Cluster(fleet.Hub), client.MatchingLabels{"batch": "fifty"}
		shops := func(ctx context.Context) ([]fleetv1.Cluster, error) {
			var list fleetv1.ClusterList
			err := hub.List(ctx, &list, batch)
			return list.Items, err
		}
		token, err := messaging.ParseToken(u.Run(ctx, "token", "create", "--max-uses", "50", "--auto-accept", "--label", "batch=fifty"))
		Expect(err).NotTo(HaveOccurred())
		agents := simulator.New(simulator.Options{})
		DeferCleanup(func(ctx context.Context) {
			agents.Close()
			Expect(hub.DeleteAllOf(ctx, &fleetv1.Cluster{}, batch)).To(Succeed())
			u.Run(ctx, "token", "delete", token.ID, "--yes")
		})

		var enrolling errgroup.Group
		for i := range 50 {
			enrolling.Go(func() error {
				_, err := agents.EnrolAs(ctx, token, fmt.Sprint("shop-", i+1))
				return err
			})
		}
		Expect(enrolling.Wait()).To(Succeed())
		_, err = agents.EnrolAs(ctx, token, "shop-51")
		Expect(err).To(MatchError(ContainSubstring("has had all 50 of its uses")))

		Eventually(ctx, shops).
			Should(And(HaveLen(50), HaveEach(HaveField("Status", user.HaveCondition(fleetv1.ConditionReady, metav1.ConditionTrue)))))
		Expect(u.Run(ctx, "token", "list", "-o", "wide")).To(MatchRegexp(token.ID + ` +Used +50 +50 .*shop-51 cannot join`))
	})
})
