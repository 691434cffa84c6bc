package mvcc

import (
	"bytes"
	"errors"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// Query selects keys as they were at a revision.
type Query struct {
	Span     Span
	Revision Revision
	Limit    int64 // 0 means all.
	// Match, if set, is asked about each key. Keys that it refuses count toward the total only.
	Match func(Meta) bool
	// Descending reverses the order of keys. Order, if set, comes before that of keys. Both apply before the Limit.
	Descending bool
	Order      func(a, b Meta) int
	KeysOnly   bool
	CountOnly  bool
	Room       Room
}

// Room gives the memory that values are read into, for a reader who will soon be done with them. Nil allocates it.
type Room func(size int) []byte

func (r Room) take(size int) []byte {
	if r == nil {
		return make([]byte, size)
	}
	return r(size)
}

// Meta is what the index knows of a key, and so what can be tested without a read from the disk.
type Meta struct {
	CreateRevision, ModRevision Revision
	Version, Lease, ValueSize   int64
}

func (v version) meta() Meta { return Meta{v.created, v.revision, v.number, v.lease, int64(v.size)} }

// entry is a version with its key.
type entry struct {
	key []byte // Part of the index, which must not change meanwhile.
	version
}

// wanted is a key whose value is still to be read.
type wanted struct {
	at position
	kv *mvccpb.KeyValue
}

// selection is an answer without its values.
type selection struct {
	kvs   []*mvccpb.KeyValue
	wants []wanted
}

// add copies key.
func (s *selection) add(key []byte, v version, withValue bool) {
	kv := v.keyValue(bytes.Clone(key))
	if s.kvs = append(s.kvs, kv); withValue && v.size > 0 {
		s.wants = append(s.wants, wanted{v.at(), kv})
	}
}

// frozen is the index and the values of one moment. It holds up no write, and must be released.
type frozen struct {
	root                *node
	values              pin
	revision, compacted Revision
	of                  *index
}

func (s *Store) freeze() (frozen, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.engine == nil {
		return frozen{}, ErrClosed
	}
	return s.freezeLocked(), nil
}

func (s *Store) freezeLocked() frozen {
	return frozen{s.index.freeze(), s.engine.values.pin(), s.Revision(), s.compacted, s.index}
}

func (f frozen) release() {
	f.of.thaw()
	f.values.release()
}

// readable returns why rev can't be read, if it can't.
func readable(rev, compacted, newest Revision) error {
	switch {
	case rev > newest:
		return ErrFuture
	case rev < compacted:
		return ErrCompacted
	}
	return nil
}

// Range returns the selected keys in order, and how many the span held in all.
func (s *Store) Range(q Query) (kvs []*mvccpb.KeyValue, total int64, err error) {
	f, err := s.freeze()
	if err != nil {
		return nil, 0, err
	}
	if err := readable(q.Revision, f.compacted, f.revision); err != nil {
		f.release()
		return nil, 0, err
	}
	return f.answerAndRelease(q)
}

func (f frozen) answerAndRelease(q Query) ([]*mvccpb.KeyValue, int64, error) {
	defer f.values.release()
	found, total := f.root.answer(q)
	f.of.thaw() // Before the disk is read, so that the writer has little to copy.
	return found.kvs, total, f.values.fill(found.wants, q.Room)
}

// answer does all of q that needs no value.
func (n *node) answer(q Query) (found selection, total int64) {
	if q.CountOnly {
		return found, n.count(q.Span, q.Revision)
	}
	best := ranking{order: q.Order, limit: q.Limit}
	empty := func(n *node) bool { return n.live == 0 && n.changed <= q.Revision }
	sawAll := n.walk(q.Span, route{q.Descending, empty}, func(h history) bool {
		v, live := h.at(q.Revision)
		if !live {
			return true
		}
		switch total++; {
		case q.Match != nil && !q.Match(v.meta()):
		case q.Order != nil:
			best.add(entry{h.key, v})
		default:
			found.add(h.key, v, !q.KeysOnly)
			return int64(len(found.kvs)) != q.Limit
		}
		return true
	})
	if !sawAll && !q.Span.Single() {
		total = n.count(q.Span, q.Revision)
	}
	best.cut()
	for _, e := range best.entries {
		found.add(e.key, e.version, !q.KeysOnly)
	}
	return found, total
}

// ranking keeps the first entries in some order, in about twice their room. Of equal ones, those added earlier come first.
type ranking struct {
	order   func(a, b Meta) int
	limit   int64 // 0 keeps all.
	entries []entry
	full    bool // The first limit entries are in order.
}

func (r *ranking) add(e entry) {
	if r.full && r.order(e.meta(), r.entries[r.limit-1].meta()) >= 0 {
		return
	}
	if r.entries = append(r.entries, e); r.limit > 0 && int64(len(r.entries))/2 >= r.limit {
		r.cut()
	}
}

func (r *ranking) cut() {
	slices.SortStableFunc(r.entries, func(a, b entry) int { return r.order(a.meta(), b.meta()) })
	if r.full = r.limit > 0 && int64(len(r.entries)) >= r.limit; r.full {
		r.entries = r.entries[:r.limit]
	}
}

// Previous returns what key held just before rev, or nil if that is nothing or has been compacted.
func (s *Store) Previous(key []byte, rev Revision) (*mvccpb.KeyValue, error) {
	kvs, _, err := s.Range(Query{Span: SpanOf(key, nil), Revision: rev - 1})
	switch {
	case errors.Is(err, ErrCompacted):
		return nil, nil
	case err != nil || len(kvs) == 0:
		return nil, err
	}
	return kvs[0], nil
}

// Leased visits the live keys that have a lease.
func (s *Store) Leased(visit func(key string, lease int64)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.index.root.walk(All, route{}, func(h history) bool {
		if lease := h.latest.lease; lease != 0 {
			visit(string(h.key), lease)
		}
		return true
	})
}
