package state_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/hub/internal/state"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("A report that amends another", func() {
	var fleet *state.Store
	// send reports some Apps at one revision, and says whether the hub asks for a whole report.
	send := func(ctx context.Context, digest, amends string, revision int64, apps ...string) bool {
		GinkgoHelper()
		report := messaging.Report{Amends: amends}
		for _, name := range apps {
			report.Installations = append(report.Installations, messaging.InstallationReport{
				App: agentv1.AppReference{Namespace: "default", Name: name}, Stamp: agentv1.Stamp{Revision: revision},
			})
		}
		advice, err := fleet.Report(ctx, edge, digest, report)
		Expect(err).NotTo(HaveOccurred())
		return advice.Report
	}
	held := func(ctx context.Context) map[string]int64 {
		revisions := map[string]int64{}
		view, _ := fleet.ViewCluster(ctx, edge)
		for _, entry := range view.Apps {
			revisions[entry.Name] = entry.Revision
		}
		return revisions
	}

	BeforeEach(func(ctx context.Context) {
		fleet = newFixture(ctx).Store
		Expect(send(ctx, "first", "", 1, "a", "b")).To(BeFalse())
	})

	It("changes what it lists, and leaves the rest", func(ctx context.Context) {
		Expect(send(ctx, "second", "first", 2, "b", "c")).To(BeFalse())
		Expect(held(ctx)).To(Equal(map[string]int64{"a": 1, "b": 2, "c": 2}))
	})

	It("is ignored if the hub does not hold that other, and a whole one is asked for", func(ctx context.Context) {
		Expect(send(ctx, "third", "lost", 2, "b")).To(BeTrue())
		Expect(held(ctx)).To(Equal(map[string]int64{"a": 1, "b": 1}))
		Expect(fleet.Desired(ctx, edge, messaging.DesiredRequest{Reported: "third"})).Error().
			To(HaveField("Code", messaging.CodeReportFirst))
	})

	It("cannot add up to more Apps than a whole one may list", func(ctx context.Context) {
		for i, last := 0, "first"; i < 4*messaging.MaxApps; i++ {
			if name := fmt.Sprint("app-", i); !send(ctx, name, last, 1, name) {
				last = name
			}
		}
		Expect(held(ctx)).To(HaveLen(2 * messaging.MaxApps))
	})
})
