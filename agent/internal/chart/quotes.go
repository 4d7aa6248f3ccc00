package chart

import (
	"context"

	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/redact"
)

// quoteRedactor hides a revision's values and Secrets in what other controllers say of its objects.
// Unpacking a revision is costly and its secrets should not stay in memory, so each pass leaves its results for the next.
func (p *pass) quoteRedactor(ctx context.Context, record helm.Record) func(quote string) string {
	held, known := p.memory.inventory, p.memory.inventory.quotes
	held.quotes = map[string]string{}
	var secrets *redact.Redactor
	return func(quote string) string {
		redacted, found := known[quote]
		if !found {
			if secrets == nil {
				var err error
				if secrets, err = p.secretsOf(ctx, record); err != nil {
					return "" // the message still names the object and the condition
				}
			}
			redacted = secrets.Redact(quote, p.chart.Spec.ReleaseName, p.chart.Spec.TargetNamespace)
		}
		held.quotes[quote] = redacted
		return redacted
	}
}

func (p *pass) secretsOf(ctx context.Context, record helm.Record) (*redact.Redactor, error) {
	details, err := p.release.Details(ctx, record)
	if err != nil {
		return nil, err
	}
	contents, err := p.release.Contents(ctx, record)
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	secrets := &redact.Redactor{}
	secrets.AddValues(details.Values)
	for _, object := range contents.Objects {
		secrets.AddSecret(object)
	}
	return secrets, nil
}
