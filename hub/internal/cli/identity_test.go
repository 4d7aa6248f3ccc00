package cli_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

var _ = Describe("A cluster's identity", func() {
	candidate := fleetv1.Candidate{Key: "UNEW", ClusterUID: "new", Token: "shared-1"}
	create := func(ctx context.Context, name string, identity fleetv1.Identity) {
		GinkgoHelper()
		cluster := &fleetv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"site": name}}}
		cluster.Spec.Identity = identity
		Expect(server.Client.Create(ctx, cluster)).To(Succeed())
	}
	stored := func(ctx context.Context, name string) *fleetv1.Cluster {
		GinkgoHelper()
		var cluster fleetv1.Cluster
		Expect(server.Client.Get(ctx, client.ObjectKey{Name: name}, &cluster)).To(Succeed())
		return &cluster
	}
	enrolled := fleetv1.Identity{Key: "UOLD", ClusterUID: "old"}
	BeforeEach(func(ctx context.Context) {
		create(ctx, "fresh", fleetv1.Identity{Candidate: candidate})
		create(ctx, "refit", fleetv1.Identity{Key: "UOLD", ClusterUID: "old", Candidate: candidate})
		create(ctx, "settled", enrolled)
	})

	It("is listed while it waits, and accepted by name or, once confirmed, by label", func(ctx context.Context) {
		Expect(pennant("accept").succeeds()).To(And(
			MatchRegexp(`fresh +shared-1 +UNEW`), MatchRegexp(`refit .*replaces the agent`), Not(ContainSubstring("settled"))))
		Expect(pennant("accept", "-o", "yaml").succeeds()).
			To(MatchRegexp(`(?s)^- cluster: fresh\n.*key: UNEW.*replaces: false.*- cluster: refit\n.*replaces: true`))
		pennant("accept", "--all", "-o", "json").failsWith("-o is for the list")
		pennant("accept", "fresh", "settled").failsWith("no agent waits to be accepted as settled")
		pennant("accept", "--all").failsWith("this would accept fresh, refit; add --yes")
		Expect(stored(ctx, "fresh").Spec.Identity.Key).To(BeEmpty())

		Expect(pennant("accept", "-l", "site=refit", "--yes").succeeds()).To(Equal("cluster/refit accepted\n"))
		Expect(stored(ctx, "refit").Spec.Identity).To(Equal(fleetv1.Identity{Key: "UNEW", ClusterUID: "new"}))
	})

	It("is revoked without losing the name, and a candidate can be turned away alone", func(ctx context.Context) {
		pennant("revoke", "settled").failsWith("add --yes")
		pennant("revoke", "settled", "fresh", "--yes").succeeds()
		pennant("revoke", "refit", "--waiting", "--yes").succeeds()

		Expect(stored(ctx, "settled").Spec.Identity).To(Equal(fleetv1.Identity{ClusterUID: "old", RevokedKey: "UOLD"}))
		Expect(stored(ctx, "fresh").Spec.Identity).To(BeZero())
		Expect(stored(ctx, "refit").Spec.Identity).To(Equal(enrolled))
	})

	It("is asked for a new key, with no wait for a silent cluster", func(ctx context.Context) {
		pennant("rotate-key", "fresh").failsWith("fresh has no key to replace")
		r := pennant("rotate-key", "--all", "--wait")
		r.succeeds()
		Expect(r.log()).To(ContainSubstring("on their return: refit, settled"))
		Expect(stored(ctx, "settled").RotatingKey()).To(BeTrue())
	})

	It("can be given to new hardware by a token", func(ctx context.Context) {
		r := pennant("token", "create", "settled", "--replace", "--manual-approval")
		Expect(completeToken(ctx).Spec).To(And(HaveField("Replace", true), HaveField("Approval", fleetv1.JoinManual)))
		r.succeeds()
	})

	DescribeTable("needs acceptance by default only if its token is shared", func(ctx context.Context, args string, needed bool) {
		r := pennant(strings.Fields("token create " + args)...)
		manual := completeToken(ctx).Spec.Approval == fleetv1.JoinManual
		Expect(manual).To(Equal(needed))
		r.succeeds()
		Expect(strings.Contains(r.log(), "pennant accept")).To(Equal(needed))
	},
		Entry("a shared token", "--max-uses 2", true),
		Entry("a shared token with --auto-accept", "--max-uses 2 --auto-accept", false),
		Entry("a token for one name", "edge-1", false),
	)

	It("has its token given to a script along with the name to delete it by", func(ctx context.Context) {
		r := pennant("token", "create", "later", "-o", "yaml")
		name := completeToken(ctx).Name
		Expect(r.succeeds()).To(HavePrefix("name: " + name + "\ntoken: pennant1."))
	})

	DescribeTable("has no token for", func(args, message string) {
		pennant(append([]string{"token", "create"}, strings.Fields(args)...)...).failsWith(message)
	},
		Entry("nobody", "", "give the name of one cluster"),
		Entry("a name and a count", "edge-1 --max-uses 2", "or else --max-uses"),
		Entry("both kinds of approval", "--max-uses 2 --auto-accept --manual-approval", "do not go together"),
		Entry("too many", "--max-uses 5001", "between 1 and 5000"),
		Entry("replacing whoever asks", "--max-uses 2 --replace", "never takes one over"),
		Entry("replacing a misspelt name", "setled --replace", `there is no Cluster "setled"`),
	)
})
