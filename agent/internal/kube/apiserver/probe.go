package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// probeEvery is the interval between probes. A failure must last this long to count, so that one dropped connection is not an outage.
const probeEvery = 2 * time.Second

// Probe checks that the API server and its storage work, by reading a namespace.
type Probe struct {
	namespaces corev1client.NamespaceInterface
}

// NewProbe returns a Probe. Give it a config from WithTimeout.
func NewProbe(config *rest.Config) (*Probe, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	return &Probe{namespaces: core.Namespaces()}, nil
}

// ClusterUID returns the UID of the kube-system namespace, which identifies the cluster.
func (p *Probe) ClusterUID(ctx context.Context) (types.UID, error) {
	namespace, err := p.namespaces.Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading namespace %s: %w", metav1.NamespaceSystem, err)
	}
	return namespace.UID, nil
}

// AwaitOutage returns when the API server stops answering, with a stable description of the cause. It returns "" when ctx ends.
func (p *Probe) AwaitOutage(ctx context.Context) (cause string) {
	var failedBefore bool
	_ = wait.PollUntilContextCancel(ctx, probeEvery, true, func(ctx context.Context) (bool, error) {
		asked := time.Now()
		_, err := p.ClusterUID(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
			failedBefore = false
		case failedBefore || time.Since(asked) >= probeEvery:
			cause = describe(err)
		default:
			failedBefore = true
		}
		return cause != "", nil
	})
	return cause
}

// AwaitAnswer returns nil once the API server answers, or an error when ctx ends.
func (p *Probe) AwaitAnswer(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, probeEvery/2, true, func(ctx context.Context) (bool, error) {
		_, err := p.ClusterUID(ctx)
		return err == nil, nil
	})
}

// describe leaves out the error's own text, which holds ports and times that
// differ from one try to the next.
func describe(err error) string {
	network, isNetwork := errors.AsType[net.Error](err)
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsUnauthorized(err):
		return "the API server does not accept the agent's credentials"
	case apierrors.IsForbidden(err):
		return "the API server denies the agent access; restore ClusterRoleBinding pennant-agent"
	case isStatus:
		return fmt.Sprintf("the API server answers with HTTP status %d", status.ErrStatus.Code)
	case errors.Is(err, context.DeadlineExceeded) || isNetwork && network.Timeout():
		return "calls to the API server time out"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the API server refuses connections"
	}
	return "the API server cannot be reached"
}
