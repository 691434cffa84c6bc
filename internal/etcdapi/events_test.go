package etcdapi

import (
	"math/rand/v2"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store/watch"
)

func TestEventsAreEncodedAsTheirWholeResponse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		r := &eventsResponse{head: &pb.WatchResponse{Header: &pb.ResponseHeader{ClusterId: random.Uint64()}, WatchId: random.Int64()}}
		for range 1 + random.IntN(6) {
			r.events = append(r.events, &watch.Event{Kv: &mvccpb.KeyValue{ModRevision: random.Int64(), Value: make([]byte, random.IntN(2*minSharedEvent))}})
		}
		got := &pb.WatchResponse{}
		if must.Pass(t, proto.Unmarshal(must.Get(r.encode()).Materialize(), got)); !proto.Equal(got, r.whole()) {
			t.Fatalf("got %v, want %v", got, r.whole())
		}
	}
}
