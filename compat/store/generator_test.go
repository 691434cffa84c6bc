package store

import (
	"math/rand/v2"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// generator makes requests that are mostly valid, over so few keys that they collide.
type generator struct {
	*rand.Rand
	revision int64 // The store's.
}

// There are fewer than 12 keys, because only then does etcd's sort keep ties in order.
var keys = []string{"a", "a\x00", "a/1", "a/2", "b", "c", "c/1", "\x00", "\xff"}

const leases = 4

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// rarely is value one time in n, and otherwise zero.
func rarely[T any](g *generator, n int, value T) (zero T) {
	if g.oneIn(n) {
		return value
	}
	return zero
}

func (g *generator) key() []byte {
	if g.oneIn(60) {
		return nil
	}
	return []byte(pick(g, keys...))
}

func (g *generator) end() []byte {
	return []byte(pick(g, "", "", "", "\x00", "\x00", "b", "d", pick(g, keys...)))
}
func (g *generator) value() []byte { return []byte(pick(g, "", "x", "y", "z", "xx")) }
func (g *generator) lease() int64  { return 1 + g.Int64N(leases) }

func (g *generator) someRevision() int64 {
	return pick(g, g.revision, g.revision+1, g.revision-g.Int64N(8), g.revision-g.Int64N(40), g.Int64N(g.revision+3)-1)
}

func (g *generator) read() *pb.RangeRequest {
	return &pb.RangeRequest{
		Key: g.key(), RangeEnd: g.end(), Limit: rarely(g, 3, g.Int64N(5)-1), Revision: rarely(g, 3, g.someRevision()),
		SortOrder:    rarely(g, 3, pb.RangeRequest_SortOrder(g.IntN(3)+rarely(g, 30, 3))),
		SortTarget:   rarely(g, 3, pb.RangeRequest_SortTarget(g.IntN(5))),
		Serializable: g.oneIn(3), KeysOnly: g.oneIn(5), CountOnly: g.oneIn(8),
		MinModRevision: rarely(g, 12, g.someRevision()), MaxModRevision: rarely(g, 12, g.someRevision()),
		MinCreateRevision: rarely(g, 12, g.someRevision()), MaxCreateRevision: rarely(g, 12, g.someRevision()),
	}
}

func (g *generator) put() *pb.PutRequest {
	return &pb.PutRequest{
		Key: g.key(), Value: g.value(), Lease: rarely(g, 4, g.lease()), PrevKv: g.oneIn(2), IgnoreValue: g.oneIn(10), IgnoreLease: g.oneIn(10),
	}
}

func (g *generator) remove() *pb.DeleteRangeRequest {
	return &pb.DeleteRangeRequest{Key: g.key(), RangeEnd: rarely(g, 2, g.end()), PrevKv: g.oneIn(2)}
}

// txn either deletes, or has puts that keep part of a key: etcd can panic on both together.
func (g *generator) txn(depth int, deletes bool) *pb.TxnRequest {
	r := &pb.TxnRequest{Success: g.operations(depth, deletes), Failure: g.operations(depth, deletes)}
	for range g.IntN(3) {
		c := pick(g,
			&pb.Compare{Target: pb.Compare_VERSION, TargetUnion: &pb.Compare_Version{Version: g.Int64N(3)}},
			&pb.Compare{Target: pb.Compare_CREATE, TargetUnion: &pb.Compare_CreateRevision{CreateRevision: rarely(g, 2, g.someRevision())}},
			&pb.Compare{Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: g.someRevision()}},
			&pb.Compare{Target: pb.Compare_VALUE, TargetUnion: &pb.Compare_Value{Value: g.value()}},
			&pb.Compare{Target: pb.Compare_LEASE, TargetUnion: &pb.Compare_Lease{Lease: rarely(g, 2, g.lease())}},
			&pb.Compare{Target: pb.Compare_CompareTarget(g.IntN(5))},
		)
		c.Key, c.RangeEnd, c.Result = g.key(), rarely(g, 3, g.end()), pb.Compare_CompareResult(g.IntN(4))
		r.Compare = append(r.Compare, c)
	}
	return r
}

func (g *generator) operations(depth int, deletes bool) (ops []*pb.RequestOp) {
	for range g.IntN(4) {
		op := &pb.RequestOp{}
		switch kind := g.IntN(6); {
		case kind < 2:
			op.Request = &pb.RequestOp_RequestRange{RequestRange: g.read()}
		case kind == 2 && deletes:
			op.Request = &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: g.remove()}
		case kind == 3 && depth > 0:
			op.Request = &pb.RequestOp_RequestTxn{RequestTxn: g.txn(depth-1, deletes)}
		default:
			put := g.put()
			put.IgnoreValue, put.IgnoreLease = put.IgnoreValue && !deletes, put.IgnoreLease && !deletes
			op.Request = &pb.RequestOp_RequestPut{RequestPut: put}
		}
		ops = append(ops, op)
	}
	return ops
}

func (g *generator) watch() *pb.WatchCreateRequest {
	r := &pb.WatchCreateRequest{
		Key: g.key(), RangeEnd: g.end(), StartRevision: rarely(g, 2, g.someRevision()),
		PrevKv: g.oneIn(2), Fragment: g.oneIn(4), WatchId: rarely(g, 4, 1+g.Int64N(40)),
	}
	for range rarely(g, 3, 1+g.IntN(2)) {
		r.Filters = append(r.Filters, pb.WatchCreateRequest_FilterType(g.IntN(2)))
	}
	return r
}
