package machine

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// keySpace is what a request reads: the store at one revision, or a write in progress.
type keySpace interface {
	Range(mvcc.Query) ([]*mvccpb.KeyValue, int64, error)
	Revision() mvcc.Revision
	Compacted() mvcc.Revision
}

// pinned is the store at the revision that was current when a read began.
type pinned struct {
	*mvcc.Store
	revision mvcc.Revision
	room     mvcc.Room
}

func (p pinned) Revision() mvcc.Revision { return p.revision }

func (p pinned) Range(q mvcc.Query) ([]*mvccpb.KeyValue, int64, error) {
	q.Room = p.room
	return p.Store.Range(q)
}

// read runs a read at the current revision, and again if a compaction overtakes it.
func read[A any](m *Machine, room mvcc.Room, run func(keySpace) (A, error)) (A, error) {
	for {
		p := pinned{m.kv, m.kv.Revision(), room}
		answer, err := run(p)
		if !errors.Is(err, mvcc.ErrCompacted) || p.Compacted() <= p.revision {
			return answer, translate(err)
		}
	}
}

// Range answers from this member's state, as it is.
func (m *Machine) Range(r *pb.RangeRequest, room mvcc.Room) (*pb.RangeResponse, error) {
	return read(m, room, func(keys keySpace) (*pb.RangeResponse, error) { return answerRange(keys, r) })
}

func answerRange(keys keySpace, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	current := keys.Revision()
	q := mvcc.Query{Span: mvcc.SpanOf(r.Key, r.RangeEnd), Revision: mvcc.Revision(r.Revision), CountOnly: r.CountOnly, Match: revisionFilter(r)}
	if q.Revision <= 0 {
		q.Revision = current
	} else if q.Revision > current {
		return nil, mvcc.ErrFuture
	}
	byValue := r.SortTarget == pb.RangeRequest_VALUE
	q.KeysOnly = r.KeysOnly && !byValue
	// With a target but no order, etcd sorts only the first keys, and so do we.
	cutFirst := r.SortOrder == pb.RangeRequest_NONE && q.Match == nil
	var sortLater func(a, b *mvccpb.KeyValue) int
	switch {
	case r.SortTarget == pb.RangeRequest_KEY:
		q.Descending = r.SortOrder == pb.RangeRequest_DESCEND
	case byValue || cutFirst || r.Limit <= 0:
		sortLater = func(a, b *mvccpb.KeyValue) int { return compareAs(r, sortKeyOf(a), sortKeyOf(b)) }
	default: // The index picks the first, so that only their values are read.
		q.Order = func(a, b mvcc.Meta) int { return compareAs(r, sortKey{Meta: a}, sortKey{Meta: b}) }
	}
	if (cutFirst || sortLater == nil) && r.Limit > 0 && r.Limit < math.MaxInt64 {
		q.Limit = r.Limit + 1
	}
	kvs, total, err := keys.Range(q)
	if err != nil {
		return nil, err
	}
	if sortLater != nil {
		slices.SortStableFunc(kvs, sortLater)
	}
	resp := &pb.RangeResponse{Header: &pb.ResponseHeader{Revision: int64(current)}, Count: total, Kvs: kvs}
	if r.Limit > 0 && int64(len(kvs)) > r.Limit {
		resp.Kvs, resp.More = kvs[:r.Limit], true
	}
	if r.KeysOnly && byValue {
		for _, kv := range resp.Kvs {
			kv.Value = nil
		}
	}
	return resp, nil
}

func revisionFilter(r *pb.RangeRequest) func(mvcc.Meta) bool {
	if r.MinModRevision|r.MaxModRevision|r.MinCreateRevision|r.MaxCreateRevision == 0 {
		return nil
	}
	within := func(rev, low, high int64) bool { return rev >= low && (high == 0 || rev <= high) }
	return func(kv mvcc.Meta) bool {
		return within(int64(kv.ModRevision), r.MinModRevision, r.MaxModRevision) &&
			within(int64(kv.CreateRevision), r.MinCreateRevision, r.MaxCreateRevision)
	}
}

// sortKey is what keys can be sorted by, other than themselves.
type sortKey struct {
	mvcc.Meta
	value []byte
}

func sortKeyOf(kv *mvccpb.KeyValue) sortKey {
	return sortKey{mvcc.Meta{CreateRevision: mvcc.Revision(kv.CreateRevision), ModRevision: mvcc.Revision(kv.ModRevision), Version: kv.Version}, kv.Value}
}

// compareAs compares in the order that r asks for.
func compareAs(r *pb.RangeRequest, a, b sortKey) int {
	if r.SortOrder == pb.RangeRequest_DESCEND {
		a, b = b, a
	}
	switch r.SortTarget {
	case pb.RangeRequest_VERSION:
		return cmp.Compare(a.Version, b.Version)
	case pb.RangeRequest_CREATE:
		return cmp.Compare(a.CreateRevision, b.CreateRevision)
	case pb.RangeRequest_MOD:
		return cmp.Compare(a.ModRevision, b.ModRevision)
	}
	return bytes.Compare(a.value, b.value)
}

// current returns the live keys of a span.
func current(keys keySpace, key, end []byte, withValues bool) ([]*mvccpb.KeyValue, error) {
	kvs, _, err := keys.Range(mvcc.Query{Span: mvcc.SpanOf(key, end), Revision: keys.Revision(), KeysOnly: !withValues})
	return kvs, err
}
