package source

import (
	"context"
	"sync"

	"pennant.dev/pennant/hub/internal/source/fault"
)

// semaphores holds a semaphore for each name, for as long as someone holds or waits for it.
type semaphores struct {
	mutex  sync.Mutex
	byName map[string]*semaphore
}

type semaphore struct {
	slots chan struct{}
	users int
}

// acquire waits for a slot of the named semaphore.
func (s *semaphores) acquire(ctx context.Context, name string, slots int) (release func(), err error) {
	s.mutex.Lock()
	if s.byName == nil {
		s.byName = map[string]*semaphore{}
	}
	if s.byName[name] == nil {
		s.byName[name] = &semaphore{slots: make(chan struct{}, slots)}
	}
	wanted := s.byName[name]
	wanted.users++
	s.mutex.Unlock()

	forget := func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if wanted.users--; wanted.users == 0 {
			delete(s.byName, name)
		}
	}
	select {
	case wanted.slots <- struct{}{}:
		return func() { <-wanted.slots; forget() }, nil
	case <-ctx.Done():
		forget()
		return nil, fault.FetchFailed("time ran out while waiting for %s, which is busy with other Apps; the hub will try again", name)
	}
}
