package cache

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"weak"
)

const (
	// maxHistoryBytes bounds what one collection keeps for watches that resume and lists that continue. The store has the rest.
	maxHistoryBytes = 32 << 20
	eventOverhead   = 400
)

// An Event is one change. Old is nil for a create, New for a delete.
type Event struct {
	Revision int64
	Old, New *Entry

	mu     sync.Mutex
	frames []sharedFrame // Few: one for each encoding in use.
}

type sharedFrame struct {
	what, variant string
	bytes         weak.Pointer[[]byte]
}

// Last returns the old object under the event's revision, as a watcher that loses sight of it is told.
func (e *Event) Last() *Entry {
	return &Entry{Key: e.Old.Key, Revision: e.Revision, collection: e.Old.collection, source: e.Old}
}

// Shared makes one encoding of the event for all the watchers that want it. It lasts
// until the next garbage collection, so that history doesn't hold every object twice.
func (e *Event) Shared(what, variant string, encode func() ([]byte, error)) ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	at := slices.IndexFunc(e.frames, func(f sharedFrame) bool { return f.what == what && f.variant == variant })
	if at < 0 {
		at, e.frames = len(e.frames), append(e.frames, sharedFrame{what: what, variant: variant})
	}
	if frame := e.frames[at].bytes.Value(); frame != nil {
		return *frame, nil
	}
	frame, err := encode()
	if err != nil {
		return nil, err
	}
	e.frames[at].bytes = weak.Make(&frame)
	return frame, nil
}

// cost is the memory that the event keeps alive beyond the current objects.
func (e *Event) cost() int {
	if e.Old == nil {
		return eventOverhead
	}
	return eventOverhead + int(e.Old.size)
}

// ExpiredError says that the changes after a revision are no longer all known.
type ExpiredError struct{ Asked, Oldest int64 }

func (e *ExpiredError) Error() string {
	return fmt.Sprintf("too old resource version: %d (%d)", e.Asked, e.Oldest)
}

// history holds every change after floor.
type history struct {
	events []*Event
	floor  int64
	bytes  int
}

func (h *history) add(event *Event) {
	h.events = append(h.events, event)
	h.bytes += event.cost()
	for h.bytes > maxHistoryBytes {
		h.dropUpTo(h.events[0].Revision)
	}
}

func (h *history) dropUpTo(revision int64) {
	for len(h.events) > 0 && h.events[0].Revision <= revision {
		h.floor = h.events[0].Revision
		h.bytes -= h.events[0].cost()
		h.events[0] = nil
		h.events = h.events[1:]
	}
}

func (h *history) after(revision int64) []*Event {
	first, _ := slices.BinarySearchFunc(h.events, revision+1, func(e *Event, r int64) int { return cmp.Compare(e.Revision, r) })
	return h.events[first:]
}
