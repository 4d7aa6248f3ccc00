package grant

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/hub/internal/grant/teambinding"
)

// mayRead says whether an administrator has let the hub read the Secrets and ConfigMaps of a namespace.
func mayRead(ctx context.Context, live client.Reader, namespace string) (bool, error) {
	for _, kind := range []string{"SecretList", "ConfigMapList"} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
		if err := live.List(ctx, list, client.InNamespace(namespace), client.Limit(1)); apierrors.IsForbidden(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// unboundMessage says what to do about a granted namespace that the hub may not read.
func unboundMessage(namespace, hubNamespace string) string {
	return fmt.Sprintf("Namespace %s is in a ClusterGrant, but is missing or lacks the hub's RoleBinding; have an administrator "+
		"run 'pennant apply' on the grant, or create the namespace and run '%s'", namespace, teambinding.Command(namespace, hubNamespace))
}
