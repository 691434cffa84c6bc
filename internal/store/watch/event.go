package watch

import (
	"slices"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// Event is one change to one key.
type Event struct {
	Type mvccpb.Event_EventType
	// Kv holds only Key and ModRevision for a deletion.
	Kv *mvccpb.KeyValue
	// PrevKv is nil unless it was asked for, the key existed, and that version is not compacted.
	PrevKv *mvccpb.KeyValue

	encode  sync.Once
	encoded []byte
	joined  atomic.Pointer[joining]
}

// Proto returns the event as etcd's message.
func (e *Event) Proto() *mvccpb.Event { return &mvccpb.Event{Type: e.Type, Kv: e.Kv, PrevKv: e.PrevKv} }

// Encoded returns Proto in wire format. All subscribers get the same bytes.
func (e *Event) Encoded() []byte {
	e.encode.Do(func() {
		e.encoded, _ = proto.Marshal(e.Proto()) // Only strings can fail to encode, and it has none.
	})
	return e.encoded
}

// joining is some events in one piece. The first of them keeps it.
type joining struct {
	events []*Event
	bytes  func() []byte
}

// Join returns what join makes of events, and calls it once for all subscribers who have just those events.
// It returns nil if others have joined different events from the same first one.
// The events must be of one revision, so that an event keeps no later one in memory.
func Join(events []*Event, join func([]*Event) []byte) []byte {
	first := &events[0].joined
	if first.Load() == nil {
		own := slices.Clone(events) // The caller's may go on into later revisions.
		first.CompareAndSwap(nil, &joining{own, sync.OnceValue(func() []byte { return join(own) })})
	}
	if shared := first.Load(); slices.Equal(shared.events, events) {
		return shared.bytes()
	}
	return nil
}

// change is an event in its two forms. The previous value is read when the
// first subscriber wants it, and not by the apply loop.
type change struct {
	plain    Event
	load     sync.Once
	withPrev *Event
	err      error
}

func newChange(kv *mvccpb.KeyValue) *change {
	c := &change{plain: Event{Type: mvccpb.PUT, Kv: kv}}
	if kv.Version == 0 {
		c.plain.Type = mvccpb.DELETE
	}
	return c
}

func (c *change) revision() mvcc.Revision { return mvcc.Revision(c.plain.Kv.ModRevision) }

func (c *change) size() int {
	const overhead = 320
	return len(c.plain.Kv.Key) + len(c.plain.Kv.Value) + overhead
}

// run is changes in order. Subscribers share it, so they neither change it nor append in place.
type run struct {
	changes []*change
	size    int
}

func (r *run) add(c *change) { r.changes, r.size = append(r.changes, c), r.size+c.size() }

func (c *change) event(store *mvcc.Store, wantPrev bool) (*Event, error) {
	kv := c.plain.Kv
	if !wantPrev || kv.CreateRevision == kv.ModRevision {
		return &c.plain, nil
	}
	c.load.Do(func() {
		c.withPrev = &Event{Type: c.plain.Type, Kv: kv}
		c.withPrev.PrevKv, c.err = store.Previous(kv.Key, c.revision())
	})
	return c.withPrev, c.err
}
