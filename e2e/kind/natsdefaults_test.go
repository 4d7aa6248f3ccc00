//go:build kind

package kind

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"
)

// clientScript speaks NATS without a login and then with the mounted one, and tries the monitoring port.
// A server answers PING with PONG only once it has let the client in.
const clientScript = `
ping() { (printf 'CONNECT {"verbose":false%s}\r\nPING\r\n' "$1"; sleep 2) | nc queue 4222 | grep -E '^(PONG|-ERR)'; }
until answer=$(ping ''); do :; done
echo "without: $answer"
until answer=$(ping ",\"user\":\"$(cat /queue-client/username)\",\"pass\":\"$(cat /queue-client/password)\""); do :; done
echo "with: $answer"
if timeout 5 wget -q -O /dev/null http://queue-0.queue-headless:8222/varz; then echo 'monitoring: open'; else echo 'monitoring: closed'; fi`

var _ = Describe("A NATS cluster with no settings", func() {
	It("lets in only a client that mounts NAME-client, has routes with TLS, and syncs each write", func(ctx context.Context) {
		f.Apply(ctx, "queue", `
  clusters: {names: [edge-2]}
  nats: {}
  removal: {deleteData: true}`, "--wait", "--timeout", "10m")
		client := runScript(ctx, "edge-2", "queue", "client", clientScript, "queue-client")

		clients, err := kubernetes.NewForConfig(f.Cluster("edge-2").Config)
		Expect(err).NotTo(HaveOccurred())
		for _, pod := range []string{"queue-0", "queue-1", "queue-2"} {
			Eventually(ctx, func() (varz server.Varz, err error) {
				answer, err := clients.CoreV1().Pods("queue").ProxyGet("http", pod, "8222", "/varz", nil).DoRaw(ctx)
				if err == nil {
					err = json.Unmarshal(answer, &varz)
				}
				return varz, err
			}).Should(And(HaveField("Remotes", 2), HaveField("Cluster.TLSRequired", true), HaveField("Cluster.TLSVerify", true),
				HaveField("JetStream.Config.SyncAlways", true)), pod)
		}

		Eventually(ctx, podLog).WithArguments("edge-2", client).Should(ContainSubstring("monitoring:"))
		log, err := podLog(ctx, "edge-2", client)
		Expect(err).NotTo(HaveOccurred())
		Expect(log).To(And(ContainSubstring("without: -ERR 'Authorization Violation'"), ContainSubstring("with: PONG")))
		// That depends on the network plugin of the node image.
		AddReportEntry("The network enforces the NetworkPolicy", strings.Contains(log, "monitoring: closed"))
		AddReportEntry("pennant explain", f.Run(ctx, "explain", "queue"))

		Expect(f.Cluster("edge-2").Delete(ctx, client)).To(Succeed())
		f.Remove(ctx, "queue")
	})
})
