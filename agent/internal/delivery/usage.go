package delivery

import (
	"context"
	"strconv"
	"sync"

	"pennant.dev/pennant/agent/internal/kube/configmap"
)

const usageName = "pennant-agent-link-usage"

// usage counts the bytes of images that have crossed the link in one month. A ConfigMap keeps the count across restarts.
type usage struct {
	configMap configmap.Store

	// storing is held during calls to the API server, and mu only while the count is read or changed.
	storing sync.Mutex
	loaded  bool
	stored  monthlyBytes

	mu    sync.Mutex
	count monthlyBytes
}

type monthlyBytes struct {
	// month is written as 2027-01.
	month string
	bytes int64
}

// add counts some bytes, and returns the month's total.
func (u *usage) add(month string, bytes int64) int64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	if month != u.count.month {
		u.count = monthlyBytes{month: month}
	}
	u.count.bytes += bytes
	return u.count.bytes
}

// sync reads the ConfigMap the first time, and afterwards writes it if the count has changed. It must succeed before add is called.
func (u *usage) sync(ctx context.Context) error {
	u.storing.Lock()
	defer u.storing.Unlock()
	if !u.loaded {
		data, err := u.configMap.Load(ctx)
		if err != nil {
			return err
		}
		bytes, _ := strconv.ParseInt(data["bytes"], 10, 64) // one that is absent or damaged counts nothing
		u.stored, u.loaded = monthlyBytes{data["month"], bytes}, true
		u.add(u.stored.month, u.stored.bytes)
		return nil
	}

	u.mu.Lock()
	count := u.count
	u.mu.Unlock()
	if count == u.stored || count.bytes == 0 {
		return nil
	}
	if err := u.configMap.Save(ctx, map[string]string{"month": count.month, "bytes": strconv.FormatInt(count.bytes, 10)}); err != nil {
		return err
	}
	u.stored = count
	return nil
}
