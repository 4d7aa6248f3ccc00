//go:build kind

package manual

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/cluster"
)

func TestManual(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(2 * time.Second)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Manual")
}

// patience bounds each page, some of whose commands would wait for ever.
var patience = NodeTimeout(10 * time.Minute)

var (
	// root is the top of the repository, and workDir the folder that the reader works in.
	root, workDir string
	// clusters are by name. The spare one plays several parts in turn.
	clusters = map[string]*cluster.Kind{}
)

// Each page finds the fleet as the pages before it have left it.
var _ = Describe("A reader", Ordered, func() {
	installing()
	deploying()
	entering()
	enrolling()
	operating()

	It("has typed every command of the manual", func() {
		Expect(len(commands)).To(BeNumerically(">", 100))
		for _, c := range commands {
			Expect(c.typed).To(BeTrue(), "no spec types %q of %s", c.text, c.page)
		}
	})
})

var _ = BeforeSuite(func(ctx context.Context) {
	var err error
	root, err = checkout.Root()
	Expect(err).NotTo(HaveOccurred())
	readManual()

	workDir = filepath.Join(root, ".e2e", "manual")
	Expect(cluster.DeleteKind(workDir)).To(Succeed()) // a run that was killed will have left its clusters behind
	Expect(os.RemoveAll(workDir)).To(Succeed())
	furnish(ctx)
	DeferCleanup(cluster.DeleteKind, workDir)
	for _, name := range []string{"hub", "edge-1", "edge-2", "spare"} {
		clusters[name], err = cluster.StartKind(ctx, workDir, name)
		Expect(err).NotTo(HaveOccurred())
	}
	writeKubeconfig()

	registry := serve("127.0.0.1", imageRegistry())
	write("registries.conf", fmt.Sprintf("[[registry]]\nlocation = %q\ninsecure = true\n", registry))
	run(ctx, "helm package web --version 1.4.2 --destination repository", "helm repo index repository")
	standIns = map[string]string{
		"registry.example.com":       registry,
		"https://charts.example.com": "http://" + serve(gateway(), http.FileServer(http.Dir(filepath.Join(workDir, "repository")))),
		"example.com/web":            "127.0.0.1:1/web",
		"hub.example.com":            nodePort("hub", "30443"),
		"old.example.com":            nodePort("hub", "30443"),
		"--name hub":                 "--name " + kindName("hub"),
		"--name edge-1":              "--name " + kindName("edge-1"),
		"hub-control-plane":          node("hub"),
	}
})

// furnish gives the reader the programs and the files that the manual takes for granted.
func furnish(ctx context.Context) {
	GinkgoHelper()
	for to, from := range map[string]string{"docs/examples": "docs/examples", "charts": "charts", "web": "docs/examples/web"} {
		Expect(os.CopyFS(filepath.Join(workDir, to), os.DirFS(filepath.Join(root, from)))).To(Succeed())
	}
	helm, err := checkout.Tool(ctx, "helm")
	Expect(err).NotTo(HaveOccurred())
	Expect(os.Mkdir(filepath.Join(workDir, "bin"), 0o700)).To(Succeed())
	for name, program := range map[string]string{
		"pennant": filepath.Join(root, "bin", "pennant"), "pennant-demo": filepath.Join(root, "bin", "pennant-demo"),
		"helm": helm, "docker": cluster.Engine(), "kind": "kind", "kubectl": "kubectl", "ssh-keyscan": "ssh-keyscan", "openssl": "openssl",
	} {
		path, err := exec.LookPath(program)
		Expect(err).NotTo(HaveOccurred(), "this suite needs %s, so install it", name)
		Expect(os.Symlink(path, filepath.Join(workDir, "bin", name))).To(Succeed())
	}
	run(ctx, `go build -C "$CHECKOUT" -o "$PWD/bin/" filippo.io/age/cmd/age-keygen`)
}

// writeKubeconfig gives the reader every context that the manual names, and one for each group that it speaks to.
func writeKubeconfig() {
	GinkgoHelper()
	config := clientcmdapi.NewConfig()
	for name, contexts := range map[string][]string{
		"hub": {"hub", "kind-hub", "old-hub"}, "edge-1": {"edge-1", "kind-edge-1"},
		"edge-2": {"edge-2"}, "spare": {"spare", "shop-7", "new-hub"},
	} {
		own, err := clientcmd.LoadFromFile(clusters[name].Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		config.Clusters[name], config.AuthInfos[name] = own.Clusters[own.CurrentContext], own.AuthInfos[own.CurrentContext]
		for _, alias := range contexts {
			config.Contexts[alias] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
		}
	}
	for _, group := range []string{"oncall", "pos-developers"} {
		member := config.AuthInfos["hub"].DeepCopy()
		member.Impersonate, member.ImpersonateGroups = "reader", []string{group}
		config.AuthInfos[group], config.Contexts[group] = member, &clientcmdapi.Context{Cluster: "hub", AuthInfo: group}
	}
	config.CurrentContext = "hub"
	Expect(clientcmd.WriteToFile(*config, filepath.Join(workDir, "kubeconfig"))).To(Succeed())
}

func nodePort(name, port string) string { return net.JoinHostPort(clusters[name].IP, port) }

func node(name string) string { return clusters[name].Node() }

func kindName(name string) string { return strings.TrimSuffix(node(name), "-control-plane") }

// cut drops all that a cluster sends to the hub's, and returns the way to undo that.
func cut(ctx context.Context, name string) (heal func()) {
	GinkgoHelper()
	rules := "table ip cut { chain out { type filter hook postrouting priority 0; ip daddr " + clusters["hub"].IP + " drop; }; }"
	Expect(clusters[name].OnNode(ctx, "nft", rules)).To(Succeed())
	return func() { Expect(clusters[name].OnNode(ctx, "nft", "delete table ip cut")).To(Succeed()) }
}

// wipeSpare leaves nothing of Pennant on the spare cluster.
func wipeSpare(ctx context.Context, program string) {
	GinkgoHelper()
	uninstall := map[string]string{
		"hub": "pennant uninstall hub --context spare --yes", "agent": "pennant uninstall agent --cluster-context spare --yes",
	}
	run(ctx, uninstall[program], "kubectl --context spare delete namespace pennant-system",
		"kubectl --context spare get crds -o name | grep pennant.dev | xargs kubectl --context spare delete")
}
