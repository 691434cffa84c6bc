package store_test

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store"
)

// etcd 3.7 leaves the lease out. Earlier releases gave it.
func TestKeysOnlyRangeGivesTheLease(t *testing.T) {
	m := start(t, store.Config{Dir: "/data", FS: vfs.NewMem()})
	must.Get(m.LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: 77, TTL: 600}))
	must.Get(m.Put(ctx, &pb.PutRequest{Key: []byte("k"), Value: []byte("v"), Lease: 77}))
	for _, target := range []pb.RangeRequest_SortTarget{pb.RangeRequest_KEY, pb.RangeRequest_VALUE} {
		read := &pb.RangeRequest{Key: []byte("k"), KeysOnly: true, SortTarget: target}
		txn := must.Get(m.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{
			{Request: &pb.RequestOp_RequestRange{RequestRange: read}},
			{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte("other")}}},
		}}))
		for _, got := range []*pb.RangeResponse{must.Get(m.Range(ctx, read)), txn.Responses[0].GetResponseRange()} {
			if kv := got.Kvs[0]; kv.Lease != 77 || len(kv.Value) > 0 {
				t.Errorf("sorted by %v: got %v", target, kv)
			}
		}
	}
}
