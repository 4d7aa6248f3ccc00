package uplink

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/messaging"
)

const (
	tombstonesName = "pennant-agent-tombstones"
	tombstonesKey  = "tombstones.json"
)

// tombstones records the most recent removals, oldest first. The agent reports them, so that a hub
// restored from an older backup does not install a removed App again.
type tombstones struct {
	client    client.Client
	namespace string

	writing sync.Mutex
	stored  atomic.Pointer[[]messaging.Tombstone]
}

func (t *tombstones) configMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: tombstonesName}}
}

// load must succeed before list or add is called. A ConfigMap that someone has damaged counts as empty.
func (t *tombstones) load(ctx context.Context) error {
	stored := t.configMap()
	if err := t.client.Get(ctx, client.ObjectKeyFromObject(stored), stored); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading ConfigMap %s: %w", tombstonesName, err)
	}
	var all []messaging.Tombstone
	if json.Unmarshal([]byte(stored.Data[tombstonesKey]), &all) != nil {
		all = nil
	}
	t.stored.Store(&all)
	return nil
}

func (t *tombstones) list() []messaging.Tombstone { return *t.stored.Load() }

// add stores a tombstone, in place of any for the same App.
func (t *tombstones) add(ctx context.Context, tombstone messaging.Tombstone) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	if tombstone.AppUID == "" || slices.Contains(t.list(), tombstone) {
		return nil
	}
	all := slices.DeleteFunc(slices.Clone(t.list()), func(earlier messaging.Tombstone) bool { return earlier.AppUID == tombstone.AppUID })
	all = append(all[max(len(all)+1-messaging.MaxTombstones, 0):], tombstone)
	encoded, err := json.Marshal(all)
	if err != nil {
		return err
	}
	stored := t.configMap()
	stored.Data = map[string]string{tombstonesKey: string(encoded)}
	if err = t.client.Update(ctx, stored); apierrors.IsNotFound(err) {
		err = t.client.Create(ctx, stored)
	}
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", tombstonesName, err)
	}
	t.stored.Store(&all)
	return nil
}
