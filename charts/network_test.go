package charts_test

import (
	"path"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"pennant.dev/pennant/charts"
)

var _ = Describe("The hub's chart, with several replicas,", func() {
	It("replaces and evicts them one at a time", func() {
		deployment := rendered[appsv1.Deployment](charts.Hub, "replicas=3", "deployment.yaml")
		budget := rendered[policyv1.PodDisruptionBudget](charts.Hub, "replicas=3", "disruption.yaml")

		Expect(deployment.Spec.Strategy.RollingUpdate.MaxUnavailable.IntValue()).To(BeZero())
		Expect(budget.Spec.MaxUnavailable.IntValue()).To(Equal(1))
		Expect(budget.Spec.Selector).To(Equal(deployment.Spec.Selector))
	})

	It("has the pod of a lone hub, which has no budget, so that scaling restarts nothing", func() {
		Expect(pod(charts.Hub, "replicas=2")).To(Equal(pod(charts.Hub, "")))
		Expect(rendered[policyv1.PodDisruptionBudget](charts.Hub, "", "disruption.yaml").Name).To(BeEmpty())
	})

	It("takes an external NATS cluster only with its certificate", func() {
		const urls = "nats.urls={tls://a:4222,tls://b:4222}"
		Expect(pod(charts.Hub, urls+",tls.secretName=nats").Spec.Containers[0].Args).
			To(ContainElements("--nats-url=tls://a:4222", "--nats-url=tls://b:4222"))
		Expect(render(charts.Hub, urls)).Error().To(MatchError(ContainSubstring("nats.urls needs tls.secretName")))
		Expect(render(charts.Hub, "nats.urls={nats://a:4222},tls.secretName=nats")).Error().To(MatchError(ContainSubstring("/nats/urls/0")))
	})
})

var _ = Describe("The agent's chart, behind a proxy,", func() {
	const authority = "-----BEGIN CERTIFICATE-----"

	It("mounts the password and the CAs where it tells the agent to look", func() {
		const set = "proxy.url=http://proxy:3128,proxy.secretName=login,extraCAs=" + authority
		spec, bundle := pod(charts.Agent, set).Spec, rendered[corev1.ConfigMap](charts.Agent, set, "network.yaml")
		argument := func(flag string) (value string) {
			Expect(spec.Containers[0].Args).To(ContainElement(HavePrefix(flag+"="), &value))
			return strings.TrimPrefix(value, flag+"=")
		}
		mountedAt := func(folder string) (volume corev1.Volume) {
			var mount corev1.VolumeMount
			Expect(spec.Containers[0].VolumeMounts).To(ContainElement(HaveField("MountPath", folder), &mount))
			Expect(spec.Volumes).To(ContainElement(HaveField("Name", mount.Name), &volume))
			return volume
		}

		Expect(argument("--proxy")).To(Equal("http://proxy:3128"))
		Expect(mountedAt(argument("--proxy-credentials")).Secret.SecretName).To(Equal("login"))
		Expect(mountedAt(path.Dir(argument("--ca-file"))).ConfigMap.Name).To(Equal(bundle.Name))
		Expect(bundle.Data).To(HaveKeyWithValue(path.Base(argument("--ca-file")), authority))
	})

	DescribeTable("refuses, without quoting it,", func(set, message string) {
		Expect(render(charts.Agent, set)).Error().To(MatchError(And(ContainSubstring(message), Not(ContainSubstring("hunter2")))))
	},
		Entry("a password in the URL", "proxy.url=http://shop:hunter2@proxy:3128", "proxy.secretName"),
		Entry("another kind of proxy", "proxy.url=socks5://hunter2:1080", "not of the form"),
		Entry("a file's name for its content", "extraCAs=hunter2.pem", "--set-file"),
		Entry("a key among the CAs", "extraCAs="+authority+"-----BEGIN PRIVATE KEY-----hunter2", "no key"),
	)
})
