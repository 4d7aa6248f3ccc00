package identity

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/messaging"
)

const nameKey = "name"

// Name says where a cluster that enrols with a shared token gets its name. The first that is set counts.
type Name struct {
	Value string
	// Secret is in the agent's namespace.
	Secret   string
	FromNode bool
}

// resolve returns "" if no source is set. The hub validates the name.
func (reply Name) resolve(ctx context.Context, c client.Reader, namespace string) (string, error) {
	switch {
	case reply.Value != "":
		return reply.Value, nil
	case reply.Secret != "":
		name, err := readKey(ctx, c, client.ObjectKey{Namespace: namespace, Name: reply.Secret}, nameKey)
		if err == nil && name == "" {
			err = messaging.Errorf(messaging.CodeInvalid, "the cluster has no name yet; store it in Secret %s/%s under the key %q",
				namespace, reply.Secret, nameKey)
		}
		return name, err
	case reply.FromNode:
		return oldestNode(ctx, c)
	default:
		return "", nil
	}
}

// oldestNode gives the same answer wherever the agent's pod happens to run.
func oldestNode(ctx context.Context, c client.Reader) (string, error) {
	nodes := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}}
	if err := c.List(ctx, &nodes); err != nil {
		return "", fmt.Errorf("listing nodes, for the cluster's name: %w", err)
	}
	if len(nodes.Items) == 0 {
		return "", messaging.Errorf(messaging.CodeInvalid, "the cluster has no node to take its name from")
	}
	oldest := slices.MinFunc(nodes.Items, func(a, b metav1.PartialObjectMetadata) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	name, _, _ := strings.Cut(oldest.Name, ".")
	return name, nil
}

// readKey returns the text under one key of a Secret, or "" if either is missing.
func readKey(ctx context.Context, c client.Reader, name client.ObjectKey, key string) (string, error) {
	var secret corev1.Secret
	if err := c.Get(ctx, name, &secret); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading Secret %s: %w", name.Name, err)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(secret.Data[key]), "\uFEFF")), nil
}
