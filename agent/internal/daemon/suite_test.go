package daemon_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/agenttest"
)

// The parts of the process are tested here too, so that they share one API server.
func TestDaemon(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Daemon")
}

const tokenSecret = "token"

var (
	ctx     = context.Background()
	cluster *agenttest.Cluster
)

var _ = BeforeSuite(func() { cluster = agenttest.StartEmpty() })

func setToken(namespace, token string) {
	GinkgoHelper()
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: tokenSecret}, StringData: map[string]string{"token": token},
	}
	Expect(client.IgnoreNotFound(cluster.Delete(ctx, secret))).To(Succeed())
	Expect(cluster.Create(ctx, secret)).To(Succeed())
}

// journal keeps what a process logs.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) run(run func(context.Context)) (stop func()) {
	logger := funcr.New(func(_, line string) {
		GinkgoWriter.Println(line)
		j.mu.Lock()
		defer j.mu.Unlock()
		j.lines = append(j.lines, line)
	}, funcr.Options{})
	return agenttest.Run(func(ctx context.Context) error {
		run(logr.NewContext(ctx, logger))
		return nil
	})
}

func (j *journal) count(text string) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Count(strings.Join(j.lines, "\n"), text)
}
