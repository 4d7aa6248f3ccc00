package server_test

import (
	"fmt"
	"maps"
	"sync"

	"github.com/nats-io/nkeys"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
)

// enrolAs waits out a hub that is still starting.
func enrolAs(token messaging.Token, key nkeys.KeyPair, uid types.UID, name string) (enrolment messaging.Enrolment, err error) {
	Eventually(func() messaging.Code {
		enrolment, err = msgclient.Enrol(ctx, token, key, uid, name)
		return messaging.CodeOf(err)
	}).ShouldNot(Equal(messaging.CodeUnavailable))
	return enrolment, err
}

// idle returns an agent that has a key, and is not running.
func idle(name string, token messaging.Token, key nkeys.KeyPair) *agent {
	a := &agent{name: name, token: token, key: key, held: map[agentv1.AppReference]messaging.Assignment{}, cut: func() {}}
	a.session = msgclient.NewSession(token.Endpoint, msgclient.Identity{Cluster: name, Key: key}, a)
	DeferCleanup(func() { a.cut() })
	return a
}

func publicOf(key nkeys.KeyPair) string {
	public, err := key.PublicKey()
	Expect(err).NotTo(HaveOccurred())
	return public
}

func recordOf(token messaging.Token) *fleetv1.JoinToken {
	return &fleetv1.JoinToken{ObjectMeta: metav1.ObjectMeta{Name: token.ID}}
}

var _ = Describe("A shared token", func() {
	It("lets in no more than its uses, however many race for them", func() {
		token := newToken(fleetv1.JoinTokenSpec{MaxUses: 3, Labels: map[string]string{"race": "won"}})
		codes := make([]messaging.Code, 8)
		var racing sync.WaitGroup
		for i := range codes {
			racing.Go(func() {
				defer GinkgoRecover()
				name := fmt.Sprint("racer-", i)
				_, err := enrolAs(token, newKey(), types.UID(name), name)
				codes[i] = messaging.CodeOf(err)
			})
		}
		racing.Wait()

		const used = messaging.CodeTokenUsed
		Expect(codes).To(ConsistOf([]messaging.Code{"", "", "", used, used, used, used, used}))
		Eventually(current(recordOf(token))).Should(HaveField("Status", And(HaveField("Uses", int32(3)), HaveField("Unfinished", BeEmpty()),
			HaveField("Conditions", ConsistOf(HaveField("Reason", fleetv1.ReasonUsed))))))
	})

	It("counts a cluster once, also if the hub died halfway through its enrolment", func() {
		token, key := newToken(fleetv1.JoinTokenSpec{MaxUses: 1, Approval: fleetv1.JoinAutomatic}), newKey()
		patch(recordOf(token), fmt.Sprintf(`{"status": {"uses": 1, "usedBy": ["halfway"], "unfinished": [%q]}}`, publicOf(key)), "status")

		for range 2 {
			Expect(enrolAs(token, key, "halfway", "halfway")).To(Equal(messaging.Enrolment{Cluster: "halfway"}))
		}
		Expect(current(recordOf(token))()).To(HaveField("Status.Uses", int32(1)))
	})

	It("binds a Cluster that was made beforehand, unless that has other labels", func() {
		Expect(api.Client.Create(ctx, object(`{apiVersion: fleet.pennant.dev/v1alpha1, kind: Cluster,
			metadata: {name: planned, labels: {tier: gold}}, spec: {values: {store: 12}}}`))).To(Succeed())

		other := newToken(fleetv1.JoinTokenSpec{MaxUses: 5, Labels: map[string]string{"tier": "tin"}})
		Expect(enrolAs(other, newKey(), "planned", "planned")).Error().To(refusal(messaging.CodeNameTaken, "labelled tier=gold"))
		token := newToken(fleetv1.JoinTokenSpec{MaxUses: 5, Labels: map[string]string{"batch": "1"}})
		Expect(enrolAs(token, newKey(), "planned", "planned")).Error().To(Succeed())
		Expect(current(clusterNamed("planned"))()).To(And(
			HaveField("Labels", map[string]string{"tier": "gold", "batch": "1"}), HaveField("Spec.Values.Raw", MatchJSON(`{"store": 12}`))))
	})

	It("takes over no name, even with the right UID, and relabels none", func() {
		owner, token := join("owned", nil), newToken(fleetv1.JoinTokenSpec{MaxUses: 5, Labels: map[string]string{"tier": "gold"}})

		for _, uid := range []types.UID{"owned", "stranger"} {
			Expect(enrolAs(token, newKey(), uid, "owned")).Error().To(refusal(messaging.CodeNameTaken, "never takes a name over"))
		}
		Expect(enrolAs(token, owner.key, "owned", "owned")).Error().To(Succeed())
		Expect(current(clusterNamed("owned"))()).
			To(And(HaveField("Spec.Identity.Key", publicOf(owner.key)), HaveField("Labels", BeEmpty())))
		Expect(current(recordOf(token))()).To(HaveField("Status.Uses", BeZero()))
	})

	It("refuses a clone under another name, and a name that is missing or malformed", func() {
		original, token := join("original", nil), newToken(fleetv1.JoinTokenSpec{MaxUses: 5})

		Expect(enrolAs(token, newKey(), "original", "copy")).Error().To(refusal(messaging.CodeIdentityConflict, "of Cluster original"))
		Expect(enrolAs(token, original.key, "copy", "copy")).Error().To(refusal(messaging.CodeIdentityConflict, "of Cluster original"))
		Expect(enrolAs(token, newKey(), "copy", "")).Error().To(refusal(messaging.CodeInvalid, "clusterNameFromNode"))
		Expect(enrolAs(token, newKey(), "copy", "Shop.12")).Error().To(refusal(messaging.CodeInvalid, "cannot name a cluster"))
	})

	It("gives a cluster nothing until it is accepted, unless the token says otherwise", func() {
		apply("welcome", settings("{names: [candidate]}", "1"))
		token := newToken(fleetv1.JoinTokenSpec{MaxUses: 5})
		a := idle("candidate", token, newKey())
		Expect(enrolAs(token, a.key, "candidate", "candidate")).To(HaveField("Pending", true))
		Eventually(current(clusterNamed("candidate"))).Should(haveCondition("Ready", "Unknown", fleetv1.ReasonAwaitingAcceptance))
		a.heal()
		Eventually(a.ended).Should(Receive(MatchError(messaging.ErrUnknownKey)))
		Expect(enrolAs(token, newKey(), "rival", "candidate")).Error().To(refusal(messaging.CodeNameTaken, "never takes a name over"))

		patch(clusterNamed("candidate"),
			fmt.Sprintf(`{"spec": {"identity": {"key": %q, "clusterUID": "candidate", "candidate": null}}}`, publicOf(a.key)))
		Eventually(current(clusterNamed("candidate"))).Should(haveCondition("Connected", "False", fleetv1.ReasonNotJoined))
		a.heal()
		Eventually(a.runs("welcome")).ShouldNot(BeEmpty())
	})
})

