package transport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pennant.dev/pennant/messaging"
)

// headStart is how long an address is tried alone before the next one is tried in parallel.
// An address that drops packets thus costs seconds, and not a whole timeout.
const headStart = 5 * time.Second

// firstToAnswer tries addresses in order, and returns the first connection that opens.
// The connection lasts as long as the context that open was given.
func firstToAnswer(ctx context.Context, addresses []string, open func(context.Context, string) (*Conn, error)) (*Conn, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no hub address is set")
	}
	type outcome struct {
		index int
		conn  *Conn
		err   error
	}
	outcomes := make(chan outcome, len(addresses))
	failures := make([]error, len(addresses))
	var cancels []context.CancelFunc
	defer func() {
		for _, cancel := range cancels {
			cancel()
		}
	}()

	for failed := 0; failed < len(addresses); {
		var next <-chan time.Time
		if index := len(cancels); index < len(addresses) {
			attempt, cancel := context.WithCancel(ctx)
			cancels, next = append(cancels, cancel), time.After(headStart)
			go func() {
				opened, err := open(attempt, addresses[index])
				outcomes <- outcome{index, opened, err}
			}()
		}
		select {
		case <-next:
		case result := <-outcomes:
			if result.err == nil {
				cancels = slices.Delete(cancels, result.index, result.index+1) // the winner stays open
				return result.conn, nil
			}
			failures[result.index] = result.err
			failed++
		}
	}
	return nil, combine(failures)
}

// combine joins the errors of all addresses. If a hub rejected the connection, only that error matters.
func combine(failures []error) error {
	for _, err := range failures {
		if errors.Is(err, messaging.ErrUnknownKey) || messaging.CodeOf(err) != "" {
			return err
		}
	}
	all := failures[0]
	for _, failure := range failures[1:] {
		all = fmt.Errorf("%w; %w", all, failure)
	}
	return all
}
