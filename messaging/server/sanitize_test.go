package server

import (
	"context"
	"strings"
	"testing"
	"unicode"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	"pennant.dev/pennant/messaging/internal/fuzztest"
	"pennant.dev/pennant/messaging/internal/wire"
)

var _ = Describe("A report from an agent", func() {
	digest := blob.Digest(nil)
	var report messaging.Report
	BeforeEach(func() {
		report = messaging.Report{Installations: []messaging.InstallationReport{{
			App: agentv1.AppReference{Namespace: "default", Name: "web"}, Stamp: agentv1.Stamp{Digest: digest, RevisionDigest: digest},
		}}}
	})

	It("is trimmed to what a status may hold", func() {
		report.Installations[0].Healthy = "Splendid"
		report.Installations[0].Message = "\x1b[2Jline\n" + strings.Repeat("é", 4000)

		Expect(sanitizeReport(&report)).To(Succeed())
		Expect(report.Installations[0].Healthy).To(BeEquivalentTo("Unknown"))
		Expect(report.Installations[0].Message).To(MatchRegexp(`^ \[2Jline é+…$`))
		Expect(len(report.Installations[0].Message)).To(BeNumerically("<=", messaging.MaxMessage))
	})

	It("is refused with a name that no App can have", func() {
		report.Installations[0].App.Name = "../web"
		Expect(sanitizeReport(&report)).To(MatchError(ContainSubstring("not the name of an App")))
	})

	It("is refused with too many apps", func() {
		report.Installations = make([]messaging.InstallationReport, maxReported+1)
		Expect(sanitizeReport(&report)).To(MatchError(ContainSubstring("the limit is 500")))
	})
})

var _ = It("A message from a newer agent may have unknown fields", func() {
	Expect(decode[messaging.Heartbeat]([]byte(`{"process": "a", "later": true}`))).To(Equal(messaging.Heartbeat{Process: "a"}))
})

// sink is a hub that keeps the last report, and has one blob.
type sink struct {
	Handler
	report *messaging.Report
}

func (s *sink) Report(_ context.Context, _, _ string, report messaging.Report) (messaging.HeartbeatResponse, error) {
	s.report = &report
	return messaging.HeartbeatResponse{}, nil
}

func (*sink) Desired(context.Context, string, messaging.DesiredRequest) (messaging.Desired, error) {
	return messaging.Desired{Assignments: []messaging.Assignment{{Content: []byte("content")}}}, nil
}

func (*sink) Blob(context.Context, string, messaging.BlobRequest) (blob.Part, error) {
	return blob.Whole(make([]byte, 1000)), nil
}

func FuzzRequest(f *testing.F) {
	app, digest := agentv1.AppReference{Namespace: "default", Name: "web"}, blob.Digest(nil)
	report := messaging.Report{AgentVersion: "1.0.0", Removed: []string{"r"}}
	report.Refusals = []messaging.Refusal{{App: app, Digest: digest, Reason: "Unsupported", Message: "m"}}
	report.Facts.KubernetesVersion, report.Facts.Architectures = "v1.34.0", []string{"arm64"}
	report.Installations = []messaging.InstallationReport{{
		App: app, Stamp: agentv1.Stamp{AppUID: "uid", Serial: 1, Digest: digest, RevisionDigest: digest},
		Installed: "True", Healthy: "False",
		Reason: "Unhealthy", Message: "m", Versions: agentv1.Versions{Chart: "1", App: "2"}, Outputs: map[string]string{"host": "db"},
	}}
	fuzztest.Seed(f, wire.Encode(report),
		wire.Encode(messaging.BlobRequest{App: app, Digest: digest, Offset: 10, Limit: 100}),
		wire.Encode(messaging.DesiredRequest{Reported: "d", Limit: 3}))

	f.Fuzz(func(t *testing.T, data []byte) {
		g, hub := NewWithT(t), &sink{}
		reports := reportHandler(sanitizeReport, wire.Digest, hub.Report)
		for _, handle := range []handlerFunc{reports, desiredHandler(hub), blobHandler(hub)} {
			if _, err := handle(t.Context(), "edge-1", data); err != nil {
				g.Expect(messaging.CodeOf(err)).To(Equal(messaging.CodeInvalid))
			}
		}
		if hub.report == nil {
			return
		}
		shown := append([]string{hub.report.AgentVersion, hub.report.Facts.KubernetesVersion}, hub.report.Facts.Architectures...)
		for _, refusal := range hub.report.Refusals {
			shown = append(shown, refusal.Reason, refusal.Message)
		}
		for _, i := range hub.report.Installations {
			shown = append(shown, i.App.Namespace, i.App.Name, string(i.AppUID), i.Digest, i.RevisionDigest)
			shown = append(shown, i.Reason, i.Message, i.Versions.Chart, i.Versions.App)
			for key, value := range i.Outputs {
				shown = append(shown, key, value)
			}
			g.Expect([]string{string(i.Installed), string(i.Healthy), string(i.Progressing)}).
				To(HaveEach(BeElementOf("True", "False", "Unknown")))
		}
		for _, text := range shown {
			g.Expect(len(text)).To(BeNumerically("<=", messaging.MaxMessage))
			g.Expect(strings.IndexFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })).
				To(Equal(-1), "%q would reach a status", text)
		}
	})
}
