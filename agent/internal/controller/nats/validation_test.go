package nats

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// The hub's API server and the agent apply the same rules, so one table tests both.
var _ = Describe("A change to a NATS cluster", Ordered, ContinueOnFailure, func() {
	BeforeAll(func() {
		var apps apiextensionsv1.CustomResourceDefinition
		data, err := fleetv1.CRDs.ReadFile("crds/fleet.pennant.dev_apps.yaml")
		Expect(err).NotTo(HaveOccurred())
		Expect(yaml.Unmarshal(data, &apps)).To(Succeed())
		_, err = envtest.InstallCRDs(cluster.Config,
			envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{&apps}, MaxTime: time.Minute})
		Expect(err).NotTo(HaveOccurred())
	})

	onHub := func(ctx context.Context, from, to string) error {
		app := func(nats string) *unstructured.Unstructured {
			var app unstructured.Unstructured
			Expect(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: fleet.pennant.dev/v1alpha1, kind: App,
    metadata: {generateName: bus-, namespace: default}, spec: {clusters: {all: true}, nats: %s}}`, nats), &app)).To(Succeed())
			return &app
		}
		stored := app(from)
		Expect(cluster.Create(ctx, stored)).To(Succeed())
		stored.Object["spec"] = app(to).Object["spec"]
		return cluster.Update(ctx, stored)
	}
	onAgent := func(from, to string) error {
		running, err := resolve(parse(from))
		Expect(err).NotTo(HaveOccurred())
		next, err := resolve(parse(to))
		if err != nil {
			return err
		}
		return running.checkChangeTo(next.shape)
	}

	DescribeTable("is refused, naming the field",
		func(ctx context.Context, from, to, field string) {
			Expect(onHub(ctx, from, to)).To(MatchError(ContainSubstring("spec.nats." + field)))
			Expect(onAgent(from, to)).To(MatchError(HavePrefix("nats." + field + " ")))
		},
		Entry("for an even size", `{}`, `{size: 4}`, "size"),
		Entry("for no servers", `{}`, `{size: 0}`, "size"),
		Entry("for going from the default three servers to one", `{}`, `{size: 1}`, "size"),
		Entry("for another class", `{fileStorage: {storageClassName: a}}`,
			`{fileStorage: {storageClassName: b}}`, "fileStorage.storageClassName"),
		Entry("for setting the class", `{}`, `{fileStorage: {storageClassName: b}}`, "fileStorage.storageClassName"),
		Entry("for unsetting the class", `{fileStorage: {storageClassName: a}}`, `{}`, "fileStorage.storageClassName"),
		Entry("for less storage", `{fileStorage: {size: 2Gi}}`, `{fileStorage: {size: 2G}}`, "fileStorage.size"),
		Entry("for less storage by way of the default", `{fileStorage: {size: 2Gi}}`, `{}`, "fileStorage.size"),
		Entry("for a volume too small to use", `{fileStorage: {size: 16Mi}}`, `{fileStorage: {size: "0"}}`, "fileStorage.size"),
		Entry("for a size that is none", `{}`, `{fileStorage: {size: lots}}`, "fileStorage.size"),
		Entry("for users together with no login", `{}`, `{auth: {secretName: users, none: true}}`, "auth"),
		Entry("for memory storage of size 0", `{}`, `{memoryStorage: {enabled: true, size: 0Gi}}`, "memoryStorage.size"),
	)

	DescribeTable("is accepted",
		func(ctx context.Context, from, to string) {
			Expect(onHub(ctx, from, to)).To(Succeed())
			Expect(onAgent(from, to)).To(Succeed())
		},
		Entry("for more servers", `{size: 1}`, `{}`),
		Entry("for five servers down to three", `{size: 5}`, `{size: 3}`),
		Entry("for more storage", `{}`, `{fileStorage: {size: 1.5Gi}}`),
		Entry("for the same storage in other units", `{}`, `{fileStorage: {size: 1024Mi}}`),
		Entry("for memory storage that is off", `{}`, `{memoryStorage: {enabled: false, size: "0"}}`),
	)

})

var _ = DescribeTable("The agent refuses, naming the field,",
	func(config, want string) {
		resolved, err := resolve(parse(config))
		if err == nil {
			b := &builder{record: record{shape: resolved.shape, Running: resolved.Servers}, want: resolved}
			_, err = b.render(secrets{
				"junk": {"tls.crt": []byte("hunter2"), "ca.crt": []byte("hunter2")},
				"half": {"username": []byte("hunter2")}, "system": {"system": []byte("hunter2")},
			})
		}
		Expect(err).To(MatchError(And(HavePrefix(want), Not(ContainSubstring("hunter2")))))
	},
	Entry("memory storage beyond the memory limit",
		`{memoryStorage: {size: 1Gi}, resources: {limits: {memory: 1Gi}}}`, "nats.memoryStorage.size must be less"),
	Entry("a domain with a dot", `{domain: a.b}`, "nats.domain"),
	Entry("a listener that anyone could link to", `{leafNodes: {listener: {}}}`, "nats.leafNodes.listener.auth is required"),
	Entry("a node port on a ClusterIP", `{leafNodes: {listener: {auth: {secretName: a}, nodePort: 30000}}}`,
		"nats.leafNodes.listener.nodePort"),
	Entry("a password in a URL", `{leafNodes: {remotes: [{urls: ["nats://a:hunter2@example.com"]}]}}`, "nats.leafNodes.remotes[0].urls"),
	Entry("a mix of WebSocket and other URLs",
		`{leafNodes: {remotes: [{urls: ["wss://a", "tls://b"]}]}}`, "nats.leafNodes.remotes[0].urls"),
	Entry("two sync intervals", `{fileStorage: {syncInterval: 1s}, extraConfig: {jetstream: {sync: 2s}}}`, "nats.fileStorage.syncInterval"),
	Entry("a missing Secret", `{auth: {secretName: absent}}`, "nats.auth.secretName: Secret absent is missing"),
	Entry("a user with no password", `{auth: {secretName: half}}`, "nats.auth.secretName: Secret half has an empty"),
	Entry("a user with the system account's name", `{auth: {secretName: system}}`,
		"nats.auth.secretName: Secret system has a user named system"),
	Entry("a certificate that is none", `{tls: {secretName: junk}}`, "nats.tls.secretName: Secret junk needs"),
	Entry("half a remote's credentials", `{leafNodes: {remotes: [{urls: ["nats://a"], credentials: {secretName: half}}]}}`,
		"nats.leafNodes.remotes[0].credentials.secretName"),
	Entry("extra configuration that replaces its own", `{extraConfig: {JetStream: {store_dir: /tmp}}}`,
		"nats.extraConfig.JetStream.store_dir is set by Pennant"),
	Entry("extra configuration that moves a port", `{extraConfig: {port: 1}}`, "nats.extraConfig.port"),
	Entry("extra configuration that breaks out of a key", `{extraConfig: {mappings: {'a": 1, "b': c}}}`, "nats.extraConfig may hold no"),
)
