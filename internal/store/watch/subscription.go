package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/wake"
)

// maxBuffered is how many bytes of events wait for one subscriber before it is sent to history. The largest run doesn't
// count: one transaction may be larger than any limit, and history would only give each subscriber a copy of its own.
const maxBuffered = 4 << 20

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
	// Notify, if set, takes the place of Next. It is called when Poll may have something new,
	// so that one goroutine can serve many subscriptions. It must not block or call the hub.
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
	group   *group
	created mvcc.Revision
	notify  func()
	ready   wake.Signal // Nil if there is a notify.

	prevKV, noPut, noDelete bool

	// Guarded by hub.mu.
	behind   bool // Events come from history and not from Publish.
	progress bool
	closed   bool
	place    int           // Among the group's subscribers.
	next     mvcc.Revision // No event before this revision is still owed, but for those in buffer.
	buffer   run
	largest  int // The size of the largest run that went into buffer.
}

// Subscribe starts a subscription, which must be closed.
func (h *Hub) Subscribe(o Options) *Subscription {
	s := &Subscription{hub: h, notify: o.Notify, prevKV: o.PrevKV, noPut: o.NoPut, noDelete: o.NoDelete, next: mvcc.Revision(o.Start)}
	if s.notify == nil {
		s.ready = wake.New()
	}
	span := mvcc.SpanOf(o.Key, o.End)
	h.mu.Lock()
	defer h.mu.Unlock()
	s.created = h.store.Revision()
	if o.Start <= 0 {
		s.next = s.created + 1
	}
	h.spans.add(s, span)
	h.all++
	if s.setBehind(s.next <= s.created); s.behind {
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
		s.setBehind(false)
		s.closed, s.buffer = true, run{}
		s.hub.all--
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
	behind, from, changes := s.behind, s.next, s.buffer.changes
	var through mvcc.Revision
	if !behind {
		through, b.Progress = h.store.Revision(), s.progress
		s.buffer, s.largest, s.progress = run{}, 0, false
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
		if b.Events[i], err = c.event(h.store, s.prevKV); err != nil {
			return Batch{}, false, err
		}
	}
	return b, len(changes) > 0 || b.Progress, nil
}

func (s *Subscription) readHistory(from mvcc.Revision) (changes []*change, through mvcc.Revision, err error) {
	h := s.hub
	p, err := h.readPage(s.group.span, from)
	if err != nil {
		return nil, 0, err
	}
	changes = s.filter(run{changes: p.changes}, from).changes
	h.mu.Lock()
	defer h.mu.Unlock()
	// A shared read may have begun before the revision that precedes from. Nothing up to that one is owed either.
	current := h.store.Revision()
	through = max(p.through, min(from-1, current))
	s.next = max(from, through+1)
	if s.setBehind(s.next <= current); s.behind || s.progress {
		s.wake()
	}
	return changes, through, nil
}

// filter returns what the subscriber wants of r from a revision on.
func (s *Subscription) filter(r run, from mvcc.Revision) (wanted run) {
	if len(r.changes) == 0 || !s.noPut && !s.noDelete && r.changes[0].revision() >= from {
		return r
	}
	for _, c := range r.changes {
		deletes := c.plain.Type == mvccpb.DELETE
		if c.revision() >= from && (deletes && !s.noDelete || !deletes && !s.noPut) {
			wanted.add(c)
		}
	}
	return wanted
}

func (s *Subscription) offer(r run) {
	if s.behind {
		return
	}
	switch r = s.filter(r, s.next); {
	case len(r.changes) == 0:
	case len(s.buffer.changes) == 0:
		s.buffer, s.largest = run{slices.Clip(r.changes), r.size}, r.size
		s.wake()
	case s.buffer.size+r.size-max(s.largest, r.size) > maxBuffered:
		s.fallBehind(r.changes[0].revision())
	default:
		s.buffer, s.largest = run{append(s.buffer.changes, r.changes...), s.buffer.size + r.size}, max(s.largest, r.size)
	}
}

// fallBehind drops the buffer. Nothing outside it is owed before revision next.
func (s *Subscription) fallBehind(next mvcc.Revision) {
	if len(s.buffer.changes) > 0 {
		next = s.buffer.changes[0].revision()
	}
	s.next, s.buffer, s.largest = max(s.next, next), run{}, 0
	s.setBehind(true)
	s.wake()
}

func (s *Subscription) setBehind(behind bool) {
	if s.closed || s.behind == behind {
		return
	}
	if s.behind = behind; behind {
		s.hub.behind++
	} else {
		s.hub.behind--
	}
}

func (s *Subscription) wake() {
	if s.notify != nil {
		s.notify()
	} else {
		s.ready.Raise()
	}
}
