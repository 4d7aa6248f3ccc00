// Package configmap keeps small pieces of the agent's state across restarts, each in a ConfigMap of its own.
package configmap

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Store is one ConfigMap, which need not exist. It has one writer, so a write replaces whatever is there.
type Store struct {
	client client.Client
	meta   metav1.ObjectMeta
}

// New returns the Store of a ConfigMap.
func New(c client.Client, namespace, name string) Store {
	return Store{client: c, meta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// Load returns the data, which is empty if there is no ConfigMap.
func (s Store) Load(ctx context.Context) (map[string]string, error) {
	stored := &corev1.ConfigMap{ObjectMeta: s.meta}
	if err := s.client.Get(ctx, client.ObjectKeyFromObject(stored), stored); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", s.meta.Name, err)
	}
	return stored.Data, nil
}

// Save replaces the data. Saving none deletes the ConfigMap.
func (s Store) Save(ctx context.Context, data map[string]string) (err error) {
	stored := &corev1.ConfigMap{ObjectMeta: s.meta, Data: data}
	if len(data) == 0 {
		err = client.IgnoreNotFound(s.client.Delete(ctx, stored))
	} else if err = s.client.Update(ctx, stored); apierrors.IsNotFound(err) {
		err = s.client.Create(ctx, stored)
	}
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", s.meta.Name, err)
	}
	return nil
}
