//go:build kind

package manual

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	availability page = "availability.md"
	monitoring   page = "monitoring.md"
)

// natsPod serves on its node's own ports, with what is in the Secret nats-files.
const natsPod = `
apiVersion: v1
kind: Pod
metadata: {name: nats}
spec:
  hostNetwork: true
  volumes: [{name: files, secret: {secretName: nats-files}}]
  containers:
    - name: nats
      image: docker.io/library/nats:2.15.3-alpine
      command: [nats-server, -c, nats.conf]
      workingDir: /files
      readinessProbe: {tcpSocket: {port: 443}, periodSeconds: 1}
      volumeMounts: [{name: files, mountPath: /files}]
`

// monitorCRD stands in for a CRD of the Prometheus Operator.
const monitorCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// certify leaves ca.crt, and in tls.crt and tls.key a certificate for the nodes of the hub's and the spare cluster.
func certify(ctx context.Context) {
	GinkgoHelper()
	const create = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
	run(ctx, create+" -subj /CN=ca -keyout ca.key -out ca.crt",
		create+" -subj /CN=hub -keyout tls.key -out leaf.crt -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"+
			" -addext subjectAltName=IP:"+clusters["hub"].IP+",IP:"+clusters["spare"].IP,
		"cat leaf.crt ca.crt > tls.crt")
}

// expectToDeliver sends a change, and expects both remaining clusters to take it.
func expectToDeliver(ctx context.Context, change string) {
	GinkgoHelper()
	write("settings/site.yaml", configMap(change))
	run(ctx, "pennant apply till --manifests ./settings")
	for _, edge := range []string{"edge-1", "edge-2"} {
		await(ctx, "kubectl --context "+edge+" -n till get configmaps", ContainSubstring(change))
	}
}

func operating() {
	const tlsSecret = "kubectl -n pennant-system create secret generic %s --type kubernetes.io/tls --from-file tls.crt,tls.key,ca.crt"

	It("installs a hub with Helm, and gives it an external NATS cluster", patience, func(ctx context.Context) {
		certify(ctx)
		use(ctx, "spare")
		install.enter(ctx, "helm install pennant-hub")
		run(ctx, "kubectl -n pennant-system rollout status deployment pennant-hub")

		availability.enter(ctx, "pennant broker-config")
		standIns["nats.example.com"] = clusters["spare"].IP
		configuration := regexp.MustCompile("(?s)include pennant.conf[^`]*").
			FindString(read(filepath.Join(root, "docs", string(availability))))
		write("nats.conf", regexp.MustCompile(`nats-\d.example.com`).ReplaceAllString(configuration, "127.0.0.1"))
		write("nats.yaml", natsPod)
		run(ctx, "kubectl create secret generic nats-files --from-file nats.conf,pennant.conf,tls.crt,tls.key,route.crt=tls.crt,route.key=tls.key,route-ca.crt=ca.crt",
			"kubectl apply -f nats.yaml", "kubectl wait pod/nats --for condition=Ready --timeout 2m", fmt.Sprintf(tlsSecret, "nats"))
		availability.enter(ctx, "pennant install --address")

		run(ctx, "pennant join management --cluster-context spare")
		await(ctx, "pennant status", MatchRegexp(`management +Ready`))
		run(ctx, "pennant uninstall agent --cluster-context spare --yes", "kubectl delete pod nats")
		use(ctx, "hub")
		wipeSpare(ctx, "hub")
	})

	It("changes the hub's addresses", patience, func(ctx context.Context) {
		run(ctx, "kubectl -n pennant-system expose service pennant-hub --name second --type NodePort",
			`kubectl -n pennant-system patch service second --type json -p '[{"op": "add", "path": "/spec/ports/0/nodePort", "value": 30444}]'`)
		standIns["hub-backup.example.net"], standIns["new.example.com"] = nodePort("hub", "30444"), nodePort("hub", "30444")
		heal := cut(ctx, "edge-2")
		network.enter(ctx, "pennant install")
		operations.see(ctx, "pennant endpoint")
		heal()

		operations.follow(ctx, "pennant install --address")
		expectToDeliver(ctx, "readdressed")
	})

	It("takes a backup, and replaces the hub's CA", patience, func(ctx context.Context) {
		operations.follow(ctx, "age-keygen")
		operations.agree(ctx, "pennant endpoint rotate-ca")
		Expect(operations.enter(ctx, "pennant backup after-rotation")).To(ContainSubstring("Backed up"))
		operations.agree(ctx, "pennant endpoint retire-ca")
		expectToDeliver(ctx, "rotated")
	})

	It("restores that backup on another cluster", patience, func(ctx context.Context) {
		operations.enter(ctx, "pennant restore hub.backup --identity")
		Expect(run(ctx, "pennant status --context new-hub")).
			To(And(ContainSubstring("edge-2"), ContainSubstring("till"), ContainSubstring("held")))
		operations.agree(ctx, "pennant restore --confirm")
		wipeSpare(ctx, "hub")
	})

	It("serves a certificate of their own", patience, func(ctx context.Context) {
		run(ctx, fmt.Sprintf(tlsSecret, "hub-tls"))
		standIns["{PIN}"] = "{" + strings.TrimSpace(operations.enter(ctx, "pennant endpoint pin")) + "}"
		operations.follow(ctx, "pennant install --set")
		expectToDeliver(ctx, "certified")
	})

	It("moves the hub", patience, func(ctx context.Context) {
		standIns["new.example.com"] = nodePort("spare", "30443")
		operations.follow(ctx, "pennant install --context old-hub")
		use(ctx, "new-hub")
		expectToDeliver(ctx, "moved")
	})

	It("gives the hub a standby, more memory, monitoring and profiles", patience, func(ctx context.Context) {
		for _, kind := range []string{"PodMonitor", "PrometheusRule"} {
			write("crd.yaml", fmt.Sprintf(monitorCRD, kind, strings.ToLower(kind)))
			run(ctx, "kubectl apply -f crd.yaml", "kubectl wait -f crd.yaml --for condition=Established")
		}
		run(ctx, "kubectl create namespace fleet-inventory")
		monitoring.enter(ctx, "pennant install --set monitoring")
		monitoring.enter(ctx, "pennant install --set clusterProfiles")
		availability.enter(ctx, "pennant install --set replicas")
		page("scale.md").enter(ctx, "pennant install") // this replaces the replicas one by one

		Expect(run(ctx, "kubectl -n pennant-system get podmonitors,prometheusrules -o name")).
			To(And(ContainSubstring("podmonitor"), ContainSubstring("prometheusrule")))
		Expect(run(ctx, "kubectl -n pennant-system get deployment pennant-hub -o yaml")).To(And(
			ContainSubstring("readyReplicas: 2"), ContainSubstring("1600Mi"), ContainSubstring("fleet-inventory")))
		expectToDeliver(ctx, "replicated")
	})
}
