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
}

func (p pinned) Revision() mvcc.Revision { return p.revision }

// read runs a read at the current revision, and again if a compaction overtakes it.
func read[A any](m *Machine, run func(keySpace) (A, error)) (A, error) {
	for {
		p := pinned{m.kv, m.kv.Revision()}
		answer, err := run(p)
		if !errors.Is(err, mvcc.ErrCompacted) || p.Compacted() <= p.revision {
			return answer, translate(err)
		}
	}
}

// Range answers from this member's state, as it is.
func (m *Machine) Range(r *pb.RangeRequest) (*pb.RangeResponse, error) {
	return read(m, func(keys keySpace) (*pb.RangeResponse, error) { return answerRange(keys, r) })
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
	inKeyOrder := r.SortTarget == pb.RangeRequest_KEY && r.SortOrder != pb.RangeRequest_DESCEND
	// With a target but no order, etcd sorts only the first keys, and so do we.
	cutFirst := inKeyOrder || r.SortOrder == pb.RangeRequest_NONE && q.Match == nil
	if cutFirst && r.Limit > 0 && r.Limit < math.MaxInt64 {
		q.Limit = r.Limit + 1
	}
	kvs, total, err := keys.Range(q)
	if err != nil {
		return nil, err
	}
	if !inKeyOrder {
		slices.SortStableFunc(kvs, ordering(r))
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

func ordering(r *pb.RangeRequest) func(a, b *mvccpb.KeyValue) int {
	return func(a, b *mvccpb.KeyValue) int {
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
		case pb.RangeRequest_VALUE:
			return bytes.Compare(a.Value, b.Value)
		}
		return bytes.Compare(a.Key, b.Key)
	}
}

// current returns the live keys of a span.
func current(keys keySpace, key, end []byte, withValues bool) ([]*mvccpb.KeyValue, error) {
	kvs, _, err := keys.Range(mvcc.Query{Span: mvcc.SpanOf(key, end), Revision: keys.Revision(), KeysOnly: !withValues})
	return kvs, err
}
