package daemon_test

import (
	"context"
	"crypto/tls"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"pennant.dev/pennant/agent/internal/agenttest/scripted"
	"pennant.dev/pennant/agent/internal/identity"
	"pennant.dev/pennant/agent/internal/uplink"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("An agent whose token names another CA than the one that it meets", func() {
	It("enrols and connects once its file of extra CAs has that one, with no restart", func() {
		namespace, hub, logs := cluster.NewNamespace(ctx), scripted.Start(), &journal{}
		token := hub.Token()
		token.CAPin = blob.Digest(nil)
		setToken(namespace, token.Encode())

		installations := &identity.Manager{
			Client: cluster, Namespace: namespace, TokenSecret: tokenSecret, BaseDelay: 10 * time.Millisecond,
			Network:    messaging.Network{CAFile: filepath.Join(GinkgoT().TempDir(), "ca.crt")},
			ClusterUID: func(context.Context) (types.UID, error) { return "uid", nil },
			NewSession: new(uplink.Uplink).NewSession,
		}
		logs.run(installations.Run)
		Eventually(logs.count).WithArguments("reading the extra CAs").ShouldNot(BeZero())

		address, err := messaging.ParseAddress(hub.Endpoint.Addresses[0])
		Expect(err).NotTo(HaveOccurred())
		conn, err := tls.Dial("tcp", address.Host, hub.Endpoint.TLSConfig(address.Hostname()))
		Expect(err).NotTo(HaveOccurred())
		defer conn.Close()
		authorities, err := cert.EncodeCertificates(conn.ConnectionState().PeerCertificates...)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(installations.Network.CAFile, authorities, 0o600)).To(Succeed())

		Eventually(hub.Heard).Should(HaveField("Beats", BeNumerically(">", 0)))
	})
})
