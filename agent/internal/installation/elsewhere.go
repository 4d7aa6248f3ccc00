package installation

import (
	"context"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// CopySecretsTo is for an installation with a second namespace. It keeps copies
// there as Prepare does in the target namespace.
func (k *Keeper) CopySecretsTo(ctx context.Context, installation agentv1.Installation, namespace string) (*Hold, error) {
	return k.copySecrets(ctx, movedTo(namespace, installation))
}

// DeleteSecretsIn deletes the copies that CopySecretsTo made.
func (k *Keeper) DeleteSecretsIn(ctx context.Context, installation agentv1.Installation, namespace string) error {
	return k.deleteAllCopies(ctx, movedTo(namespace, installation))
}

func movedTo(namespace string, installation agentv1.Installation) agentv1.Installation {
	moved := clone(installation)
	moved.Assigned().TargetNamespace = namespace
	return moved
}
