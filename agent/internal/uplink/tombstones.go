package uplink

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"pennant.dev/pennant/agent/internal/kube/configmap"
	"pennant.dev/pennant/messaging"
)

const (
	tombstonesName = "pennant-agent-tombstones"
	tombstonesKey  = "tombstones.json"
)

// tombstones records the most recent removals, oldest first. The agent reports them, so that a hub
// restored from an older backup does not install a removed App again.
type tombstones struct {
	configMap configmap.Store

	writing sync.Mutex
	stored  atomic.Pointer[[]messaging.Tombstone]
}

// load must succeed before list or add is called. A ConfigMap that someone has damaged counts as empty.
func (t *tombstones) load(ctx context.Context) error {
	data, err := t.configMap.Load(ctx)
	if err != nil {
		return err
	}
	var all []messaging.Tombstone
	if json.Unmarshal([]byte(data[tombstonesKey]), &all) != nil {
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
	if err := t.configMap.Save(ctx, map[string]string{tombstonesKey: string(encoded)}); err != nil {
		return err
	}
	t.stored.Store(&all)
	return nil
}
