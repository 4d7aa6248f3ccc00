//go:build kind

package manual

import (
	"context"
	"path/filepath"

	"github.com/nats-io/nkeys"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
)

const (
	network    page = "network.md"
	operations page = "operations.md"
	upgrades   page = "agent-upgrades.md"
)

func enrolling() {
	It("joins a cluster through a proxy", patience, func(ctx context.Context) {
		way := &proxy{login: "shop:secret", target: nodePort("hub", "30443")}
		standIns["proxy.example.com:3128"] = serve(gateway(), way)
		write("proxy.txt", "secret\n")
		network.follow(ctx, "kubectl --context shop-7")
		Expect(way.tunnels.Load()).To(BeNumerically(">", 0))
		run(ctx, "pennant delete cluster shop-7 --yes")
		wipeSpare(ctx, "agent")
	})

	It("enrols shops with one token, and accepts all but one", patience, func(ctx context.Context) {
		operations.enter(ctx, "pennant token create")
		use(ctx, "spare")
		operations.enter(ctx, "helm install pennant-agent")
		use(ctx, "hub")

		// The other shops have no cluster, and do no more than enrol.
		token, err := messaging.ParseToken(read(filepath.Join(workDir, "shops.token")))
		Expect(err).NotTo(HaveOccurred())
		for _, shop := range []string{"shop-12", "shop-13", "shop-14"} {
			key, err := nkeys.CreateUser()
			Expect(err).NotTo(HaveOccurred())
			Expect(msgclient.Enrol(ctx, token, key, types.UID(shop), shop)).To(HaveField("Cluster", shop))
		}
		await(ctx, "pennant get clusters", ContainSubstring(node("spare")))

		Expect(operations.enter(ctx, "pennant accept ")).To(And(ContainSubstring("shop-14"), ContainSubstring(node("spare"))))
		operations.enter(ctx, "pennant accept shop-12")
		operations.agree(ctx, "pennant revoke shop-14")
		operations.enter(ctx, "pennant accept -l")
		await(ctx, "pennant status", And(MatchRegexp(node("spare")+` +Ready`), Not(ContainSubstring("AwaitingAcceptance"))))
		run(ctx, "pennant delete cluster shop-12 shop-13 "+node("spare")+" --yes")
		wipeSpare(ctx, "agent")
	})

	It("upgrades the agents, and reads why an upgrade was undone", patience, func(ctx context.Context) {
		Expect(upgrades.follow(ctx, "pennant install")).To(MatchRegexp(`pennant-agent +Ready`))
		run(ctx, "pennant upgrade --set 'hubAddresses={wss://127.0.0.1:1}' --revert-after 20s")
		use(ctx, "edge-1")
		upgrades.see(ctx, "helm -n pennant-system history")
		use(ctx, "hub")
		run(ctx, "pennant delete pennant-agent --yes --wait")
	})

	It("checks a site that is cut off", patience, func(ctx context.Context) {
		run(ctx, "pennant apply till --manifests ./settings --all --wait")
		defer cut(ctx, "edge-1")()
		page("monitoring.md").see(ctx, "pennant check")
	})
}
