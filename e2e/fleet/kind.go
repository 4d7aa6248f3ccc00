package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/cluster"
	"pennant.dev/pennant/e2e/process"
	"pennant.dev/pennant/messaging"
)

const (
	brokerPort = "30443"

	// cutRules match a connection by where it began and what it dialled, which catches both of its
	// directions, and spares other clusters' agents when the hub is on the same node.
	cutRules = `table ip pennant-cut { chain forward { type filter hook forward priority -10; ` +
		`meta l4proto tcp ct original ip saddr 10.244.0.0/16 ct original proto-dst ` + brokerPort + ` drop; }; }`
	// Declaring the table first makes deleting it safe when it is not there.
	healRules = `table ip pennant-cut; delete table ip pennant-cut`
)

type kindProvider struct {
	dir string

	mu       sync.Mutex
	clusters map[string]*cluster.Kind
}

func newKindProvider(ctx context.Context, dir string) (*kindProvider, error) {
	root, err := checkout.Root()
	if err != nil {
		return nil, err
	}
	build := exec.CommandContext(ctx, "make", "-C", root, "images", "REGISTRY="+registry, "ENGINE="+cluster.Engine(), "PUSH=")
	if _, err := process.Output(build); err != nil {
		return nil, err
	}
	// A run that was killed will have left its clusters behind.
	if err := cluster.DeleteKind(dir); err != nil {
		return nil, err
	}
	return &kindProvider{dir: dir, clusters: map[string]*cluster.Kind{}}, nil
}

func (k *kindProvider) create(ctx context.Context, name string) (*cluster.Cluster, error) {
	created, err := cluster.StartKind(ctx, k.dir, name)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.clusters[name] = created
	return created.Cluster, nil
}

func (k *kindProvider) prepare(ctx context.Context, p program, _ string) (setup, error) {
	host := k.host(p)
	s := setup{wait: true, values: []string{"image.pullPolicy=Never"}}
	if p.name == Hub {
		s.address = "wss://" + net.JoinHostPort(host.IP, brokerPort)
		s.values = append(s.values, "service.type=NodePort", "service.nodePort="+brokerPort)
	}
	return s, host.LoadImage(ctx, registry+"/"+p.chart()+":"+messaging.Version)
}

func (k *kindProvider) start(ctx context.Context, p program) error {
	if err := scale(ctx, p, 1); err != nil {
		return err
	}
	return process.Await(ctx, p.chart()+" on "+p.cluster.Name, func(ctx context.Context) error {
		deployment, err := p.deployment(ctx)
		if err == nil && deployment.Status.ReadyReplicas == 0 {
			return errors.New("its pod is not Ready")
		}
		return err
	})
}

func (k *kindProvider) kill(ctx context.Context, p program) error {
	if err := scale(ctx, p, 0); err != nil {
		return err
	}
	return process.Await(ctx, p.chart()+" to stop on "+p.cluster.Name, func(ctx context.Context) error {
		pods, err := podsOf(ctx, p)
		if err != nil || len(pods) == 0 {
			return err
		}
		// With no grace at all the pod would vanish from the API before its process had ended.
		return errors.Join(errors.New("its pod is still there"), p.cluster.Delete(ctx, &pods[0], client.GracePeriodSeconds(1)))
	})
}

func (k *kindProvider) cut(ctx context.Context, agent program) error {
	return k.host(agent).OnNode(ctx, "nft", cutRules)
}

func (k *kindProvider) heal(ctx context.Context, agent program) error {
	return k.host(agent).OnNode(ctx, "nft", healRules)
}

func (k *kindProvider) logs(ctx context.Context, p program) (string, error) {
	pods, err := podsOf(ctx, p)
	if err != nil {
		return "", err
	}
	clients, err := kubernetes.NewForConfig(p.cluster.Config)
	if err != nil {
		return "", err
	}
	var logs strings.Builder
	for _, pod := range pods {
		content, err := clients.CoreV1().Pods(Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
		if err != nil {
			return "", fmt.Errorf("reading the log of %s: %w", pod.Name, err)
		}
		for _, container := range pod.Status.ContainerStatuses {
			if crash := container.LastTerminationState.Terminated; crash != nil {
				fmt.Fprintf(&logs, "An earlier run exited with %d: %s\n", crash.ExitCode, crash.Message)
			}
		}
		logs.Write(content)
	}
	return logs.String(), nil
}

func (k *kindProvider) crashes(ctx context.Context, p program) (int, error) {
	pods, err := podsOf(ctx, p)
	restarts := 0
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			restarts += int(container.RestartCount)
		}
	}
	return restarts, err
}

func (k *kindProvider) close() error {
	return cluster.DeleteKind(k.dir)
}

func (k *kindProvider) host(p program) *cluster.Kind {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.clusters[p.cluster.Name]
}

func scale(ctx context.Context, p program, replicas int) error {
	deployment, err := p.deployment(ctx)
	if err != nil {
		return err
	}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas))
	if err := p.cluster.Patch(ctx, deployment, patch); err != nil {
		return fmt.Errorf("scaling %s on %s: %w", p.chart(), p.cluster.Name, err)
	}
	return nil
}

func podsOf(ctx context.Context, p program) ([]corev1.Pod, error) {
	deployment, err := p.deployment(ctx)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	err = p.cluster.List(ctx, &pods, client.InNamespace(Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels))
	return pods.Items, err
}
