package health

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("The check of a custom resource", func() {
	// What a finding comes to: an update, a wait of ten minutes, or a failure once the grace period is over.
	const (
		ready    = "serving"
		updating = "serving, progressing"
		waiting  = "down, progressing"
		broken   = "down"
	)
	// list spells conditions, each given as "Type Status [Reason [generation]]".
	list := func(all ...string) string {
		for i, c := range all {
			parts := append(strings.Fields(c), "", "")
			all[i] = "{type: " + parts[0] + ", status: '" + parts[1] + "', reason: '" + parts[2] + "', observedGeneration: " + parts[3] +
				" }"
		}
		return "conditions: [" + strings.Join(all, ", ") + "]"
	}

	DescribeTable("reads a status with",
		func(status, want string) {
			Expect(outcome(inspect(object("Widget", "spec: {replicas: 3}, status: {"+status+"}"), nil))).To(Equal(want))
		},
		Entry("Available=False", list("Available False"), waiting),
		Entry("Available neither True nor False", list("Available Degraded"), waiting),
		Entry("Synced=False for an error, though it is Ready", list("Ready True", "Synced False ReconcileError"), broken),
		Entry("Synced=False because it is paused", list("Ready True", "Synced False ReconcilePaused"), ready),
		Entry("NotReady=True", list("NotReady True Creating"), waiting),
		Entry("NotReady=True for an error", list("NotReady True TimeoutException"), broken),
		Entry("Degraded=True, though it is Ready", list("Ready True", "Degraded True"), broken),
		Entry("failures that are False, or denied", list("Degraded False", "SyncFailed False", "NoErrors True"), ready),
		Entry("a part that is not ready", list("DNSReady False"), waiting),
		Entry("a part that is not ready, in an object that is", list("DNSReady False", "Ready True"), ready),
		Entry("a part that is turned off", list("MetricsReady False MetricsDisabled"), ready),
		Entry("a part that is only for information", "conditions: [{type: CacheReady, status: 'False', severity: Info}]", ready),
		Entry("an unknown condition that is False", list("Active False ScalerNotActive", "Paused False"), ready),
		Entry("an unknown condition that is False for an error", list("Advertised False AdvertiseError"), broken),
		Entry("a boolean for a condition's status", "conditions: [{type: ready, status: false}]", waiting),
		Entry("Progressing=True while it is Available", list("Available True", "Progressing True"), updating),
		Entry("Progressing=True once it is done", list("Available True", "Progressing True NewReplicaSetAvailable"), ready),
		Entry("a deadline that has passed", list("Available True", "Progressing False ProgressDeadlineExceeded"), broken),
		Entry("Complete=True for a failure", list("Complete True JobFailed"), broken),
		Entry("a history of conditions that ends well", list("ready True", "error True", "ready True"), ready),
		Entry("a history of being partly ready", list("PartiallyReady True", "Ready True"), ready),
		Entry("a history of conditions that ends badly", list("ready True", "error True", "ready True", "error True"), broken),

		Entry("Ready=True for an earlier spec", "observedGeneration: 2, "+list("Ready True Done 1"), waiting),
		Entry("only conditions of an earlier spec", list("Published True Done 1"), waiting),
		Entry("a minor condition of an earlier spec", list("Ready True Done 2", "FetchFailed True Old 1"), ready),
		Entry("an earlier generation, as text", "observedGeneration: '1'", waiting),

		Entry("a parent that refuses it",
			"parents: [{"+list("Accepted True Ok 2")+"}, {"+list("Accepted False NotAllowed 2")+"}]", waiting),
		Entry("a parent that refused an earlier spec",
			"parents: [{"+list("Accepted True Ok 2")+"}, {"+list("Accepted False No 1")+"}]", ready),
		Entry("only ancestors of an earlier spec", "ancestors: [{"+list("Accepted True Ok 1")+"}]", waiting),
		Entry("a listener that is invalid",
			list("Ready True")+", listeners: [{"+list("ResolvedRefs False InvalidCertificateRef")+"}]", broken),
		Entry("a part with a generation of its own", "children: [{"+list("Ready True Ok 1")+"}]", ready),

		Entry("a phase that is a failure", "phase: CreateFailed", broken),
		Entry("a phase that is a change", "state: PENDING_RERUN", waiting),
		Entry("a phase that is a sentence", "phase: Cluster in healthy state", ready),
		Entry("a phase that it does not know", "phase: Dormant", ready),
		Entry("a phase under a longer name", "clusterStatus: NotReady", waiting),
		Entry("a phase that is only wanted, or past", "desiredState: Pending, lastRunStatus: Failed", ready),
		Entry("red health", "phase: Ready, health: red", broken),
		Entry("yellow health", "phase: Ready, health: yellow", updating),
		Entry("a part that has failed", "application: {state: FAILED}", broken),
		Entry("a part that has failed, in an object that has not", "phase: Succeeded, steps: [{phase: Failed}]", ready),
		Entry("a part in bad health", "phase: Ready, storage: {health: HEALTH_ERR}", broken),
		Entry("a flag that is false", "readyToUse: false", waiting),
		Entry("an error", "error: {message: no room}", broken),

		Entry("all its replicas", "replicas: 3, readyReplicas: 3, updatedReplicas: 3", ready),
		Entry("too few replicas", "replicas: 2, readyReplicas: 2", waiting),
		Entry("too few replicas, while it is Available", "replicas: 3, availableReplicas: 2, "+list("Available True"), updating),
		Entry("fewer replicas than its spec, by design", "desiredReplicas: 1, readyReplicas: 1", ready),
		Entry("no count of ready replicas", "replicas: 3", ready),
		Entry("a ratio of replicas", "scale: {statusReplicas: 1/3}", waiting),
		Entry("too few members in a part", "racks: {east: {members: 3, readyMembers: 1}}", waiting),
		Entry("conditions of another shape", "conditions: fine", ready),
	)

	DescribeTable("knows of",
		func(apiVersion, kind, fields, want string) {
			Expect(outcome(inspect(decode("{apiVersion: "+apiVersion+"/v1, kind: "+kind+", "+fields+"}"), nil))).To(Equal(want))
		},
		Entry("a Certificate that nobody has looked at", "cert-manager.io", "Certificate", "spec: {}", waiting),
		Entry("a ScaledObject that has fallen back", "keda.sh", "ScaledObject",
			"status: {"+list("Ready True", "Fallback True")+"}", broken),
		Entry("a Canary under analysis", "flagger.app", "Canary", "status: {phase: Progressing}", updating),
		Entry("a CloneSet that once failed to scale", "apps.kruise.io", "CloneSet", "status: {"+list("FailedScale True")+"}", ready),
		Entry("an idle DeploymentConfig", "apps.openshift.io", "DeploymentConfig",
			"status: {"+list("Available False", "Progressing True NewReplicationControllerAvailable")+"}", ready),
		Entry("an Elasticsearch that lacks a node", "elasticsearch.k8s.elastic.co", "Elasticsearch",
			"spec: {nodeSets: [{count: 1}, {count: 2}]}, status: {health: green, availableNodes: 2}", updating),
		Entry("a suspended Flink job", "flink.apache.org", "FlinkDeployment",
			"spec: {job: {state: suspended}}, status: {jobManagerDeploymentStatus: MISSING}", ready),
		Entry("a rejected Upstream", "gloo.solo.io", "Upstream", "status: {state: 2}", broken),
		Entry("an HTTPProxy whose child is absent", "projectcontour.io", "HTTPProxy",
			"status: {conditions: [{type: Valid, status: 'False', errors: [{reason: IncludeNotFound}]}]}", ready),
		Entry("a model that cannot be loaded", "serving.kserve.io", "InferenceService",
			"status: {modelStatus: {transitionStatus: BlockedByFailedLoad}, "+list("Ready True")+"}", broken),
		Entry("an autoscaled MachinePool", "cluster.x-k8s.io", "MachinePool", "status: {phase: Scaling, "+list("Ready True")+"}", ready),
		Entry("a Subscription whose upgrade waits for approval", "operators.coreos.com", "Subscription",
			"spec: {installPlanApproval: Manual}, status: {installedCSV: a, state: UpgradePending, "+list("InstallPlanPending True")+"}",
			ready),
		Entry("a Tenant that is not initialized", "minio.min.io", "Tenant", "status: {currentState: Two pools differ}", waiting),
	)

	It("names the condition, its place and the controller's explanation", func() {
		route := object("Widget",
			`status: {parents: [{conditions: [{type: Accepted, status: "False", reason: Invalid, message: bad host}]}]}`)
		Expect(describe([]finding{inspect(route, nil)}, true)).
			To(Equal("Widget shop/web is failing: Accepted=False (Invalid) in status.parents: bad host"))
	})

	Context("that has no status", func() {
		const grace = 30 * time.Second
		created := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
		widget := finding{ref: watch.Ref{Name: "widget"}, noStatusSince: created}
		var remembered memory
		BeforeEach(func() { remembered = memory{} })
		after := func(age time.Duration, findings ...finding) (verdict Verdict) {
			verdict, remembered = judge(append(findings, widget), remembered, grace, created.Add(age))
			return verdict
		}
		beSettled := And(HaveField("Healthy.Reason", agentv1.ReasonHealthy), HaveField("Progressing.Reason", agentv1.ReasonSettled))

		It("is progressing for the grace period, and then settles", func() {
			Expect(after(time.Second)).To(And(HaveField("Progressing.Reason", agentv1.ReasonUpdating), HaveField("RecheckIn", grace)))
			Expect(after(time.Second + grace)).To(beSettled)
		})

		It("settles at once if it is older than that, whatever happens to other objects", func() {
			Expect(after(time.Hour)).To(beSettled)
			after(time.Hour, finding{state: down})
			Expect(after(time.Hour)).To(beSettled)
		})

		It("counts from when the other objects, which may run its controller, are up", func() {
			after(0, finding{state: down})
			after(2*grace, finding{state: down})
			Expect(after(3 * grace)).NotTo(beSettled)
			Expect(after(4 * grace)).To(beSettled)
		})

		It("waits no longer if the API server's clock is ahead", func() {
			Expect(after(-time.Hour)).NotTo(beSettled)
			Expect(after(-time.Hour + time.Second + grace)).To(beSettled)
		})
	})
})
