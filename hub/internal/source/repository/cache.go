package repository

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"pennant.dev/pennant/hub/internal/source/remote"
)

const (
	// indexLifetime outlasts the default interval, so that a re-check can be conditional.
	indexLifetime = 15 * time.Minute
	indexTimeout  = 5 * time.Minute
)

// Indexes shares each repository's index among all callers with the same
// remote.Access. The zero value is ready to use.
type Indexes struct {
	mutex   sync.Mutex
	fetches map[string]*indexFetch
}

// indexFetch is one request for an index. Its results are set when done is closed.
type indexFetch struct {
	started time.Time
	done    chan struct{}
	index   *index
	etag    string
	err     error

	waiting int
	cancel  context.CancelFunc
}

func (r *indexFetch) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// get returns the index as it was at notBefore or later.
func (c *Indexes) get(ctx context.Context, chart Chart, notBefore time.Time) (*index, error) {
	for {
		r := c.join(ctx, chart, notBefore)
		select {
		case <-r.done:
		case <-ctx.Done():
		}
		c.leave(r)
		switch {
		case ctx.Err() != nil:
			return nil, remote.RequestError(remote.Redact(chart.indexURL()), ctx.Err())
		case errors.Is(r.err, context.Canceled): // its other callers all gave up just before this one joined, so start another
		case r.err != nil || !r.started.Before(notBefore):
			return r.index, r.err
		}
	}
}

func (c *Indexes) join(ctx context.Context, chart Chart, notBefore time.Time) *indexFetch {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := chart.indexURL().String() + " " + chart.CacheKey()
	last := c.fetches[key]
	if last != nil && (!last.finished() || last.err == nil && !last.started.Before(notBefore)) {
		last.waiting++
		return last
	}

	// The fetch is shared, so it must outlive the context of the caller that started it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), indexTimeout)
	next := &indexFetch{started: time.Now(), done: make(chan struct{}), waiting: 1, cancel: cancel}
	if c.fetches == nil {
		c.fetches = map[string]*indexFetch{}
	}
	c.fetches[key] = next
	go func() {
		defer close(next.done)
		if next.err = next.read(ctx, chart, last); errors.Is(ctx.Err(), context.Canceled) && next.err != nil {
			next.err = context.Canceled
		}
	}()
	c.expire(key, next.started)
	return next
}

// expire drops a fetch after indexLifetime. It identifies the fetch by its start time, so that the timer holds no index in memory.
func (c *Indexes) expire(key string, started time.Time) {
	time.AfterFunc(indexLifetime, func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if r := c.fetches[key]; r != nil && r.started.Equal(started) {
			delete(c.fetches, key)
		}
	})
}

func (c *Indexes) leave(r *indexFetch) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if r.waiting--; r.waiting == 0 {
		r.cancel()
	}
}

func (r *indexFetch) read(ctx context.Context, chart Chart, last *indexFetch) error {
	location := chart.indexURL()
	header := http.Header{"Accept-Encoding": {"gzip"}}
	if last != nil && last.etag != "" {
		header.Set("If-None-Match", last.etag)
	}
	return chart.get(ctx, location, header, func(response *http.Response) (err error) {
		switch {
		case response.StatusCode == http.StatusNotModified && header.Get("If-None-Match") != "":
			r.index, r.etag = last.index, last.etag
			return nil
		case response.StatusCode != http.StatusOK:
			return remote.StatusError(remote.Redact(location), response.StatusCode)
		case response.ContentLength > maxIndexSize:
			return errIndexTooLarge
		}
		var body io.Reader = response.Body
		if response.Header.Get("Content-Encoding") == "gzip" {
			if body, err = gzip.NewReader(body); err != nil {
				return err
			}
		}
		parsed, err := readIndex(remote.Limit(body, maxIndexSize, errIndexTooLarge))
		if err == nil {
			r.index, r.etag = parsed, response.Header.Get("ETag")
		}
		return err
	})
}

func (c Chart) indexURL() *url.URL { return c.Repository.JoinPath("index.yaml") }
