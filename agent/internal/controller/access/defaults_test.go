package access_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("By default", func() {
	BeforeEach(func() { startAgent(0) })

	It("the Role is bound to the alias alone, and to the requester only with kubectlAccess", func() {
		database()
		plain, direct := desiredGrant(time.Hour), desiredGrant(time.Hour)
		direct.Terms.KubectlAccess = true
		send(plain, direct)
		Eventually(rights).Should(Equal(4))

		subjects := func(grant messaging.DesiredGrant) ([]rbacv1.Subject, error) {
			var binding rbacv1.RoleBinding
			err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "pennant-access-" + string(grant.Request)}, &binding)
			return binding.Subjects, err
		}
		Expect(subjects(plain)).To(ConsistOf(HaveField("Name", "pennant:"+string(plain.Request)+":alice")))
		Expect(subjects(direct)).To(ConsistOf(HaveField("Name", "pennant:"+string(direct.Request)+":alice"), HaveField("Name", "alice")))
	})

	Context("a clone", func() {
		BeforeEach(func() {
			create(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}`)
			create(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata:
      labels: {app: db}
      annotations: {container.apparmor.security.beta.kubernetes.io/worker: runtime/default}
    spec:
      initContainers: [{name: migrate, image: db, volumeMounts: [{name: claim, mountPath: /claim}]}]
      containers:
        - name: main
          image: db
          lifecycle: {postStart: {exec: {command: [register]}}}
          volumeMounts:
            - {name: claim, mountPath: /claim}
            - {name: host, mountPath: /host}
            - {name: nfs, mountPath: /nfs}
            - {name: csi, mountPath: /csi}
            - {name: scratch, mountPath: /tmp}
        - {name: worker, image: db}
      volumes:
        - {name: claim, persistentVolumeClaim: {claimName: uploads}}
        - {name: host, hostPath: {path: /var/lib/db}}
        - {name: nfs, nfs: {server: files.example.com, path: /db}}
        - {name: csi, csi: {driver: files.example.com}}
        - {name: scratch, emptyDir: {}}`)
		})
		clone := func(changes string) corev1.Pod {
			GinkgoHelper()
			grant := sendClone(changes)
			var pods corev1.PodList
			Eventually(func() ([]corev1.Pod, error) {
				err := cluster.List(ctx, &pods, client.MatchingLabels{"agent.pennant.dev/access-grant": string(grant.Request)})
				return pods.Items, err
			}).Should(HaveLen(1))
			return pods.Items[0]
		}
		writable := func(container corev1.Container) (volumes []string) {
			for _, mount := range container.VolumeMounts {
				if !mount.ReadOnly {
					volumes = append(volumes, mount.Name)
				}
			}
			return volumes
		}

		It("is refused if it has no command", func() {
			for _, changes := range []string{"null", "env: [{name: LEVEL, value: debug}]"} {
				sendClone(changes)
				Eventually(reported).Should(haveReason(agentv1.ReasonGrantFailed, HaveField("Message", ContainSubstring("runOriginal"))))
				Expect(clones()).To(BeEmpty())
			}
		})

		It("runs none of the workload's programs, unless it has runOriginal", func() {
			spec := clone(`{command: [sh], patches: [{op: add, path: /spec/containers/-, value: {name: tools, image: tools}}]}`).Spec
			Expect(spec.InitContainers).To(BeEmpty())
			Expect(spec.Containers).To(HaveExactElements(HaveField("Name", "main"), HaveField("Name", "tools")))
			Expect(spec.Containers[0].Lifecycle).To(BeNil())

			spec = clone(`runOriginal: true`).Spec
			Expect(spec.InitContainers).To(HaveLen(1))
			Expect(spec.Containers).To(HaveExactElements(HaveField("Lifecycle", Not(BeNil())), HaveField("Name", "worker")))
		})

		It("writes to no shared volume, whatever its patches say, unless writableVolumes names it", func() {
			spec := clone(`
runOriginal: true
patches: [{op: add, path: /spec/containers/1/volumeMounts, value: [{name: host, mountPath: /host, readOnly: false}]}]`).Spec
			Expect(writable(spec.Containers[0])).To(ConsistOf("scratch"))
			Expect(writable(spec.Containers[1])).To(BeEmpty())
			Expect(writable(spec.InitContainers[0])).To(BeEmpty())
			Expect(spec.Volumes[0].PersistentVolumeClaim.ReadOnly).To(BeTrue())

			spec = clone(`{command: [sh], writableVolumes: [claim]}`).Spec
			Expect(writable(spec.Containers[0])).To(ConsistOf("claim", "scratch"))
			Expect(spec.Volumes[0].PersistentVolumeClaim.ReadOnly).To(BeFalse())
		})

		It("is held to the NetworkPolicies of its workload, for as long as it lasts", func() {
			for _, app := range []string{"db", "other"} {
				create(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: ` + app + `},
  spec: {podSelector: {matchLabels: {app: ` + app + `}}, policyTypes: [Egress], egress: [{ports: [{port: 53}]}]}}`)
			}
			policies := func() ([]networkingv1.NetworkPolicy, error) {
				var list networkingv1.NetworkPolicyList
				err := cluster.List(ctx, &list, client.InNamespace(namespace))
				return list.Items, err
			}
			pod := clone(`command: [sh]`)
			Expect(policies()).To(And(HaveLen(3), ContainElement(HaveField("Spec", And(
				HaveField("PodSelector.MatchLabels", Equal(pod.Labels)), HaveField("Egress", HaveLen(1)))))))

			send()
			Eventually(policies).Should(ConsistOf(HaveField("Name", "db"), HaveField("Name", "other")))
		})
	})
})
