package server_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/types"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
	msgexec "pennant.dev/pennant/messaging/exec"
)

var _ = Describe("Access", Ordered, ContinueOnFailure, func() {
	const site = "visited"
	var (
		edge       *agent
		access     *fakeAccess
		alice, bob person
	)

	// template applies one for group oncall on the site. Its fields replace those that it would have.
	template := func(name, fields string) *fleetv1.AccessTemplate {
		GinkgoHelper()
		stored := &fleetv1.AccessTemplate{ObjectMeta: appNamed(name).ObjectMeta, Spec: fleetv1.AccessTemplateSpec{
			Clusters: fleetv1.ClusterSelector{MatchLabels: map[string]string{"site": site}}, AllowedGroups: []string{"oncall"},
			Target: agentv1.AccessTarget{Kind: "Deployment", Namespace: "web", Name: "web"},
		}}
		Expect(json.Unmarshal([]byte("{"+fields+"}"), &stored.Spec)).To(Succeed())
		Expect(api.Client.Create(ctx, stored)).To(Succeed())
		DeferCleanup(func() { Expect(client.IgnoreNotFound(api.Client.Delete(ctx, stored))).To(Succeed()) })
		return stored
	}
	beReadyAs := func(status metav1.ConditionStatus, reason, message string) types.GomegaMatcher {
		return HaveField("Status.Conditions",
			ConsistOf(And(HaveField("Status", status), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))))
	}
	// shell opens a session that lasts, and returns how it ends.
	shell := func(p person, request *fleetv1.AccessRequest) <-chan error {
		GinkgoHelper()
		keys, typist := io.Pipe()
		DeferCleanup(typist.Close)
		screen, ended := gbytes.NewBuffer(), make(chan error, 1)
		go func() {
			_, err := p.exec(request, keys, screen, "cat")
			ended <- err
		}()
		go func() { _, _ = typist.Write([]byte("hello")) }()
		Eventually(screen).Should(gbytes.Say("hello"))
		return ended
	}

	BeforeAll(func() {
		// The agent's clock is an hour slow throughout.
		edge, access = joinWithAccess(site, -time.Hour)
		alice, bob = as("alice", "oncall"), as("bob", "oncall", "leads")
		template("shell", "")
		installAccessPolicy()
	})

	It("reports the skew of an agent's clock, and holds it connected", func() {
		Eventually(current(clusterNamed(site))).
			Should(And(beReady(), HaveField("Status.ClockSkew", HaveValue(HaveField("Duration", -time.Hour)))))
	})

	It("lasts the default, or what is asked for up to the maximum, under a spec that cannot change", func() {
		lasts := func(d time.Duration) types.GomegaMatcher {
			return HaveField("Status.ExpiresAt.Time", BeTemporally("~", time.Now().Add(d), time.Minute))
		}
		Expect(active(alice.ask("shell", site))).To(lasts(time.Hour))
		Expect(active(alice.ask("shell", site, "30m"))).To(lasts(30 * time.Minute))
		long := active(alice.ask("shell", site, "100h"))
		Expect(long).To(lasts(24 * time.Hour))

		long.Spec.Cluster = "another"
		Expect(api.Client.Update(ctx, long)).To(MatchError(ContainSubstring("a request cannot be changed")))
	})

	DescribeTable("is not Ready, and grants nothing, under a template with", func(name, fields, reason, message string) {
		Eventually(current(template(name, fields))).Should(beReadyAs("False", reason, message))
		Eventually(current(alice.ask(name, site))).
			Should(And(standAt(fleetv1.AccessDenied, reason), HaveField("Status.ExpiresAt", BeNil())))
	},
		Entry("a missing target", "missing", `"target": {"name": "absent"}`,
			agentv1.ReasonTargetNotFound, "no Deployment web/absent on "+site),
		Entry("a default over its maximum", "long", `"defaultDuration": "2h", "maxDuration": "1h"`,
			fleetv1.ReasonInvalidSpec, "spec.defaultDuration is 2h"),
		Entry("no time at all", "zero", `"maxDuration": "0s"`, fleetv1.ReasonInvalidSpec, "spec.maxDuration is 0s"),
		Entry("no groups", "nobody", `"allowedGroups": []`, fleetv1.ReasonInvalidSpec, "spec.allowedGroups is empty"),
		Entry("a malformed group", "spaced", `"allowedGroups": ["oncall", " ops"]`, fleetv1.ReasonInvalidSpec, "spec.allowedGroups[1]"),
		Entry("a namespace that is not honoured", "team/stray", "", fleetv1.ReasonNotGranted, "namespace team"),
	)

	It("is denied outside the groups, the selected clusters and the templates there are", func() {
		Eventually(current(as("carol", "sales").ask("shell", site))).Should(standAt(fleetv1.AccessDenied, fleetv1.ReasonNotAllowed))
		Eventually(current(alice.ask("nonesuch", site))).Should(standAt(fleetv1.AccessDenied, fleetv1.ReasonTemplateNotFound))
		template("elsewhere", `"clusters": {"matchLabels": {"site": "elsewhere"}}`)
		Eventually(current(alice.ask("elsewhere", site))).Should(standAt(fleetv1.AccessDenied, fleetv1.ReasonClusterNotSelected))
	})

	It("cannot be asked for in another's name or groups, or by a system user", func() {
		carol, robot := as("carol", "sales"), as("system:serviceaccount:default:robot", "oncall")
		Expect(carol.Create(ctx, alice.draft("shell", site))).To(MatchError(ContainSubstring("spec.requester must be your own name")))
		Expect(carol.Create(ctx, person{name: "carol", groups: []string{"oncall"}}.draft("shell", site))).
			To(MatchError(ContainSubstring("spec.groups")))
		Expect(robot.Create(ctx, robot.draft("shell", site))).To(MatchError(ContainSubstring("access is for people")))
	})

	It("waits for a second person where the template says so", func() {
		template("guarded", `"requireApproval": true`)
		approved := bob.draft("guarded", site)
		approved.Annotations = map[string]string{fleetv1.AnnotationApprovedBy: "alice"}
		Expect(bob.Create(ctx, approved)).To(MatchError(ContainSubstring("an approval must be in your own name")))

		request := bob.ask("guarded", site)
		Eventually(current(request)).
			Should(And(standAt(fleetv1.AccessPending, fleetv1.ReasonAwaitingApproval), HaveField("Status.ExpiresAt", BeNil())))
		Expect(bob.annotate(request, fleetv1.AnnotationApprovedBy, "bob")).To(MatchError(ContainSubstring("nobody may approve their own")))
		Expect(alice.annotate(request, fleetv1.AnnotationApprovedBy, "alice")).To(MatchError(ContainSubstring(`the RBAC verb "approve"`)))

		Expect(as("dana", "leads").annotate(request, fleetv1.AnnotationApprovedBy, "dana")).To(Succeed())
		active(request)
		Expect(bob.annotate(request, fleetv1.AnnotationApprovedBy, "")).To(MatchError(ContainSubstring("cannot be changed")))
	})

	It("keeps its record from a requester, and another's request from their revocation", func() {
		request := active(alice.ask("shell", site))
		for _, change := range []string{
			`{"finalizers": null}`, `{"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "1"}]}`,
		} {
			Expect(alice.Patch(ctx, request.DeepCopy(), client.RawPatch(k8stypes.MergePatchType, []byte(`{"metadata": `+change+`}`)))).
				To(MatchError(ContainSubstring("takes the right to delete it")))
		}
		Expect(as("carol").annotate(request, fleetv1.AnnotationRevokedBy, "carol")).
			To(MatchError(ContainSubstring(`the RBAC verb "revoke"`)))
	})

	It("carries a large stream whole, past a reader that stalls, and starves no heartbeat", func() {
		request := alice.obtain("shell", site)
		before, err := current(clusterNamed(site))()
		Expect(err).NotTo(HaveOccurred())
		sent, received := sha256.New(), sha256.New()
		output, pipe := io.Pipe()
		go func() {
			_, err := alice.exec(request, io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), 20<<20), sent), pipe, "cat")
			pipe.CloseWithError(err)
		}()
		Expect(io.CopyN(received, output, 1<<20)).Error().To(Succeed())
		Consistently(current(before), options.Heartbeat).Should(HaveField("ResourceVersion", before.ResourceVersion))
		Expect(io.Copy(received, output)).To(BeEquivalentTo(19 << 20))
		Expect(received.Sum(nil)).To(Equal(sent.Sum(nil)))
	})

	It("admits a key to its own request's sessions, and to no other subject", func() {
		own, other := alice.obtain("shell", site), bob.obtain("shell", site)
		Expect(alice.exec(other, nil, io.Discard, "exit", "0")).Error().To(MatchError(msgexec.ErrUnauthorized))

		refusals := make(chan error, 1)
		onRefusal := nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })
		// The broker may hang up before the client has read why.
		Expect(alice.connect(own, site)).Error().To(Or(MatchError(nats.ErrAuthorization), MatchError(nats.ErrTLS)))
		conn, err := alice.connect(own, messaging.ExecUser(own.UID), onRefusal)
		Expect(err).NotTo(HaveOccurred())
		defer conn.Close()

		visit := func(cluster string, request *fleetv1.AccessRequest, way string) string {
			return fmt.Sprintf("pennant.v1.cluster.%s.visit.%s.x.%s", cluster, request.UID, way)
		}
		root := "pennant.v1.cluster." + site
		for _, subject := range []string{visit(site, other, "up"), visit("another", own,
			"up"), visit(site, own, "down"), root + ".access", root + ".inbox.nudge"} {
			Expect(conn.Publish(subject, nil)).To(Succeed())
			Eventually(refusals).Should(Receive(MatchError(ContainSubstring("Permissions Violation for Publish to %q", subject))))
		}
		for _, subject := range []string{visit(site, other, "down"), visit(site, own, "up"), root + ".inbox.>", ">"} {
			Expect(conn.SubscribeSync(subject)).Error().To(Succeed())
			Eventually(refusals).Should(Receive(MatchError(ContainSubstring("Permissions Violation for Subscription to %q", subject))))
		}
	})

	It("closes a session at expiry by the hub's clock, and keeps every command on record", func() {
		request := alice.obtain("shell", site, "8s")
		ended := shell(alice, request)
		commands := [][]string{{"cat"}}
		for code := range 2 * messaging.CommandsPerReport {
			commands = append(commands, []string{"exit", strconv.Itoa(code)})
			Expect(alice.exec(request, nil, io.Discard, commands[code+1]...)).To(Equal(code))
		}
		Expect(alice.exec(request, nil, io.Discard, strings.Repeat("x", 5000))).Error().
			To(MatchError(ContainSubstring("the record holds")))

		Eventually(ended).Should(Receive(MatchError(msgexec.ErrConnectionClosed)))
		Expect(time.Now()).To(BeTemporally("~", request.Status.ExpiresAt.Add(2*time.Second), 3*time.Second))
		Eventually(func() error { _, err := alice.exec(request, nil, io.Discard, "exit", "0"); return err }).
			Should(MatchError(msgexec.ErrUnauthorized))

		Eventually(current(request)).
			Should(And(standAt(fleetv1.AccessExpired, agentv1.ReasonAccessExpired), HaveField("Finalizers", BeEmpty()),
				HaveField("Status",
					And(HaveField("Pod", "web-0"), HaveField("StartedAt", Not(BeNil())), HaveField("EndedAt", Not(BeNil()))))))
		request, _ = current(request)()
		Expect(request.Status.Commands).To(HaveLen(len(commands)))
		for i, command := range request.Status.Commands {
			Expect(command.Exec).To(Equal(commands[i]))
		}
		Eventually(access.ordered).ShouldNot(ContainElement(HaveField("Request", request.UID)))
	})

	DescribeTable("ends, with its session,", func(name, reason string, end func(*fleetv1.AccessTemplate, *fleetv1.AccessRequest)) {
		under := template(name, "")
		request := alice.obtain(name, site)
		ended := shell(alice, request)
		end(under, request)
		Eventually(ended).Should(Receive(MatchError(msgexec.ErrConnectionClosed)))
		if reason == "" {
			gone(request)
		} else {
			Eventually(current(request)).Should(And(standAt(fleetv1.AccessRevoked, reason), HaveField("Status.EndedAt", Not(BeNil()))))
		}
	},
		Entry("when it is revoked", "revoked", agentv1.ReasonAccessRevoked,
			func(_ *fleetv1.AccessTemplate, request *fleetv1.AccessRequest) {
				Expect(bob.annotate(request, fleetv1.AnnotationRevokedBy, "bob")).To(Succeed())
			}),
		Entry("when the request is deleted", "deleted", "",
			func(_ *fleetv1.AccessTemplate, request *fleetv1.AccessRequest) { remove(request) }),
		Entry("when the template is deleted", "orphaned", fleetv1.ReasonTemplateNotFound,
			func(under *fleetv1.AccessTemplate, _ *fleetv1.AccessRequest) { remove(under) }),
		Entry("when the template drops the group", "narrowed", fleetv1.ReasonNotAllowed,
			func(under *fleetv1.AccessTemplate, _ *fleetv1.AccessRequest) {
				patch(under, `{"spec": {"allowedGroups": ["leads"]}}`)
			}),
	)

	It("shows a revocation as pending until the cluster confirms it", func() {
		request := alice.obtain("shell", site)
		edge.cut()
		remove(request)
		Eventually(current(request)).Should(standAt(fleetv1.AccessRevoking, fleetv1.ReasonRevocationPending))
		Expect(alice.exec(request, nil, io.Discard, "exit", "0")).Error().To(MatchError(msgexec.ErrUnauthorized))
		edge.heal()
		gone(request)
	})

	It("outlasts a restart of the hub, which rewrites nothing", func() {
		request := active(alice.ask("shell", site))
		under := &fleetv1.AccessTemplate{ObjectMeta: appNamed("shell").ObjectMeta}
		Eventually(current(under)).
			Should(And(beReadyAs("True", fleetv1.ReasonReady, ""), HaveField("Status.Summary.Ready", BeEquivalentTo(1))))
		under, _ = current(under)()
		stopHub()
		startHub()

		active(alice.ask("shell", site))
		Expect(current(request)()).To(HaveField("ResourceVersion", request.ResourceVersion))
		Expect(current(under)()).To(HaveField("ResourceVersion", under.ResourceVersion))
		var echo bytes.Buffer
		Expect(alice.exec(request, strings.NewReader("still here"), &echo, "cat")).To(BeZero())
		Expect(echo.String()).To(Equal("still here"))
	})

	It("is given to nobody while the policy is not enforced, nor afterwards for a request made meanwhile", func() {
		template("vetted", `"requireApproval": true`)
		waiting := alice.ask("vetted", site)
		Eventually(current(waiting)).Should(standAt(fleetv1.AccessPending, fleetv1.ReasonAwaitingApproval))

		binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "pennant-hub-access"}}
		patch(binding, `{"spec": {"validationActions": ["Audit"]}}`)
		forged := alice.draft("shell", site)
		Eventually(func() error { return as("mallory").Create(ctx, forged) }).Should(Succeed())
		Eventually(current(forged)).Should(standAt(fleetv1.AccessDenied, fleetv1.ReasonPolicyMissing))

		remove(binding)
		Eventually(current(alice.ask("shell", site))).Should(standAt(fleetv1.AccessDenied, fleetv1.ReasonPolicyMissing))

		By("making a request that the hub sees only once the policy is back")
		stopHub()
		unseen := alice.ask("shell", site)
		installAccessPolicy()
		startHub()
		Eventually(current(unseen)).Should(And(standAt(fleetv1.AccessDenied, fleetv1.ReasonPolicyMissing),
			beReadyAs("False", fleetv1.ReasonPolicyMissing, "made before")))

		// The hub may have looked at this one again during the gap, or only since.
		Expect(bob.annotate(waiting, fleetv1.AnnotationApprovedBy, "bob")).To(Succeed())
		Eventually(current(waiting)).Should(standAt(fleetv1.AccessDenied, fleetv1.ReasonPolicyMissing))
	})
})
