package installation

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"

	"pennant.dev/pennant/agent/internal/kube/configmap"
	"pennant.dev/pennant/messaging"
)

const (
	adoptersName = "pennant-agent-adopters"
	adoptersKey  = "adopters.json"
)

// AdoptionStore holds the hub's latest AdoptionState.
//
// Only the adopters outlast a restart. If they are out of date, a deletion is late. An out-of-date
// list of unclaimed Apps could give away a release that its App has claimed again.
type AdoptionStore struct {
	configMap configmap.Store
	latest    atomic.Pointer[messaging.AdoptionState]
}

// Get reads from the API server only until it has succeeded once. A ConfigMap that someone has damaged counts as empty.
func (s *AdoptionStore) Get(ctx context.Context) (adoption messaging.AdoptionState, err error) {
	if s.latest.Load() == nil {
		data, err := s.configMap.Load(ctx)
		if err != nil {
			return adoption, err
		}
		if json.Unmarshal([]byte(data[adoptersKey]), &adoption.Adopters) != nil {
			adoption.Adopters = nil
		}
		s.latest.CompareAndSwap(nil, &adoption)
	}
	return *s.latest.Load(), nil
}

// Set takes effect even if it returns an error, which means that the adopters would not outlast a restart.
func (s *AdoptionStore) Set(ctx context.Context, adoption messaging.AdoptionState) error {
	if last := s.latest.Swap(&adoption); last != nil && slices.Equal(last.Adopters, adoption.Adopters) {
		return nil
	}
	if len(adoption.Adopters) == 0 {
		return s.configMap.Save(ctx, nil)
	}
	encoded, err := json.Marshal(adoption.Adopters)
	if err != nil {
		return err
	}
	return s.configMap.Save(ctx, map[string]string{adoptersKey: string(encoded)})
}
