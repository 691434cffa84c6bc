package mvcc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// Query selects keys as they were at a revision.
type Query struct {
	Span     Span
	Revision int64
	Limit    int64 // 0 means all.
	// Match, if set, sees each key without its value. Keys that it refuses count toward the total only.
	Match     func(*mvccpb.KeyValue) bool
	KeysOnly  bool
	CountOnly bool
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
	if err != nil || len(wants) == 0 {
		s.mu.RUnlock()
		return kvs, total, err
	}
	c, err := s.openCursor()
	s.mu.RUnlock()
	if err != nil {
		return nil, 0, err
	}
	defer c.Close()
	return kvs, total, readValues(c.iter, wants)
}

// find answers q from the index.
func (s *Store) find(q Query, newest int64) (kvs []*mvccpb.KeyValue, wants []wanted, total int64, err error) {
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
		kv := v.keyValue([]byte(h.key))
		if q.Match != nil && !q.Match(kv) {
			return true
		}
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

// nearby is how many revisions may lie between two values of one run.
const nearby = 4

// readValues reads runs of neighbours in the order of the disk, so that they share blocks. It takes the last run first:
// asked to seek forward, Pebble tries a few steps before it uses its index, and so loads blocks that no one wants.
func readValues(it *pebble.Iterator, wants []wanted) error {
	if len(wants) == 0 {
		return nil
	}
	slices.SortFunc(wants, func(a, b wanted) int { return a.at.compare(b.at) })
	// The bounds keep Pebble from opening a table at every other level.
	keys, last := make([]byte, 0, 2*positionKeyLen), wants[len(wants)-1].at
	keys = position{last.revision, last.step + 1}.appendKey(wants[0].at.appendKey(keys, spaceValues), spaceValues)
	it.SetBounds(keys[:positionKeyLen], keys[positionKeyLen:])
	for start := len(wants) - 1; start >= 0; start-- {
		if start > 0 && wants[start].at.revision-wants[start-1].at.revision <= nearby {
			continue
		}
		if err := readRun(it, wants[start:], keys); err != nil {
			return err
		}
		wants = wants[:start]
	}
	return nil
}

func readRun(it *pebble.Iterator, run []wanted, key []byte) error {
	for _, w := range run {
		key = w.at.appendKey(key[:0], spaceValues)
		if !it.SeekGE(key) || !bytes.Equal(it.Key(), key) {
			return cmp.Or(it.Error(), fmt.Errorf("the value of revision %d is missing", w.at.revision))
		}
		value, err := it.ValueAndErr()
		if err != nil {
			return err
		}
		w.kv.Value = bytes.Clone(value)
	}
	return nil
}

// Previous returns what key held just before rev, or nil if that is nothing or has been compacted.
func (s *Store) Previous(key []byte, rev int64) (*mvccpb.KeyValue, error) {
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
func (s *Store) Changes(span Span, from int64, budget int) (changes []*mvccpb.KeyValue, through int64, err error) {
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
	var last int64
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
	return changes, through, readValues(c.iter, wants)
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
