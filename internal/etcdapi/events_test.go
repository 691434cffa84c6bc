package etcdapi

import (
	"math/rand/v2"
	"slices"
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

func TestWatchersOfALargeRevisionShareItsEncoding(t *testing.T) {
	var events []*watch.Event
	for i := range 3 * minJoinedEvents {
		events = append(events, &watch.Event{Kv: &mvccpb.KeyValue{ModRevision: 7, Key: make([]byte, i)}})
	}
	encode := func(id int64, events []*watch.Event) *byte {
		r, got := &eventsResponse{&pb.WatchResponse{WatchId: id}, events}, &pb.WatchResponse{}
		data := must.Get(r.encode())
		if must.Pass(t, proto.Unmarshal(data.Materialize(), got)); !proto.Equal(got, r.whole()) {
			t.Fatalf("watcher %d gets %d events that differ from its %d", id, len(got.Events), len(events))
		}
		return &data[len(data)-1].ReadOnlyData()[0]
	}
	if encode(1, events) != encode(2, slices.Clone(events)) {
		t.Error("each watcher has a copy")
	}
	if last := events[minJoinedEvents-1]; encode(3, events[:minJoinedEvents]) != &last.Encoded()[0] {
		t.Error("a watcher of other events has its own copy of a large one")
	}
	encode(4, slices.Delete(slices.Clone(events), 5, 6))
	encode(5, append(events[1:], &watch.Event{Kv: &mvccpb.KeyValue{ModRevision: 8}}))
}
