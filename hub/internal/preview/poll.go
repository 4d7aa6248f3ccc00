package preview

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/expression"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

// poll is one change, put to every cluster.
type poll struct {
	id       string
	change   *change
	deadline time.Time
	// answered is closed once no question is left.
	answered chan struct{}

	mu        sync.Mutex
	questions map[string]*question
	tally     tally
}

// question is all that one cluster may fetch. Its proposal is rendered again on demand.
type question struct {
	subject  *expression.Cluster
	proposal string
	blobs    []string
	// lost is the result of a cluster that would lose the App. It stands whatever the agent answers.
	lost *result
}

func newPoll(ctx context.Context, id string, c *change, clusters []fleetv1.Cluster, deadline time.Time) *poll {
	p := &poll{id: id, change: c, deadline: deadline, answered: make(chan struct{}), questions: map[string]*question{}}
	for i := range clusters {
		cluster := &clusters[i]
		subject := expression.Of(cluster, cluster.Status.Facts)
		known, ask := c.foresee(cluster, subject)
		if ask {
			encoded, blobs, err := c.propose(ctx, subject, known != nil)
			if err == nil {
				p.questions[cluster.Name] = &question{subject: subject, proposal: blob.Digest(encoded), blobs: blobs, lost: known}
				continue
			}
			known = failure(err)
		}
		if known != nil {
			p.tally.add(cluster.Name, *known)
		}
	}
	if len(p.questions) == 0 {
		close(p.answered)
	}
	return p
}

func (p *poll) question(cluster string) *question {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.questions[cluster]
}

func (p *poll) awaited() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.questions))
}

// take counts a cluster's first answer, if it was asked.
func (p *poll) take(cluster string, r result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := p.questions[cluster]
	if q == nil {
		return
	}
	if q.lost != nil {
		r.outcome, r.message = q.lost.outcome, q.lost.message
	}
	p.tally.add(cluster, r)
	if delete(p.questions, cluster); len(p.questions) == 0 {
		close(p.answered)
	}
}

// finish gives up on the clusters that have not answered.
func (p *poll) finish() []fleetv1.PreviewGroup {
	for _, cluster := range p.awaited() {
		p.take(cluster, result{outcome: fleetv1.OutcomeUnanswered})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tally.groups()
}

// Desk holds the open previews, and answers agents about them.
type Desk struct {
	mu sync.Mutex
	// open is replaced and never changed, so it can be read outside the lock.
	open []*poll
}

func (d *Desk) post(p *poll) (withdraw func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open = append(slices.Clip(d.open), p)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.open = slices.DeleteFunc(slices.Clone(d.open), func(other *poll) bool { return other == p })
	}
}

// find returns an open question to a cluster: of the preview with an ID, or with none of the oldest.
func (d *Desk) find(cluster, id string) (*poll, *question) {
	d.mu.Lock()
	open := d.open
	d.mu.Unlock()
	for _, p := range open {
		if q := p.question(cluster); q != nil && (id == "" || id == p.id) {
			return p, q
		}
	}
	return nil, nil
}

// Preview implements msgserver.PreviewHandler.
func (d *Desk) Preview(_ context.Context, cluster string) messaging.Preview {
	p, q := d.find(cluster, "")
	if q == nil {
		return messaging.Preview{}
	}
	return messaging.Preview{ID: p.id, App: p.change.app, Digest: q.proposal, Timeout: time.Until(p.deadline)}
}

// PreviewBlob implements msgserver.PreviewHandler.
func (d *Desk) PreviewBlob(ctx context.Context, cluster string, request messaging.PreviewBlobRequest) ([]byte, error) {
	switch p, q := d.find(cluster, request.ID); {
	case q == nil:
	case slices.Contains(q.blobs, request.Digest):
		return p.change.blobs[request.Digest], nil
	case request.Digest == q.proposal:
		if encoded, _, err := p.change.propose(ctx, q.subject, q.lost != nil); err == nil && blob.Digest(encoded) == q.proposal {
			return encoded, nil
		}
		return nil, messaging.Errorf(messaging.CodeNotFound, "a Secret changed during the preview; try again")
	}
	return nil, messaging.Errorf(messaging.CodeNotFound, "that content is no part of a preview for cluster %s", cluster)
}

// PreviewAnswer implements msgserver.PreviewHandler.
func (d *Desk) PreviewAnswer(_ context.Context, cluster string, answer messaging.PreviewAnswer) {
	if p, q := d.find(cluster, answer.ID); q != nil {
		p.take(cluster, resultOf(answer))
	}
}

// Waiting says whether a cluster has a preview to answer.
func (d *Desk) Waiting(cluster string) bool {
	_, q := d.find(cluster, "")
	return q != nil
}
