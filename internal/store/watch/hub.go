// Package watch delivers committed changes to subscribers. Only the apply loop calls Publish.
//
//   - A subscriber sees whole revisions in order, with no gap and no repeat, or is told that they were compacted.
//   - Publish never blocks: a subscriber whose buffer is full catches up from history.
//   - Publish does no work for subscribers that a change does not concern.
//   - Events are shared among subscribers and must not be modified.
package watch

import (
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"golang.org/x/sync/singleflight"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// Hub connects a store's changes to its subscribers.
type Hub struct {
	store *mvcc.Store

	mu          sync.Mutex
	spans       spanIndex
	closed      error
	all, behind int // Subscriptions, and those of them that read history.

	reading singleflight.Group
}

// NewHub returns a hub for store.
func NewHub(store *mvcc.Store) *Hub {
	return &Hub{store: store, spans: spanIndex{singles: map[string]*group{}}}
}

// Publish delivers changes, and calls reveal to show them to the store's
// readers. To subscribers both are one step, so whoever has read a revision and
// then asks for progress is told at least that revision.
func (h *Hub) Publish(changes []*mvccpb.KeyValue, reveal func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	concerned := make([]*group, 0, 8)
	for _, kv := range changes {
		var c *change
		h.spans.visit(kv.Key, func(g *group) {
			if c == nil {
				c = newChange(kv)
			}
			if len(g.published.changes) == 0 {
				concerned = append(concerned, g)
			}
			g.published.add(c)
		})
	}
	for _, g := range concerned {
		for _, s := range g.subscribers {
			s.offer(g.published)
		}
		g.published = run{}
	}
	reveal()
}

// Jump calls replace, which moves the store ahead without Publish, and sends every subscriber to history.
func (h *Hub) Jump(replace func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := h.store.Revision() + 1
	h.spans.each(func(s *Subscription) {
		if !s.behind {
			s.fallBehind(next)
		}
	})
	replace()
}

// Close ends all subscriptions, present and future, with reason.
func (h *Hub) Close(reason error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = reason
	h.spans.each((*Subscription).wake)
}

// Count returns the number of subscriptions, and how many of them are reading history.
func (h *Hub) Count() (all, behind int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.all, h.behind
}
