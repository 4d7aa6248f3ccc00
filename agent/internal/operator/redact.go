package operator

import (
	"context"
	"encoding/json"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/redact"
)

// redactor returns a function that hides the App's secrets in what the operator says of its resources.
func (p *pass) redactor(ctx context.Context, b *blueprint) func(string) string {
	spec := &p.operator.Spec
	load := func() (*redact.Redactor, error) { return p.loadSecrets(ctx, b) }
	return b.redacted.Redact(load, spec.App.Name, spec.TargetNamespace, spec.OperatorNamespace)
}

// loadSecrets gathers the copied Secrets, the chart's values, the resources that are Secrets, and the Secrets that resources wait for.
func (p *pass) loadSecrets(ctx context.Context, b *blueprint) (*redact.Redactor, error) {
	secrets, err := p.keeper.NewRedactor(ctx, p.operator)
	if err != nil {
		return nil, err
	}
	if digest := p.operator.Spec.Values; digest != "" {
		stored, err := p.keeper.Blobs.Get(ctx, digest)
		if err != nil {
			return nil, err
		}
		var values map[string]any
		if err := json.Unmarshal(stored, &values); err != nil {
			return nil, err
		}
		secrets.AddValues(values)
	}
	for i, resource := range p.operator.Spec.Resources {
		secrets.AddSecret(b.objects[i])
		if resource.Secret == "" {
			continue
		}
		generated := secretOf(resource).Object()
		if err := p.client.Get(ctx, client.ObjectKeyFromObject(generated), generated); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		secrets.AddSecret(generated)
	}
	return secrets, nil
}
