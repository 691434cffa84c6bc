package mvcc

import (
	"bytes"
	"errors"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// Query selects keys as they were at a revision.
type Query struct {
	Span     Span
	Revision Revision
	Limit    int64 // 0 means all.
	// Match, if set, is asked about each key. Keys that it refuses count toward the total only.
	Match     func(Meta) bool
	KeysOnly  bool
	CountOnly bool
}

// Meta is what the index knows of a key, and so what can be tested without a read from the disk.
type Meta struct {
	CreateRevision, ModRevision Revision
	Version, Lease, ValueSize   int64
}

// wanted is a key whose value is still to be read.
type wanted struct {
	at position
	kv *mvccpb.KeyValue
}

// Range returns the selected keys in order, and how many the span held in all.
func (s *Store) Range(q Query) (kvs []*mvccpb.KeyValue, total int64, err error) {
	s.mu.RLock()
	kvs, wants, total, err := s.find(q, s.Revision())
	if err == nil && s.engine == nil {
		err = ErrClosed
	}
	if err != nil || len(wants) == 0 {
		s.mu.RUnlock()
		return kvs, total, err
	}
	values := s.engine.values.pin() // Before a sweep can remove what was just found.
	s.mu.RUnlock()
	defer values.release()
	return kvs, total, values.fill(wants)
}

// find answers q from the index.
func (s *Store) find(q Query, newest Revision) (kvs []*mvccpb.KeyValue, wants []wanted, total int64, err error) {
	switch {
	case q.Revision > newest:
		return nil, nil, 0, ErrFuture
	case q.Revision < s.compacted:
		return nil, nil, 0, ErrCompacted
	case q.CountOnly:
		return nil, nil, s.index.count(q.Span, q.Revision), nil
	}
	s.index.ascend(q.Span, func(h *history) bool {
		v, live := h.at(q.Revision)
		if !live {
			return true
		}
		total++
		if q.Match != nil && !q.Match(Meta{v.created, v.at.revision, v.number, v.lease, v.size}) {
			return true
		}
		kv := v.keyValue([]byte(h.key))
		kvs = append(kvs, kv)
		if !q.KeysOnly && v.size > 0 {
			wants = append(wants, wanted{v.at, kv})
		}
		if int64(len(kvs)) == q.Limit {
			total = s.index.count(q.Span, q.Revision)
			return false
		}
		return true
	})
	return kvs, wants, total, nil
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

var errEnough = errors.New("enough")

// Changes returns the changes to span from revision from on, in order; a
// deletion has Version 0. It ends with the revision in which it has looked at
// about budget bytes, or with the newest, and returns that revision as through.
func (s *Store) Changes(span Span, from Revision, budget int) (changes []*mvccpb.KeyValue, through Revision, err error) {
	s.mu.RLock()
	through = s.Revision()
	compacted := s.compacted
	c, err := s.openCursor()
	s.mu.RUnlock()
	if err != nil {
		return nil, 0, err
	}
	defer c.Close()
	if from < compacted {
		return nil, 0, ErrCompacted
	}
	if from > through {
		return nil, through, nil
	}
	var wants []wanted
	var last Revision
	lower, upper := position{revision: from}, position{revision: through + 1}
	err = scan(c.iter, lower.appendKey(nil, spaceChanges), upper.appendKey(nil, spaceChanges), func(at, data []byte) error {
		key, v, err := parseChange(at, data)
		if err != nil {
			return err
		}
		if budget <= 0 && v.at.revision > last {
			through = last
			return errEnough
		}
		last = v.at.revision
		budget -= len(data)
		if span.Contains(string(key)) {
			kv := v.keyValue(bytes.Clone(key))
			changes = append(changes, kv)
			budget -= int(v.cost(0))
			if v.size > 0 {
				wants = append(wants, wanted{v.at, kv})
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, 0, err
	}
	return changes, through, c.values.fill(wants)
}

// Leased visits the live keys that have a lease.
func (s *Store) Leased(visit func(key string, lease int64)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.index.ascend(All, func(h *history) bool {
		if lease := h.latest().lease; lease != 0 {
			visit(h.key, lease)
		}
		return true
	})
}
