//go:build kind

package kind

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/creack/pty"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"golang.org/x/term"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/user"
)

var _ = Describe("Someone on call, with no credentials for a cluster,", Ordered, ContinueOnFailure, func() {
	const site, patience = "edge-1", time.Minute
	var (
		alice, lead user.Person
		request     *fleetv1.AccessRequest
	)
	inPod := func(ctx context.Context, request *fleetv1.AccessRequest, script string) *exec.Cmd {
		return alice.Command(ctx, "exec", request.Name, "--", "sh", "-c", script)
	}
	start := func(cmd *exec.Cmd) *gexec.Session {
		GinkgoHelper()
		session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		return session
	}
	// occupy opens a session that would never end by itself.
	occupy := func(ctx context.Context, request *fleetv1.AccessRequest) *gexec.Session {
		GinkgoHelper()
		session := start(inPod(ctx, request, "echo in $LOG_LEVEL; sleep 600"))
		Eventually(session, patience).Should(gbytes.Say("in"))
		return session
	}

	BeforeAll(func(ctx context.Context) {
		f.Run(ctx, "apply", "web", "--chart", webChart, "--selector", "region=eu", "--wait")
		DeferCleanup(func(ctx context.Context) {
			f.Remove(ctx, "web")
			Eventually(ctx, pods).WithArguments(site, "web").Should(BeEmpty(), "another spec counts the pods of this namespace")
		})
		f.Run(ctx, "apply", "-f", filepath.Join(webChart, "..", "access.yaml"))
		DeferCleanup(f.RemoveAccess)
		alice, lead = f.NewPerson(ctx, "alice", "oncall",
			"pennant-access-requester"), f.NewPerson(ctx, "lead", "leads", "pennant-access-approver")
		request = alice.Ask(ctx, "web-shell", site)
	})

	It("gets a shell that follows their terminal, and leaves it as it was", func(ctx context.Context) {
		keyboard, tty, err := pty.Open()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(keyboard.Close)
		DeferCleanup(tty.Close)
		Expect(pty.Setsize(keyboard, &pty.Winsize{Rows: 24, Cols: 100})).To(Succeed())
		cooked, err := term.GetState(int(tty.Fd()))
		Expect(err).NotTo(HaveOccurred())

		cmd := alice.Command(ctx, "exec", request.Name, "--", "sh")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
		Expect(cmd.Start()).To(Succeed())
		screen := gbytes.NewBuffer()
		go func() { _, _ = io.Copy(io.MultiWriter(screen, GinkgoWriter), keyboard) }()
		press := func(keys string) *gbytes.Buffer {
			_, _ = keyboard.WriteString(keys) // what does not arrive does not show
			return screen
		}

		Eventually(screen, patience).Should(gbytes.Say(`\$ `))
		Eventually(press("hostname\r"), patience).Should(gbytes.Say(request.Status.Pod))
		Eventually(press, patience).WithArguments("stty size\r").Should(gbytes.Say("24 100"))
		Expect(pty.Setsize(keyboard, &pty.Winsize{Rows: 50, Cols: 132})).To(Succeed())
		Eventually(press, patience).WithArguments("stty size\r").Should(gbytes.Say("50 132"))

		By("interrupting a program in the pod, and not the session")
		Eventually(press("sh -c 'echo $((6*7)); exec sleep 600'\r"), patience).Should(gbytes.Say("42"))
		Eventually(press("\x03"), patience).Should(gbytes.Say(`\$ `))
		Eventually(press("echo status $?\r"), patience).Should(gbytes.Say("status 130"))

		press("exit 3\r")
		Expect(cmd.Wait()).To(MatchError("exit status 3"))
		Expect(term.GetState(int(tty.Fd()))).To(Equal(cooked))
	})

	It("gets a command's input in, and its output, errors and exit code out", func(ctx context.Context) {
		cmd := inPod(ctx, request, "tr a-z A-Z; echo oops >&2; exit 42")
		cmd.Stdin = strings.NewReader("shout")
		session := start(cmd).Wait(patience)
		Expect(session).To(gexec.Exit(42))
		Expect(string(session.Out.Contents())).To(Equal("SHOUT"))
		Expect(string(session.Err.Contents())).To(Equal("oops\n"))

		Expect(alice.Pennant(ctx, "exec", request.Name, "-c", "other", "--", "true")).Error().
			To(MatchError(ContainSubstring("name one of: web")))
		Expect(alice.Pennant(ctx, "exec", request.Name, "--", "nonesuch")).Error().To(MatchError(ContainSubstring("not found")))
	})

	It("pipes out 50 MB whole, though the reader stalls near the end, and the cluster stays connected", func(ctx context.Context) {
		const size = 50_000_000
		cmd, reported, received := inPod(ctx, request,
			fmt.Sprintf("cd /dev/shm; head -c %d /dev/urandom >f; sha256sum f >&2; cat f", size)), gbytes.NewBuffer(), sha256.New()
		output, pipe, err := os.Pipe()
		Expect(err).NotTo(HaveOccurred())
		defer output.Close()
		cmd.Stdout, cmd.Stderr = pipe, reported
		started := time.Now()
		Expect(cmd.Start()).To(Succeed())
		Expect(pipe.Close()).To(Succeed())

		Expect(io.CopyN(received, output, size-4<<20)).Error().To(Succeed())
		Consistently(ctx, f.ClusterStatus, "6s", "1s").WithArguments(site).
			Should(user.HaveCondition(fleetv1.ConditionConnected, metav1.ConditionTrue))
		Expect(io.Copy(received, output)).To(BeEquivalentTo(4 << 20))
		Expect(cmd.Wait()).To(Succeed())
		Expect(reported).To(gbytes.Say("%x", received.Sum(nil)))

		status, err := f.ClusterStatus(ctx, site)
		Expect(err).NotTo(HaveOccurred())
		Expect(meta.FindStatusCondition(status.Conditions, fleetv1.ConditionConnected).LastTransitionTime.Time).
			To(BeTemporally("<", started))
	})

	It("follows the log, and cannot read it with a kubeconfig", func(ctx context.Context) {
		Expect(inPod(ctx, request, "echo earlier >/proc/1/fd/1").Run()).To(Succeed())
		logs := start(alice.Command(ctx, "logs", request.Name, "--follow"))
		Eventually(logs, patience).Should(gbytes.Say("earlier\n"))
		Expect(inPod(ctx, request, "echo later >/proc/1/fd/1").Run()).To(Succeed())
		Eventually(logs, patience).Should(gbytes.Say("later\n"))
		Eventually(logs.Interrupt(), patience).Should(gexec.Exit(130))

		direct := rest.CopyConfig(f.Cluster(site).Config)
		direct.Impersonate.UserName = "alice"
		read := kubernetes.NewForConfigOrDie(direct).CoreV1().Pods("web").GetLogs(request.Status.Pod, &corev1.PodLogOptions{})
		Expect(read.Do(ctx).Error()).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
	})

	It("acts in the cluster under their own name, with the Role's rights and none of the agent's", func(ctx context.Context) {
		unbound := alice.Ask(ctx, "web-shell", site)
		Expect(f.Cluster(site).Delete(ctx, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: "web", Name: "pennant-access-" + string(unbound.UID)},
		})).To(Succeed())
		Eventually(func() error {
			_, err := alice.Pennant(ctx, "exec", unbound.Name, "--", "true")
			return err
		}, patience).Should(MatchError(ContainSubstring(`User "pennant:%s:alice" cannot`, unbound.UID)))
	})

	It("is thrown out on revocation, and every command stays on record", func(ctx context.Context) {
		session := occupy(ctx, request)
		Expect(lead.Pennant(ctx, "access", "revoke", request.Name)).Error().To(Succeed())
		Eventually(session, "5s", "50ms").Should(gexec.Exit(1))
		Expect(string(session.Err.Contents())).To(MatchRegexp("[Rr]evoked by lead"))

		record := f.AwaitAccess(ctx, request, fleetv1.AccessRevoked).Status
		Expect(f.Given(ctx, request)).To(BeEmpty())
		Expect(record.Commands).To(ContainElements(
			And(HaveField("Exec", ConsistOf("sh")), HaveField("Terminal", true)),
			HaveField("Exec", ContainElement(ContainSubstring("exit 42"))),
			And(HaveField("Exec", BeEmpty()), HaveField("Container", "web"))))
	})

	It("gets an approved clone, and loses it and the session at expiry", func(ctx context.Context) {
		clone := alice.Ask(ctx, "web-clone", site, "--duration", "20s", "--wait=false")
		Expect(lead.Pennant(ctx, "access", "approve", clone.Name)).Error().To(Succeed())
		clone = f.AwaitAccess(ctx, clone, fleetv1.AccessActive)
		session := occupy(ctx, clone)
		Expect(session).To(gbytes.Say("debug"))
		Expect(f.Given(ctx, clone)).To(ConsistOf("Role", "RoleBinding", "Pod"))

		Eventually(session, patience, "50ms").Should(gexec.Exit(1))
		Eventually(ctx, f.Given, patience, "50ms").WithArguments(clone).Should(BeEmpty())
		Expect(time.Now()).To(BeTemporally("~", clone.Status.ExpiresAt.Add(2*time.Second), 3*time.Second))
		Expect(session.Err).To(gbytes.Say("expired"))
	})
})
