package process_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/e2e/process"
)

func TestProcess(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Process")
}

var _ = Describe("The usage of a program", func() {
	It("includes a child's memory while the child runs, and its CPU time for good", func() {
		const size, busy = 8 << 20, 300 * time.Millisecond
		dir := GinkgoT().TempDir()
		stop := filepath.Join(dir, "stop")
		// The subshell holds a large variable, and spins until the file appears or its parent has gone.
		program := &process.Daemon{Path: "sh", Log: filepath.Join(dir, "log"), Args: []string{"-c", `
			(held=$(head -c 8388608 /dev/zero | tr '\0' x); while [ ! -e "$0" ] && kill -0 $$; do :; done)
			exec sleep 600`, stop}}
		Expect(program.Start()).To(Succeed())
		DeferCleanup(program.Kill)

		Eventually(program.Usage).Should(And(
			HaveField("Children", 1), HaveField("CPU", BeNumerically(">", busy)),
			HaveField("Resident", BeNumerically(">", size)), HaveField("Anonymous", BeNumerically(">", size))))
		Expect(os.WriteFile(stop, nil, 0o600)).To(Succeed())
		Eventually(program.Usage).Should(And(
			HaveField("Children", 0), HaveField("Resident", BeNumerically("<", size)), HaveField("CPU", BeNumerically(">", busy))))
	})
})
