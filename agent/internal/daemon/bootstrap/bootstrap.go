// Package bootstrap installs the agent's CustomResourceDefinitions, which are embedded in its binary.
package bootstrap

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/crd"
)

// Ensure creates or updates the CRDs, and waits until they are Established. It
// leaves alone those that are current, and those that a newer agent wrote.
func Ensure(ctx context.Context, c client.Client, agentVersion string) error {
	crds, err := CRDs()
	if err != nil {
		return err
	}
	return crd.Ensure(ctx, c, crds, agentVersion)
}

// CRDs returns the embedded definitions. The Chart CRD comes first.
func CRDs() ([]*crd.Definition, error) {
	crds, err := crd.Read(agentv1.CRDs)
	i := slices.IndexFunc(crds, func(each *crd.Definition) bool { return each.Spec.Names.Kind == "Chart" })
	if i > 0 {
		crds[0], crds[i] = crds[i], crds[0]
	}
	return crds, err
}
