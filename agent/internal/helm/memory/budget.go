// Package memory keeps the agent within its container's memory limit, however many Apps it has.
package memory

import (
	"context"
	"sync"
)

// Budget is the memory that releases may use while they are unpacked.
//
// It grants any request that fits, rather than the oldest, so a small release never waits behind a large one.
type Budget struct {
	total int64

	mu   sync.Mutex
	used int64
	// freed is closed, and replaced, whenever memory is given back.
	freed chan struct{}
}

// NewBudget returns a budget of that many bytes.
func NewBudget(total int64) *Budget {
	return &Budget{total: total, freed: make(chan struct{})}
}

// Largest is the most that one reservation takes. The rest is always left for small releases.
func (b *Budget) Largest() int64 { return b.total / 5 * 4 }

// Reservation is one user's part of a Budget.
type Reservation struct {
	budget *Budget
	size   int64
}

// NewReservation returns an empty reservation.
func (b *Budget) NewReservation() *Reservation { return &Reservation{budget: b} }

// TryResize changes the reservation to size, if the budget has room for that now.
func (r *Reservation) TryResize(size int64) bool {
	resized, _ := r.resize(size)
	return resized
}

// Resize waits until the reservation can be changed to size. It releases the reservation while it waits, so two callers cannot deadlock.
func (r *Reservation) Resize(ctx context.Context, size int64) error {
	for {
		resized, freed := r.resize(size)
		if resized {
			return nil
		}
		r.Release()
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Release gives all of the reservation back. It can be resized again.
func (r *Reservation) Release() { r.resize(0) }

func (r *Reservation) resize(size int64) (resized bool, freed <-chan struct{}) {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	growth := min(size, b.Largest()) - r.size
	if b.used+growth > b.total {
		return false, b.freed
	}
	b.used += growth
	r.size += growth
	if growth < 0 {
		close(b.freed)
		b.freed = make(chan struct{})
	}
	return true, nil
}
