package machine

import (
	"bytes"
	"cmp"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// holds reports whether c is true of every key in its range. No key counts as one with all numbers zero and no value.
//
// Every member decides a comparison, and again at each replay. So it stops at the first key that
// fails, keeps no key that has passed, and reads a value only where the index can't decide.
func holds(keys keySpace, c *pb.Compare) (bool, error) {
	q := mvcc.Query{Span: mvcc.SpanOf(c.Key, c.RangeEnd), Revision: keys.Revision(), Limit: 1, KeysOnly: true}
	var found, failed bool
	q.Match = func(key mvcc.Meta) bool {
		passes, decided := decideFromIndex(c, key)
		found, failed = true, decided && !passes
		return !passes
	}
	for {
		kvs, _, err := keys.Range(q)
		switch {
		case err != nil || failed:
			return false, err
		case !found:
			passes, _ := decideFromIndex(c, mvcc.Meta{})
			return passes && c.Target != pb.Compare_VALUE, nil
		case len(kvs) == 0:
			return true, nil
		}
		if kvs, err = current(keys, kvs[0].Key, nil, true); err != nil || !satisfies(c, bytes.Compare(kvs[0].Value, c.GetValue())) {
			return false, err
		}
		q.Span.From = string(kvs[0].Key) + "\x00"
	}
}

func decideFromIndex(c *pb.Compare, key mvcc.Meta) (passes, decided bool) {
	var order int
	switch c.Target {
	case pb.Compare_VERSION:
		order = cmp.Compare(key.Version, c.GetVersion())
	case pb.Compare_CREATE:
		order = cmp.Compare(int64(key.CreateRevision), c.GetCreateRevision())
	case pb.Compare_MOD:
		order = cmp.Compare(int64(key.ModRevision), c.GetModRevision())
	case pb.Compare_LEASE:
		order = cmp.Compare(key.Lease, c.GetLease())
	case pb.Compare_VALUE:
		size := int64(len(c.GetValue()))
		order = cmp.Compare(key.ValueSize, size)
		sizesDecide := size == 0 || order != 0 && (c.Result == pb.Compare_EQUAL || c.Result == pb.Compare_NOT_EQUAL)
		if !sizesDecide {
			return false, false
		}
	}
	return satisfies(c, order), true
}

func satisfies(c *pb.Compare, order int) bool {
	switch c.Result {
	case pb.Compare_EQUAL:
		return order == 0
	case pb.Compare_NOT_EQUAL:
		return order != 0
	case pb.Compare_GREATER:
		return order > 0
	case pb.Compare_LESS:
		return order < 0
	}
	return true
}
