package health

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

var _ = Describe("A workload's pods", func() {
	podOf := func(name, status string) corev1.Pod {
		GinkgoHelper()
		var p corev1.Pod
		Expect(yaml.UnmarshalStrict([]byte(`{metadata: {name: `+name+
			`}, spec: {volumes: [{name: a, persistentVolumeClaim: {claimName: data}}]}, status: {`+status+`}}`), &p)).To(Succeed())
		return p
	}
	container := func(fields string) string { return `containerStatuses: [{name: app, image: "web:2", ` + fields + `}]` }
	scheduler := func(message string) string {
		return `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: "` + message + `"}]`
	}
	const crashed = `lastState: {terminated: {exitCode: 1}}`

	DescribeTable("give one cause for all the forms of",
		func(want string, statuses ...string) {
			for _, status := range statuses {
				f := blame(finding{}, []corev1.Pod{podOf("web-1", status)})
				Expect(strings.TrimSuffix(f.cause+": "+f.quote, ": ")).To(Equal(want), status)
			}
		},
		Entry("an image that cannot be pulled",
			`pod web-1 cannot pull image "web:2" (ImagePullBackOff); check the name and the pull secrets`,
			container(`state: {waiting: {reason: ErrImagePull, message: "dial from port 4711"}}`),
			container(`state: {waiting: {reason: ImagePullBackOff}}`),
			`initContainerStatuses: [{name: init, image: "web:2", state: {waiting: {reason: ErrImagePull}}}]`),
		Entry("a crash loop", "pod web-1 keeps crashing in container app (CrashLoopBackOff); see its logs",
			container(`restartCount: 2, state: {waiting: {reason: CrashLoopBackOff, message: "back-off 20s"}}, `+crashed),
			container(`restartCount: 3, state: {running: {}}, `+crashed),
			container(`restartCount: 3, state: {terminated: {exitCode: 2}}, `+crashed)),
		Entry("too little memory", "pod web-1 keeps running out of memory in container app (OOMKilled); raise its limit",
			container(`state: {terminated: {exitCode: 137, reason: OOMKilled}}`),
			container(`state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}`)),
		Entry("a missing Secret", `pod web-1 cannot start container app: secret "db" not found`,
			container(`state: {waiting: {reason: CreateContainerConfigError, message: 'secret "db" not found'}}`)),
		Entry("no room on any node", "pod web-1 is unschedulable: Insufficient cpu, Insufficient memory",
			scheduler(
				"0/3 nodes are available: 1 Insufficient memory, 2 Insufficient cpu. preemption: 0/3 nodes are available: 3 No victims."),
			scheduler("0/12 nodes are available: 10 Insufficient cpu, 2 Insufficient memory. no new claims to deallocate, preemption: not eligible.")),
		Entry("an unbound claim", "pod web-1 waits for an unbound claim (data); check the StorageClass",
			scheduler("0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims. preemption: none")),
		Entry("an ordinary start, which is none", "",
			container(`state: {waiting: {reason: ContainerCreating}}`),
			container(`restartCount: 1, state: {running: {}}, `+crashed),
			`initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0}}}]`,
			`phase: Failed, `+container(`state: {terminated: {exitCode: 1}}`)),
	)

	It("are named one at a time, the first by name", func() {
		broken := container(`state: {waiting: {reason: ErrImagePull}}`)
		f := blame(finding{}, []corev1.Pod{podOf("web-3", broken), podOf("web-1", ``), podOf("web-2", broken)})
		Expect(f.cause).To(HavePrefix("pod web-2 "))
	})
})
