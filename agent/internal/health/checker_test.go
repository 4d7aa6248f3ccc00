package health

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"pennant.dev/pennant/agent/internal/agenttest"
	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("A Checker on a real API server", Ordered, ContinueOnFailure, func() {
	var (
		ctx       = context.Background()
		clock     = testingclock.NewFakeClock(time.Now())
		cluster   *agenttest.Cluster
		watcher   *watch.Watcher
		checker   *Checker
		chart     *agentv1.Chart
		namespace string
	)
	BeforeAll(func() {
		cluster = agenttest.Start()
		cluster.RunManager("default", clock, func(mgr manager.Manager, _ *installation.Manager) (err error) {
			watcher, err = watch.New(mgr, watch.Helm)
			return err
		})
		checker = NewChecker(watcher, clock)
	})
	BeforeEach(func() {
		namespace = cluster.NewNamespace(ctx)
		chart = &agentv1.Chart{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	})
	track := func(kind, fields string) client.Object {
		GinkgoHelper()
		live := object(kind, fields).Live
		live.SetNamespace(namespace)
		Expect(cluster.Create(ctx, live)).To(Succeed())
		watcher.Track(client.ObjectKeyFromObject(chart), "", []watch.Ref{watch.RefTo(live)})
		return live
	}
	check := func() metav1.Condition { return checker.Check(ctx, chart, Criteria{}).Healthy }

	It("names the pod that keeps a Deployment down, and no other's", func() {
		track("Deployment", `spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}`)
		for _, app := range []string{"other", "web"} {
			p := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app + "-1", Labels: map[string]string{"app": app}},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: app, Image: app}}},
			}
			Expect(cluster.Create(ctx, p)).To(Succeed())
			p.Status.ContainerStatuses = []corev1.ContainerStatus{
				{Name: app, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}},
			}
			Expect(cluster.Status().Update(ctx, p)).To(Succeed())
		}
		Expect(check().Message).To(ContainSubstring("pod web-1 keeps crashing"))
	})

	It("passes a pending claim only while it waits for its first consumer", func() {
		claim := track("PersistentVolumeClaim",
			`spec: {storageClassName: late, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
		Expect(check().Reason).To(Equal(agentv1.ReasonStarting))
		Expect(cluster.Create(ctx, &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: "late"}, Provisioner: "example.com/disks",
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		})).To(Succeed())
		Expect(check().Reason).To(Equal(agentv1.ReasonHealthy))
		claim.SetAnnotations(map[string]string{"volume.kubernetes.io/selected-node": "a"})
		Expect(cluster.Update(ctx, claim)).To(Succeed())
		Expect(check().Reason).To(Equal(agentv1.ReasonDegraded))
	})

	It("calls a controller's own step stuck once it has lasted", func() {
		ref := watch.RefTo(track("Service", `spec: {ports: [{port: 80}]}`))
		during := func(detail string) Verdict {
			return checker.Check(ctx, chart, Criteria{Steps: map[watch.Ref]Step{ref: {Detail: detail, Serving: true}}})
		}
		Expect(during("is at step 1")).
			To(And(HaveField("Healthy.Reason", agentv1.ReasonHealthy), HaveField("Progressing.Reason", agentv1.ReasonUpdating)))
		clock.Step(defaultPatience)
		Expect(during("is at step 2").Progressing.Reason).To(Equal(agentv1.ReasonUpdating))
		clock.Step(defaultPatience)
		Expect(during("is at step 2").Progressing).
			To(And(HaveField("Reason", agentv1.ReasonStuck), HaveField("Message", HaveSuffix("is at step 2"))))
	})

	Context("when an object of a healthy installation goes", func() {
		var gone watch.Ref
		BeforeEach(func() {
			service := track("Service", `spec: {ports: [{port: 80}]}`)
			gone = watch.RefTo(service)
			Expect(check().Reason).To(Equal(agentv1.ReasonHealthy))
			Expect(cluster.Delete(ctx, service)).To(Succeed())
		})

		It("waits for the App's own grace period", func() {
			chart.Spec.Health = &agentv1.HealthPolicy{GracePeriod: new(agentv1.Duration("5m"))}
			Expect(check().Reason).To(Equal(agentv1.ReasonDegraded))
			clock.Step(4 * time.Minute)
			Expect(check().Reason).To(Equal(agentv1.ReasonDegraded))
			clock.Step(time.Minute)
			Expect(check()).
				To(And(HaveField("Reason", agentv1.ReasonUnhealthy), HaveField("Message", "Service "+namespace+"/web is missing")))
		})

		It("does not wait if the content is new", func() {
			chart.Spec.Digest = "new"
			Expect(check().Reason).To(Equal(agentv1.ReasonUnhealthy))
		})

		It("does not mind if the object is optional", func() {
			Expect(checker.Check(ctx, chart, Criteria{Optional: []watch.Ref{gone}}).Healthy.Reason).To(Equal(agentv1.ReasonHealthy))
		})
	})
})
