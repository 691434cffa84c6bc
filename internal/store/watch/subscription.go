package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/wake"
)

const (
	// maxBuffered is how many bytes of events wait for one subscriber before it is sent to history.
	maxBuffered = 4 << 20
	// historyBudget is about how many bytes one read of history covers.
	historyBudget = 1 << 20
)

// ErrClosed is what Next returns after Close.
var ErrClosed = errors.New("watch: subscription is closed")

// CompactedError says that the next revision a subscriber needs is gone.
type CompactedError struct {
	Revision int64 // The oldest revision from which one can watch.
}

func (e *CompactedError) Error() string {
	return fmt.Sprintf("watch: history before revision %d has been compacted", e.Revision)
}

// Options select events.
type Options struct {
	Key, End []byte // As in etcd's requests.
	Start    int64  // The first revision wanted; 0 means the next one.
	PrevKV   bool
	NoPut    bool
	NoDelete bool
	// Notify, if set, is called when Poll may have something new, so that one
	// goroutine can serve many subscriptions. It must not block or call the hub.
	Notify func()
}

// Batch is the events of zero or more whole revisions.
type Batch struct {
	Events []*Event
	// Revision is how far the subscriber has now seen everything.
	Revision int64
	// Progress is set on the batch that answers RequestProgress. Its Revision is the store's current one.
	Progress bool
}

// Subscription is a stream of batches. One goroutine at a time may call Next or Poll; any may call the rest.
type Subscription struct {
	hub     *Hub
	opts    Options
	span    mvcc.Span
	created mvcc.Revision
	ready   wake.Signal

	// Guarded by hub.mu.
	next     mvcc.Revision // No event before this revision is still owed, but for those in buffer.
	behind   bool          // Events come from history and not from Publish.
	buffer   []*change
	buffered int
	progress bool
	closed   bool
}

// Subscribe starts a subscription, which must be closed.
func (h *Hub) Subscribe(o Options) *Subscription {
	s := &Subscription{hub: h, opts: o, span: mvcc.SpanOf(o.Key, o.End), next: mvcc.Revision(o.Start), ready: wake.New()}
	h.mu.Lock()
	defer h.mu.Unlock()
	s.created = h.store.Revision()
	if o.Start <= 0 {
		s.next = s.created + 1
	}
	h.spans.add(s)
	if s.behind = s.next <= s.created; s.behind {
		s.wake()
	}
	return s
}

// Created returns the store's revision when the subscription began.
func (s *Subscription) Created() int64 { return int64(s.created) }

// Close ends the subscription.
func (s *Subscription) Close() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if !s.closed {
		s.closed, s.buffer = true, nil
		s.hub.spans.remove(s)
		s.wake()
	}
}

// RequestProgress asks for a batch at the store's current revision, even an empty one.
func (s *Subscription) RequestProgress() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.progress = true
	s.wake()
}

// Next waits for a batch. It is empty only in answer to RequestProgress.
func (s *Subscription) Next(ctx context.Context) (Batch, error) {
	for ctx.Err() == nil {
		if b, ok, err := s.Poll(); ok || err != nil {
			return b, err
		}
		select {
		case <-s.ready:
		case <-ctx.Done():
		}
	}
	return Batch{}, ctx.Err()
}

// Poll is Next without waiting: ok is false if there is no batch yet. It does a
// bounded amount of work, and calls Notify if more remains.
func (s *Subscription) Poll() (b Batch, ok bool, err error) {
	h := s.hub
	h.mu.Lock()
	if s.closed || h.closed != nil {
		defer h.mu.Unlock()
		return Batch{}, false, cmp.Or(h.closed, ErrClosed)
	}
	behind, from, changes := s.behind, s.next, s.buffer
	var through mvcc.Revision
	if !behind {
		through, b.Progress = h.store.Revision(), s.progress
		s.buffer, s.buffered, s.progress = nil, 0, false
		s.next = max(s.next, through+1)
	}
	h.mu.Unlock()

	if behind {
		if changes, through, err = s.readHistory(from); err != nil {
			return Batch{}, false, err
		}
	}
	b.Revision, b.Events = int64(through), make([]*Event, len(changes))
	for i, c := range changes {
		if b.Events[i], err = c.event(h.store, s.opts.PrevKV); err != nil {
			return Batch{}, false, err
		}
	}
	return b, len(changes) > 0 || b.Progress, nil
}

func (s *Subscription) readHistory(from mvcc.Revision) (changes []*change, through mvcc.Revision, err error) {
	h := s.hub
	kvs, through, err := h.store.Changes(s.span, from, historyBudget)
	if errors.Is(err, mvcc.ErrCompacted) {
		return nil, 0, &CompactedError{int64(h.store.Compacted())}
	} else if err != nil {
		return nil, 0, err
	}
	for _, kv := range kvs {
		if c := newChange(kv); s.wants(c) {
			changes = append(changes, c)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	s.next = max(from, through+1)
	if s.behind = s.next <= h.store.Revision(); s.behind || s.progress {
		s.wake()
	}
	return changes, through, nil
}

func (s *Subscription) wants(c *change) bool {
	if c.plain.Type == mvccpb.DELETE {
		return !s.opts.NoDelete
	}
	return !s.opts.NoPut
}

func (s *Subscription) offer(c *change) {
	if s.behind || c.revision() < s.next || !s.wants(c) {
		return
	}
	s.buffer = append(s.buffer, c)
	if s.buffered += c.size(); s.buffered > maxBuffered {
		s.fallBehind(c.revision())
	} else if len(s.buffer) == 1 {
		s.wake()
	}
}

// fallBehind drops the buffer. Nothing outside it is owed before revision next.
func (s *Subscription) fallBehind(next mvcc.Revision) {
	if len(s.buffer) > 0 {
		next = s.buffer[0].revision()
	}
	s.next, s.behind, s.buffer, s.buffered = max(s.next, next), true, nil, 0
	s.wake()
}

func (s *Subscription) wake() {
	if s.opts.Notify != nil {
		s.opts.Notify()
	}
	s.ready.Raise()
}
