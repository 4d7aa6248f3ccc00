package health

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/agent/internal/watch"
)

// agreeing lists, for each verdict of Argo CD and kstatus, the outcomes that say the same.
var agreeing = map[string][]string{
	"Healthy":     {"serving"},
	"Current":     {"serving"},
	"Progressing": {"serving, progressing", "down, progressing", "down"},
	"InProgress":  {"serving, progressing", "down, progressing", "down"},
	"Suspended":   {"serving, progressing"},
	"Degraded":    {"failed"},
	"Failed":      {"failed"},
}

type difference struct{ outcome, reason string }

const (
	autoscalers = "an autoscaler follows kstatus: its workload serves without metrics, and many edge clusters have none"
	oneOffPods  = "a Pod is healthy when Ready; Argo CD takes one that does not restart for a hook, and waits for its end"
)

// differences are the objects on which Pennant deliberately disagrees.
var differences = map[string]difference{
	"argocd-builtin/hpa-v1-degraded-failedgetobjectmetric.yaml":  {"serving", autoscalers},
	"argocd-builtin/hpa-v1-degraded.yaml":                        {"serving", autoscalers},
	"argocd-builtin/hpa-v1-progressing-with-no-annotations.yaml": {"serving", autoscalers},
	"argocd-builtin/hpa-v1-progressing.yaml":                     {"serving", autoscalers},
	"argocd-builtin/hpa-v2-degraded.yaml":                        {"serving", autoscalers},
	"argocd-builtin/hpa-v2-progressing.yaml":                     {"serving", autoscalers},
	"argocd-builtin/ingress-unassigned.yaml": {
		"serving", "an Ingress follows kstatus: many controllers never publish an address",
	},
	"argocd-builtin/job-suspended.yaml": {
		"serving", "a suspended Job is not running, and would keep its App from ever being Ready",
	},
	"argocd-builtin/pod-running-restart-never.yaml":                             {"serving", oneOffPods},
	"argocd-builtin/pod-running-restart-never-hook-with-ignore-annotation.yaml": {"serving", oneOffPods},
	"argocd-builtin/pod-running-restart-onfailure.yaml": {
		"failed", "a crash loop is a failure whatever the restart policy",
	},

	"kstatus/dsBadStatus.yaml":      {"serving", "its generation is observed and it wants no pods, like a DaemonSet that matches no node"},
	"kstatus/jobInProgress.yaml":    {"serving, progressing", "a running Job is progressing, so that dependants wait for a migration"},
	"kstatus/podCompletedFail.yaml": {"failed", "a Pod that failed is not healthy, although it is finished"},
	"kstatus/serviceLBok.yaml":      {"down", "a LoadBalancer needs an external address; kstatus settles for a cluster IP"},
}

// eachFixture visits the objects in a folder of third-party verdicts.
func eachFixture(folder string, visit func(file, verdict string, object watch.Object)) {
	GinkgoHelper()
	if os.Getenv("PENNANT_TESTDATA") == "" {
		Skip("PENNANT_TESTDATA is not set, so there are no third-party verdicts to compare with")
	}
	dir := filepath.Join(os.Getenv("PENNANT_TESTDATA"), folder)
	verdicts, err := os.ReadFile(filepath.Join(dir, "verdicts.tsv"))
	Expect(err).NotTo(HaveOccurred())
	for line := range strings.Lines(string(verdicts)) {
		file, verdict, _ := strings.Cut(strings.TrimSpace(line), "\t")
		text, err := os.ReadFile(filepath.Join(dir, file))
		Expect(err).NotTo(HaveOccurred())
		visit(file, verdict, decode(string(text)))
	}
}

var _ = It("agrees with the verdicts of the Argo CD and kstatus authors", func() {
	found, listed := map[string]string{}, map[string]string{}
	eachFixture("health", func(file, theirs string, object watch.Object) {
		f := inspect(object, nil)
		ours := outcome(f)
		if f.state == down && f.cause != "" {
			// The others have no grace period, so this is what a cause comes to after it.
			ours = "failed"
		}
		if !slices.Contains(agreeing[theirs], ours) {
			found[file] = ours
		}
	})
	for file, difference := range differences {
		listed[file] = difference.outcome
		GinkgoWriter.Printf("%s: %s\n", file, difference.reason)
	}
	Expect(found).To(BeComparableTo(listed))
})

// readyByDesign are the custom resources that are ready although Argo CD does not call them Healthy.
var readyByDesign = map[string]string{
	"keda.sh/ScaledObject/keda-suspended.yaml": "its workload serves while scaling is paused, and a pause was asked for",
}

var _ = It("finds a custom resource ready, however old, only if Argo CD calls it Healthy", func() {
	eachFixture("health-custom", func(file, theirs string, object watch.Object) {
		f := inspect(object, nil)
		Expect(f.well()).To(Equal(theirs == "Healthy" || readyByDesign[file] != ""), "%s is %s, and %s %s", file, theirs, f.detail, f.cause)
	})
})
