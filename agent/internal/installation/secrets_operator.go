package installation

import (
	"context"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// CopySecretsTo keeps copies of an installation's Secrets in a second namespace, as Prepare does in the target namespace.
func (m *Keeper) CopySecretsTo(ctx context.Context, installation agentv1.Installation, namespace string) (*Hold, error) {
	return m.copySecrets(ctx, withTargetNamespace(namespace, installation))
}

// DeleteSecretsIn deletes the copies that CopySecretsTo made.
func (m *Keeper) DeleteSecretsIn(ctx context.Context, installation agentv1.Installation, namespace string) error {
	return m.deleteAllCopies(ctx, withTargetNamespace(namespace, installation))
}

func withTargetNamespace(namespace string, installation agentv1.Installation) agentv1.Installation {
	moved := clone(installation)
	moved.Assigned().TargetNamespace = namespace
	return moved
}
