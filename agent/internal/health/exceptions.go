package health

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// exception is what the general rules cannot know of a common kind.
type exception struct {
	// awaits is a condition that the kind's controller always writes. An object without it has not been looked at, however old it is.
	awaits string
	// adjust runs before the general rules.
	adjust func(*assessment)
}

// exceptions are by kind and group, or by the group alone.
var exceptions = map[string]exception{
	"cert-manager.io":                     {awaits: "Ready"},
	"ExternalSecret.external-secrets.io":  {awaits: "Ready"},
	"GRPCRoute.gateway.networking.k8s.io": {awaits: "Accepted"},
	"HTTPRoute.gateway.networking.k8s.io": {awaits: "Accepted"},
	"Kafka.kafka.strimzi.io":              {awaits: "Ready"},
	"KafkaTopic.kafka.strimzi.io":         {awaits: "Ready"},
	"KafkaUser.kafka.strimzi.io":          {awaits: "Ready"},
	"ScaledJob.keda.sh":                   {awaits: "Ready"},
	"ScaledObject.keda.sh":                {awaits: "Ready", adjust: kedaFallback},
	"SealedSecret.bitnami.com":            {awaits: "Synced"},

	"Canary.flagger.app":                         {adjust: flaggerAnalysis},
	"CloneSet.apps.kruise.io":                    {adjust: ignore("FailedScale")}, // it outlasts the failure, which the counts show
	"CommitStatus.promoter.argoproj.io":          {adjust: ignore("phase")},       // it is the phase of a commit
	"DeploymentConfig.apps.openshift.io":         {adjust: openShiftIdle},
	"Elasticsearch.elasticsearch.k8s.elastic.co": {adjust: elasticsearchNodes},
	"FlinkDeployment.flink.apache.org":           {adjust: flinkSuspended},
	"gateway.solo.io":                            {adjust: glooState},
	"gloo.solo.io":                               {adjust: glooState},
	"HTTPProxy.projectcontour.io":                {adjust: contourIncludes},
	"InferenceService.serving.kserve.io":         {adjust: kserveModel},
	"MachinePool.cluster.x-k8s.io":               {adjust: machinePoolScaling},
	"Subscription.operators.coreos.com":          {adjust: subscriptionInstalled},
	"Tenant.minio.min.io":                        {adjust: minioState},
}

func exceptionFor(kind schema.GroupKind) exception {
	if e, found := exceptions[kind.String()]; found {
		return e
	}
	return exceptions[kind.Group]
}

func ignore(names ...string) func(*assessment) {
	return func(a *assessment) { a.ignore(names...) }
}

// A ScaledObject whose scaler fails stays Ready, and runs a fixed number of replicas.
func kedaFallback(a *assessment) {
	for _, c := range a.conditionsOf(a.status) {
		if c.name == "Fallback" && c.is("True") {
			a.add(sign{severity: failing, what: c.String(), quote: c.message})
		}
	}
}

// A Canary serves during its analysis, which may be long and shows its progress only in counters.
func flaggerAnalysis(a *assessment) {
	if a.status.text("phase") == "Progressing" {
		a.working = true
		progress := fmt.Sprint(a.status["canaryWeight"], a.status["iterations"])
		a.add(sign{severity: changing, what: "status.phase is Progressing", position: progress})
	}
}

// A DeploymentConfig that was rolled out and then idled has no pods, and lacks none.
func openShiftIdle(a *assessment) {
	replicas, _ := a.status.number("replicas")
	unavailable, _ := a.status.number("unavailableReplicas")
	rolledOut := func(c customCondition) bool { return c.reason == "NewReplicationControllerAvailable" }
	if replicas+unavailable == 0 && slices.ContainsFunc(a.conditionsOf(a.status), rolledOut) {
		a.ignore("Available", "availableReplicas", "readyReplicas", "updatedReplicas")
	}
}

// The nodes that an Elasticsearch wants are spread over its node sets.
func elasticsearchNodes(a *assessment) {
	var want int64
	for _, set := range a.spec.items("nodeSets") {
		count, _ := set.number("count")
		want += count
	}
	if have, _ := a.status.number("availableNodes"); have < want {
		a.add(sign{severity: changing, what: "status.availableNodes is too low", position: fmt.Sprint(have)})
	}
}

// A FlinkDeployment whose job is suspended has no job manager.
func flinkSuspended(a *assessment) {
	if a.spec.child("job").text("state") == "suspended" {
		a.ignore("jobManagerDeploymentStatus")
	}
}

// Older releases of Gloo give the state as a number.
func glooState(a *assessment) {
	state, _ := a.status.number("state")
	if name := map[int64]string{2: "Rejected", 3: "Warning"}[state]; name != "" {
		a.add(sign{severity: failing, what: "status.state is " + name, quote: explanation(a.status)})
	}
}

// An HTTPProxy serves its other routes while it includes a proxy that is absent, which another App may bring.
func contourIncludes(a *assessment) {
	for _, c := range a.status.items("conditions") {
		errors := c.items("errors")
		if len(errors) > 0 && !slices.ContainsFunc(errors, func(e fields) bool { return e.text("reason") != "IncludeNotFound" }) {
			a.ignore("Valid", "currentStatus")
		}
	}
}

// An InferenceService stays Ready with its old model if the new one cannot be loaded.
func kserveModel(a *assessment) {
	a.readState(a.status.child("modelStatus"), "status.modelStatus", "transitionStatus")
}

// An autoscaler may keep a MachinePool in the phase Scaling. Its conditions still say whether it works.
func machinePoolScaling(a *assessment) {
	if a.status.text("phase") == "Scaling" {
		a.ignore("phase", "availableReplicas", "readyReplicas", "unavailableReplicas")
	}
}

// An installed operator needs no install plan: the last may have been deleted, and the next may wait for approval.
func subscriptionInstalled(a *assessment) {
	if a.status.text("installedCSV") == "" {
		return
	}
	a.ignore("InstallPlanMissing")
	if a.spec.text("installPlanApproval") == "Manual" {
		a.ignore("InstallPlanPending", "state")
	}
}

// The state of a Tenant is a sentence, unless all is well.
func minioState(a *assessment) {
	if state := a.status.text("currentState"); state != "" && state != "Initialized" {
		a.add(sign{severity: notReady, what: "status.currentState", quote: state, position: state})
	}
}
