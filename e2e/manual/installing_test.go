//go:build kind

package manual

import (
	"context"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/messaging"
)

const (
	readme  page = "README.md"
	install page = "install.md"
)

func installing() {
	It("installs a hub and an agent on kind", patience, func(ctx context.Context) {
		Expect(install.follow(ctx, "make images REGISTRY=localhost")).To(ContainSubstring("Next, add a cluster"))
		await(ctx, "pennant status", MatchRegexp(`edge-1 +Ready`))
	})

	It("pushes the images, and installs from that registry", patience, func(ctx context.Context) {
		install.enter(ctx, "make build images")
		for _, name := range []string{charts.Hub, charts.Agent} {
			pushed, err := http.Get(standIn("http://registry.example.com/v2/pennant/" + name + "/manifests/" + messaging.Version))
			Expect(err).NotTo(HaveOccurred())
			Expect(pushed.Body.Close()).To(Succeed())
			Expect(pushed).To(HaveHTTPStatus(http.StatusOK))
			for _, host := range clusters { // the registry is on this machine's loopback, where no node can pull from
				Expect(host.LoadImage(ctx, standIn("registry.example.com/pennant/"+name+":"+messaging.Version))).To(Succeed())
			}
		}
		Expect(install.follow(ctx, "bin/pennant install --address")).To(ContainSubstring("Next, look at the fleet"))
		Expect(readme.follow(ctx, "make build images")).To(ContainSubstring("App default/web is Ready"))
	})

	It("takes a token to a cluster, and installs its agent with Helm", patience, func(ctx context.Context) {
		install.enter(ctx, "pennant token create")
		use(ctx, "edge-2")
		install.enter(ctx, "helm install pennant-agent")
		use(ctx, "hub")
		await(ctx, "pennant status", MatchRegexp(`edge-2 +Ready +1/1`))
	})

	It("simulates a fleet", patience, func(ctx context.Context) {
		standIns["--clusters 10000"] = "--clusters 20"
		Expect(page("scale.md").converse(ctx, "bin/pennant-demo simulate", "Press Ctrl-C", interrupt)).
			To(ContainSubstring("Added 20 of 20 clusters"))
	})

	// These are tests themselves, or take longer than all of this one.
	It("is told of make targets that exist", patience, func(ctx context.Context) {
		for _, c := range commands {
			if arguments, isMake := strings.CutPrefix(c.text, "make "); isMake && !c.typed {
				Expect(strings.Fields(arguments)[0]).To(BeElementOf("demo", "test", "bench", "chaos", "dist"))
				Expect(run(ctx, "make --dry-run "+arguments)).To(ContainSubstring("go build"))
				c.typed = true
			}
		}
	})
}
