package notifier

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// How many clusters a message names in its text, and in its data.
const (
	namesInText = 10
	namesInData = 100
)

// genericBody has the shape that Standard Webhooks recommends.
type genericBody struct {
	Type      fleetv1.NotifierEvent `json:"type"`
	Timestamp time.Time             `json:"timestamp"`
	Data      genericData           `json:"data"`
}

type genericData struct {
	Namespace    string   `json:"namespace,omitempty"`
	App          string   `json:"app,omitempty"`
	Revision     int64    `json:"revision,omitempty"`
	Clusters     []string `json:"clusters,omitempty"`
	ClusterCount int      `json:"clusterCount,omitempty"`
	Reason       string   `json:"reason,omitempty"`
	Summary      string   `json:"summary"`
	Cause        string   `json:"cause"`
	Next         string   `json:"next"`
}

// slackBody turns off all that would make formatting, a mention or a preview of someone's text.
type slackBody struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	Parse       string `json:"parse"`
	LinkNames   bool   `json:"link_names"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

// slackEscaper covers the three characters that Slack reads even in plain text, as in <!channel>.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// body returns what a Notifier posts for a message.
func body(notifier *fleetv1.Notifier, m *message) ([]byte, error) {
	data := genericData{
		App: m.app, Revision: m.Revision, Reason: m.Reason, Cause: m.Message,
		Clusters: m.Clusters[:min(len(m.Clusters), namesInData)], ClusterCount: len(m.Clusters) + int(m.Unnamed),
	}
	if m.app != "" {
		data.Namespace = notifier.Namespace
	}
	data.Summary, data.Next = describe(notifier.Namespace, m)
	if notifier.Spec.Format != fleetv1.FormatSlack {
		return json.Marshal(genericBody{Type: m.event, Timestamp: m.Time.UTC(), Data: data})
	}
	return json.Marshal(slackBody{Parse: "none", Text: slackEscaper.Replace(data.Summary + "\n" + data.Cause + "\nNext: " + data.Next)})
}

// describe returns a message's first line, and the command to run next.
func describe(namespace string, m *message) (summary, next string) {
	app, on := namespace+"/"+m.app, messaging.SummarizeAfter(m.Clusters, namesInText)
	command := func(words string) string { return fmt.Sprintf("pennant %s %s -n %s", words, m.app, namespace) }
	switch m.Type {
	case fleetv1.EntrySilent:
		if len(m.Clusters) == 1 {
			return "Cluster " + on + " is silent", "pennant explain --cluster " + on
		}
		return fmt.Sprintf("%d clusters are silent: %s", len(m.Clusters), on), "pennant status"
	case fleetv1.EntryRolledBack:
		return fmt.Sprintf("%s: revision %d was rolled back", app, m.Revision),
			fmt.Sprintf("%s --revision %d", command("rollout history"), m.Revision)
	case fleetv1.EntryHalted:
		return fmt.Sprintf("%s: the rollout of revision %d has halted", app, m.Revision), command("explain")
	case fleetv1.EntryBlocked:
		return fmt.Sprintf("%s: the rollout of revision %d is blocked", app, m.Revision), command("rollout status")
	case fleetv1.EntryReverted:
		return fmt.Sprintf("%s: revision %d was reverted on %s", app, m.Revision, on), command("explain")
	case fleetv1.EntryAwaitingApproval:
		return fmt.Sprintf("%s: revision %d awaits approval", app, m.Revision),
			fmt.Sprintf("%s --revision %d", command("rollout approve"), m.Revision)
	case fleetv1.EntrySourceFailing:
		return app + ": its source is failing", command("explain")
	default:
		return app + " is Stalled: " + m.Reason, command("explain")
	}
}
