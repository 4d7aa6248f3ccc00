//go:build kind

package kind

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// greeting asks a release of the web chart, in the namespace of its own name, for its page.
func greeting(ctx context.Context, cluster, name string) (string, error) {
	clients, err := kubernetes.NewForConfig(f.Cluster(cluster).Config)
	if err != nil {
		return "", err
	}
	page, err := clients.CoreV1().Services(name).ProxyGet("http", name, "http", "/", nil).DoRaw(ctx)
	return string(page), err
}

// runScript starts a shell script in a pod, with each of these Secrets at /NAME. It returns once the pod has an address.
func runScript(ctx context.Context, cluster, namespace, name, script string, secrets ...string) *corev1.Pod {
	GinkgoHelper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(0)),
		Containers: []corev1.Container{{Name: name, Image: "docker.io/library/busybox:1.36", Command: []string{"sh", "-c", script}}},
	}}
	for _, secret := range secrets {
		source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: secret, VolumeSource: source})
		container := &pod.Spec.Containers[0]
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: secret, MountPath: "/" + secret})
	}
	Expect(f.Cluster(cluster).Create(ctx, pod)).To(Succeed())
	Eventually(ctx, func() (string, error) {
		err := f.Cluster(cluster).Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return pod.Status.PodIP, err
	}).ShouldNot(BeEmpty())
	return pod
}

func podLog(ctx context.Context, cluster string, pod *corev1.Pod) (string, error) {
	clients, err := kubernetes.NewForConfig(f.Cluster(cluster).Config)
	if err != nil {
		return "", err
	}
	log, err := clients.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
	return string(log), err
}

// podLife changes when a pod is replaced or restarted, or is about to go.
type podLife struct {
	UID      types.UID
	Restarts int32
	Deleted  bool
}

func pods(ctx context.Context, cluster, namespace string) (map[string]podLife, error) {
	var list corev1.PodList
	err := f.Cluster(cluster).List(ctx, &list, client.InNamespace(namespace))
	lives := map[string]podLife{}
	for _, pod := range list.Items {
		life := podLife{UID: pod.UID, Deleted: pod.DeletionTimestamp != nil}
		for _, container := range pod.Status.ContainerStatuses {
			life.Restarts += container.RestartCount
		}
		lives[pod.Name] = life
	}
	return lives, err
}
