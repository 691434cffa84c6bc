package machine

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
)

func sameKeyValue(a, b *mvccpb.KeyValue) bool { return proto.Equal(a, b) }

func TestLimitCutsTheSortedRange(t *testing.T) {
	m, g := newMachine(t), generator{rand.New(rand.NewPCG(1, 1))}
	for range 1000 {
		apply(t, m, Command{Kind: Put, Request: &pb.PutRequest{Key: fmt.Append(nil, g.IntN(60)), Value: g.value()}}, false)
		r := &pb.RangeRequest{Key: g.key(), RangeEnd: g.end(), SortTarget: pb.RangeRequest_SortTarget(g.IntN(5)), SortOrder: pb.RangeRequest_SortOrder(g.IntN(3))}
		if g.rarely() || r.SortOrder == pb.RangeRequest_NONE { // With neither, only the first keys are sorted.
			r.MinModRevision = 1 + g.Int64N(int64(m.kv.Revision()))
		}
		whole := must.Get(m.Range(r, nil))
		r.Limit = 1 + g.Int64N(8)
		got, want := must.Get(m.Range(r, nil)), whole.Kvs[:min(len(whole.Kvs), int(r.Limit))]
		if !slices.EqualFunc(got.Kvs, want, sameKeyValue) || got.Count != whole.Count || got.More != (len(want) < len(whole.Kvs)) {
			t.Fatalf("%v: got %v of %v", r, got, whole)
		}
	}
}

func TestDeletionOfSeveralPages(t *testing.T) {
	for _, keys := range []int{deletePage, 2*deletePage + 1} {
		m := newMachine(t)
		for i := range keys {
			apply(t, m, Command{Kind: Put, Request: &pb.PutRequest{Key: fmt.Append(nil, "k", i), Value: fmt.Append(nil, i)}}, false)
		}
		apply(t, m, Command{Kind: Put, Request: &pb.PutRequest{Key: []byte("l")}}, false)
		before := must.Get(m.Range(&pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")}, nil))
		result := apply(t, m, Command{Kind: DeleteRange, Request: &pb.DeleteRangeRequest{Key: []byte("k"), RangeEnd: []byte("l"), PrevKv: true}}, true)
		got := result.Response.(*pb.DeleteRangeResponse)
		if cmp.Or(got.Deleted-int64(keys), got.Header.Revision-before.Header.Revision-1, m.kv.Keys()-1) != 0 || !slices.EqualFunc(got.PrevKvs, before.Kvs, sameKeyValue) {
			t.Errorf("of %d keys, %d were deleted at revision %d, %d returned and %d left", keys, got.Deleted, got.Header.Revision, len(got.PrevKvs), m.kv.Keys())
		}
	}
}
