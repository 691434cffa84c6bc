package store_test

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/memory"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store"
)

func TestSheddingNearTheMemoryLimit(t *testing.T) {
	m := start(t, store.Config{Dir: "/data", FS: vfs.NewMem()})
	for i := range 5 {
		must.Get(m.Put(ctx, &pb.PutRequest{Key: fmt.Append(nil, "k", i), Value: make([]byte, 1<<20)}))
	}
	put := func(key string, compares ...*pb.Compare) *pb.TxnRequest {
		return &pb.TxnRequest{Compare: compares, Failure: []*pb.RequestOp{{}, {Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte(key)}}}}}
	}
	from, to := []byte("k"), []byte("l")
	states := []memory.State{
		{},
		{Limit: 1 << 30},
		{Limit: 1 << 30, Pressure: memory.Short},
		{Limit: 1 << 30, Pressure: memory.Critical},
		{Limit: 1 << 30, Pressure: memory.Critical, Needed: 1 << 30},
	}
	for name, c := range map[string]struct {
		request     proto.Message
		refusedFrom int // An index of states.
	}{
		"a new key":                   {&pb.PutRequest{Key: []byte("new")}, 2},
		"a new key in a transaction":  {put("new"), 2},
		"a change":                    {put("k1"), 3},
		"a lease":                     {&pb.LeaseGrantRequest{TTL: 5}, 3},
		"a large read":                {&pb.RangeRequest{Key: from, RangeEnd: to}, 4},
		"a deletion with its values":  {&pb.DeleteRangeRequest{Key: from, RangeEnd: to, PrevKv: true}, 4},
		"a page":                      {&pb.RangeRequest{Key: from, RangeEnd: to, Limit: 1}, 5},
		"keys only":                   {&pb.RangeRequest{Key: from, RangeEnd: to, KeysOnly: true}, 5},
		"a deletion":                  {&pb.DeleteRangeRequest{Key: from, RangeEnd: to}, 5},
		"the put before a deletion":   {put("k1", store.Overdraft(from)), 5},
		"the put before a compaction": {put("compact_rev_key"), 5},
		"a compaction":                {&pb.CompactionRequest{Revision: 2}, 5},
	} {
		for i, state := range states {
			want := codes.OK
			if i >= c.refusedFrom {
				want = codes.ResourceExhausted
			}
			if err := m.Shed(ctx, c.request, state); status.Code(err) != want {
				t.Errorf("%s at %+v: got %v, want %v", name, state, err, want)
			}
		}
	}
}
