package sourcetest

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// Git is a repository that the git program keeps and serves over HTTPS.
type Git struct {
	*Server
	// Address is what an App names, and Folder is the work tree.
	Address, Folder string
}

// NewGit starts an empty repository whose default branch is trunk.
func NewGit() *Git {
	ginkgo.GinkgoHelper()
	g := &Git{Folder: ginkgo.GinkgoT().TempDir()}
	g.Run("init", "--initial-branch=trunk")
	routes := http.NewServeMux()
	routes.HandleFunc("GET /team/apps.git/info/refs", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "001e# service=git-upload-pack\n0000")
		g.UploadPack(r.Body, w, "--stateless-rpc", "--advertise-refs")
	})
	routes.HandleFunc("POST /team/apps.git/git-upload-pack", func(w http.ResponseWriter, r *http.Request) {
		g.UploadPack(r.Body, w, "--stateless-rpc")
	})
	g.Server = Serve(routes, true)
	g.Address = g.URL + "/team/apps.git"
	return g
}

// Commit adds files to the current branch, and returns the commit.
func (g *Git) Commit(files Files) string {
	ginkgo.GinkgoHelper()
	files.writeTo(g.Folder)
	g.Run("add", "--all")
	g.Run("commit", "--message=Change")
	return g.Run("rev-parse", "HEAD")
}

// Run runs git in the work tree, and returns what it printed.
func (g *Git) Run(args ...string) string {
	ginkgo.GinkgoHelper()
	output, err := g.command(args...).CombinedOutput()
	gomega.Expect(err).NotTo(gomega.HaveOccurred(), "git %v: %s", args, output)
	return strings.TrimSpace(string(output))
}

// UploadPack serves one conversation. What goes wrong in it is for the client to report.
func (g *Git) UploadPack(input io.Reader, output io.Writer, flags ...string) {
	command := g.command(append(append([]string{"upload-pack"}, flags...), ".")...)
	command.Stdin, command.Stdout, command.Stderr = input, output, ginkgo.GinkgoWriter
	_ = command.Run()
}

func (g *Git) command(args ...string) *exec.Cmd {
	command := exec.Command("git",
		append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"}, args...)...)
	command.Dir = g.Folder
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	return command
}
