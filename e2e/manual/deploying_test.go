//go:build kind

package manual

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	apps     page = "apps.md"
	cli      page = "cli.md"
	releases page = "releases.md"
	sources  page = "sources.md"
	teams    page = "teams.md"
)

func app(name, spec string) string {
	return fmt.Sprintf("{apiVersion: fleet.pennant.dev/v1alpha1, kind: App, metadata: {name: %s}, spec: %s}\n", name, spec)
}

func configMap(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}", name)
}

func patchWeb(spec string) string {
	return `kubectl patch apps.fleet.pennant.dev web --type merge -p '{"spec": ` + spec + `}'`
}

func deploying() {
	It("applies the examples, and takes over a Helm release", patience, func(ctx context.Context) {
		run(ctx, "kubectl label clusters.fleet.pennant.dev edge-1 region=eu canary=true")
		Expect(apps.follow(ctx, "pennant apply -f")).To(And(ContainSubstring("shop is Ready on 2"), ContainSubstring("web is Ready on 2")))
		run(ctx, "pennant delete web shop shop-settings --yes --wait")

		use(ctx, "edge-1")
		run(ctx, "helm -n web install web repository/web-1.4.2.tgz --set greeting=Mine --wait")
		use(ctx, "hub")
		Expect(apps.enter(ctx, "helm --kube-context edge-1 -n web get values")).To(ContainSubstring("web is Ready on 1 cluster"))
		Expect(run(ctx, "kubectl --context edge-1 -n web get configmap web -o yaml")).To(ContainSubstring("Mine"))
		Expect(run(ctx, "pennant get app web -o yaml")).NotTo(ContainSubstring("Mine"))
		run(ctx, "pennant delete web --yes --wait")
	})

	It("applies and deletes in each way", patience, func(ctx context.Context) {
		write("web.yaml",
			app("web", `{clusters: {all: true}, chart: {repository: "https://charts.example.com", name: web, version: 1.4.2}}`))
		write("more/old-web.yaml",
			app("old-web", `{clusters: {names: [edge-1]}, removal: {policy: Keep}, manifests: {inline: "`+configMap("old")+`"}}`))
		write("values.yaml", "greeting: Mine")
		write("settings/site.yaml", configMap("site"))
		write("overlays/prod/site.yaml", configMap("site"))
		write("overlays/prod/kustomization.yaml", "{resources: [site.yaml], namePrefix: prod-}")

		Expect(cli.enter(ctx, "pennant apply -f")).
			To(And(ContainSubstring("\nweb is Ready on 2"), ContainSubstring("old-web is Ready on 1")))
		Expect(cli.agree(ctx, "pennant delete web")).To(ContainSubstring("gone from every cluster"))
		cli.follow(ctx, "pennant apply web")
		await(ctx, "pennant status", And(MatchRegexp(`\nweb +Ready`), MatchRegexp(`settings +Ready`)))
		sources.follow(ctx, "pennant apply web")
		await(ctx, "kubectl --context edge-2 -n site get configmaps", ContainSubstring("prod-site"))
		cli.enter(ctx, "pennant delete -f")

		run(ctx, "pennant delete old-web settings site --yes --wait")
		await(ctx, "pennant status", And(ContainSubstring("Unclaimed"), Not(MatchRegexp(`\nweb `))))
		cli.agree(ctx, "pennant delete old-web")
		Expect(run(ctx, "helm --kube-context edge-1 list --all-namespaces")).NotTo(ContainSubstring("web"))
	})

	It("stores the credentials for a Git server", patience, func(ctx context.Context) {
		standIns["git.example.com"] = fmt.Sprintf("-p %d 127.0.0.1", serveSSH())
		write("deploy-key", "a private key")
		sources.follow(ctx, "ssh-keyscan")
		Expect(run(ctx, "kubectl get secret git -o 'jsonpath={.data.known_hosts}' | base64 -d")).To(ContainSubstring("ssh-rsa"))
	})

	It("lets a team deploy", patience, func(ctx context.Context) {
		Expect(teams.follow(ctx, "pennant apply -f docs/examples/team.yaml")).To(ContainSubstring("The grant is in force"))
		use(ctx, "pos-developers")
		Expect(teams.enter(ctx, "pennant apply pos-web")).To(ContainSubstring("pos-web is Ready on 1 cluster"))
		use(ctx, "hub")
		run(ctx, "pennant delete pos-web -n team-pos --yes --wait", "pennant delete pos-system --yes --wait")
	})

	It("previews a change, and watches it go out", patience, func(ctx context.Context) {
		run(ctx, "pennant join edge-3 --label env=prod --cluster-context spare", "pennant apply web --chart ./web --all --wait")
		page("diff.md").see(ctx, "pennant diff", "# ", "Clusters: ")

		run(ctx, patchWeb(
			`{"rollout": {"stages": [{"name": "canary", "clusters": {"names": ["edge-1"]}}, {"name": "rest", "approval": "Manual"}]}}`),
			"pennant apply web --chart ./web --set greeting=Hi")
		cli.see(ctx, "pennant rollout status")
		Expect(page("monitoring.md").enter(ctx, "kubectl events")).To(ContainSubstring("StageReached"))
		Expect(page("dashboard.md").converse(ctx, "pennant ui", `8470/\w+/`, interrupt)).To(ContainSubstring("http://127.0.0.1:8470/"))
		run(ctx, "pennant rollout approve web", "pennant rollout status web -w", patchWeb(`{"rollout": null}`))
	})

	It("sets a cluster aside, from the hub and at the site", patience, func(ctx context.Context) {
		const look = "pennant explain web --cluster edge-1"
		held, free := ContainSubstring("is Held"), ContainSubstring("is Ready")
		for _, step := range []struct {
			start   string
			outcome OmegaMatcher
		}{{"pennant pin", held}, {"pennant unpin", free}, {"pennant cordon", held}, {"pennant uncordon", free}} {
			cli.enter(ctx, step.start)
			await(ctx, look, step.outcome)
		}

		use(ctx, "edge-1")
		Expect(releases.follow(ctx, "kubectl -n pennant-system get")).To(And(ContainSubstring("default.web"), ContainSubstring("deployed")))
		Expect(releases.enter(ctx, "kubectl -n pennant-system patch")).To(HaveSuffix(" patched\n"))
		page("rollouts.md").enter(ctx, "kubectl -n pennant-system patch")
		run(ctx, `kubectl -n pennant-system patch chart default.web --type merge -p '{"spec": {"cordon": {"until": null}}}'`)
		await(ctx, look+" --context hub", held)
		releases.enter(ctx, "kubectl -n pennant-system patch")
		use(ctx, "hub")
		await(ctx, look, free)
	})

	It("confirms a removal that came from Git", patience, func(ctx context.Context) {
		run(ctx, patchWeb(`{"removal": {"confirmAbove": 1}, "clusters": {"all": null, "names": ["edge-1"]}}`))
		await(ctx, "pennant status", MatchRegexp(`web +Stalled`))
		Expect(page("gitops.md").agree(ctx, "pennant rollout confirm")).To(ContainSubstring("may leave 2 clusters"))
		await(ctx, "helm --kube-context edge-2 -n web list", Not(ContainSubstring("web")))
		run(ctx, "pennant apply web --chart ./web --selector env=prod --cluster edge-1,edge-2,edge-3 --wait")
	})

	It("finds out what is wrong with a silent cluster and a broken image", patience, func(ctx context.Context) {
		Expect(page("nats.md").enter(ctx, "pennant apply")).To(ContainSubstring("bus is Ready on 3"))
		heal := cut(ctx, "spare")
		readme.see(ctx, "bin/pennant status")

		for _, edge := range []string{"edge-1", "edge-2"} { // an update is stuck after ten minutes otherwise
			run(ctx, "kubectl --context "+edge+` -n web patch deployment web -p '{"spec": {"progressDeadlineSeconds": 5}}'`)
		}
		run(ctx, "pennant apply web --chart ./web --set image=example.com/web:broken")
		cli.see(ctx, "pennant status")
		cli.see(ctx, "pennant explain")
		heal()
		run(ctx, "pennant delete web --yes --wait")
		await(ctx, "pennant status", MatchRegexp(`edge-3 +Ready +1/1`))
	})

	It("takes a cluster out of the fleet", patience, func(ctx context.Context) {
		cli.agree(ctx, "pennant decommission")
		Expect(run(ctx, "kubectl --context spare -n bus get statefulsets")).To(ContainSubstring("No resources"))
		run(ctx, "pennant delete bus --yes --wait", "pennant join edge-3 --cluster-context spare")
		cli.agree(ctx, "pennant delete cluster")
		Expect(run(ctx, "pennant get clusters")).NotTo(ContainSubstring("edge-3"))
		wipeSpare(ctx, "agent")
	})
}