var _ = Describe("An enrolled name", func() {
	It("passes to new hardware with its labels, which is then given its Apps", func() {
		old := join("refitted", map[string]string{"refit": "yes"})
		apply("fittings", settings(`{matchLabels: {refit: "yes"}}`, "1"))
		Eventually(old.runs("fittings")).ShouldNot(BeEmpty())

		token := newToken(fleetv1.JoinTokenSpec{ClusterName: "refitted", Replace: true})
		fresh := idle("refitted", token, newKey())
		Expect(enrol(token, fresh.key, "new hardware")).To(Equal("refitted"))
		Eventually(old.ended).Should(Receive(MatchError(messaging.ErrUnknownKey)))
		fresh.heal()
		Eventually(fresh.runs("fittings")).Should(Equal(old.runs("fittings")()))
		Expect(enrol(old.token, old.key, "refitted")).Error().To(refusal(messaging.CodeTokenUsed, "already been used"))
	})

	It("that is revoked comes back only with a token of its own and another key", func() {
		a := join("stolen", nil)
		patch(clusterNamed("stolen"), fmt.Sprintf(`{"spec": {"identity": {"key": null, "revokedKey": %q}}}`, publicOf(a.key)))
		Eventually(a.ended).Should(Receive(MatchError(messaging.ErrUnknownKey)))
		Eventually(current(clusterNamed("stolen"))).
			Should(And(haveCondition("Connected", "False", fleetv1.ReasonRevoked), HaveField("Status.LastSeen", Not(BeNil()))))

		Expect(enrol(a.token, a.key, "stolen")).Error().To(refusal(messaging.CodeTokenUsed, "was revoked"))
		shared, own := newToken(fleetv1.JoinTokenSpec{MaxUses: 5}), newToken(fleetv1.JoinTokenSpec{ClusterName: "stolen"})
		Expect(enrolAs(shared, newKey(), "stolen", "stolen")).Error().To(refusal(messaging.CodeNameTaken, "never takes a name over"))
		Expect(enrol(own, a.key, "stolen")).Error().To(refusal(messaging.CodeKeyRevoked, "revoked"))
		Expect(enrol(own, newKey(), "stolen")).To(Equal("stolen"))
	})

	It("that two clusters use raises IdentityConflict, holds still, and recovers when the copy stops", func() {
		original := join("cloned", nil)
		apply("disputed", settings("{names: [cloned]}", "before"))
		Eventually(current(appNamed("disputed"))).Should(beReady())
		clone := idle("cloned", original.token, original.key)
		original.change(func() { clone.held = maps.Clone(original.held) })
		clone.heal()
		Eventually(current(clusterNamed("cloned"))).Should(haveCondition("Ready", "Unknown", fleetv1.ReasonIdentityConflict))

		apply("disputed", settings("{names: [cloned]}", "after"))
		Eventually(entry("cloned", "disputed")).Should(inState(fleetv1.StatePending))
		held, err := current(clusterNamed("cloned"))()
		Expect(err).NotTo(HaveOccurred())
		Consistently(current(clusterNamed("cloned")), 2*options.Heartbeat).Should(HaveField("ResourceVersion", held.ResourceVersion))
		Expect(original.runs("disputed")() + clone.runs("disputed")()).NotTo(ContainSubstring("after"))

		clone.cut()
		Eventually(original.runs("disputed")).Should(ContainSubstring("after"))
	})
})
