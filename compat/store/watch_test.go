package store

import (
	"context"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/compat/harness"
)

// watchLog is one watch stream, and the events of each of its watches. How they were batched is the server's choice.
type watchLog struct {
	t         *testing.T
	stream    pb.Watch_WatchClient
	responses chan *pb.WatchResponse
	events    map[int64][]*mvccpb.Event
}

func openWatchLog(t *testing.T, conn *grpc.ClientConn) *watchLog {
	w := &watchLog{t, harness.Must(pb.NewWatchClient(conn).Watch(t.Context()))(t), make(chan *pb.WatchResponse), map[int64][]*mvccpb.Event{}}
	go func() {
		defer close(w.responses)
		for resp, err := w.stream.Recv(); err == nil; resp, err = w.stream.Recv() {
			select {
			case w.responses <- resp:
			case <-t.Context().Done():
			}
		}
	}()
	return w
}

// until records events up to the response that is wanted, and returns nil if it takes longer than patience.
func (w *watchLog) until(patience time.Duration, wanted func(*pb.WatchResponse) bool) *pb.WatchResponse {
	for deadline := time.After(patience); ; {
		select {
		case resp, open := <-w.responses:
			if !open {
				w.t.Fatal("the watch stream ended")
			}
			if len(resp.Events) > 0 {
				w.events[resp.WatchId] = append(w.events[resp.WatchId], resp.Events...)
			} else if wanted(resp) {
				return resp
			}
		case <-deadline:
			return nil
		}
	}
}

// answer sends a request, if there is one, and returns the next response that creates or cancels a watch.
func (w *watchLog) answer(r *pb.WatchRequest) (proto.Message, error) {
	if r != nil {
		harness.Must(0, w.stream.Send(r))(w.t)
	}
	resp := w.until(time.Minute, func(resp *pb.WatchResponse) bool { return resp.Created || resp.Canceled })
	if resp == nil {
		w.t.Fatalf("%v: %v", r, context.DeadlineExceeded)
	}
	return resp, nil
}

// catchUp asks again and again, since etcd drops a request for progress while a watch is behind.
func (w *watchLog) catchUp(revision int64) {
	for range 3000 {
		harness.Must(0, w.stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}}))(w.t)
		if w.until(20*time.Millisecond, func(resp *pb.WatchResponse) bool { return resp.WatchId == -1 && resp.Header.Revision == revision }) != nil {
			return
		}
	}
	w.t.Fatalf("no progress up to revision %d", revision)
}

func (c *comparison) createWatch(create *pb.WatchCreateRequest) {
	r := &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}}
	resp := c.same(r, func(i int) (proto.Message, error) { return c.watches[i].answer(r) }).(*pb.WatchResponse)
	if resp.Canceled {
		return
	}
	c.live[resp.WatchId] = true
	if create.StartRevision > 0 && create.StartRevision < c.compacted {
		c.same(r, func(i int) (proto.Message, error) { return c.watches[i].answer(nil) })
		c.cancelWatch(resp.WatchId)
	}
}

func (c *comparison) cancelWatch(id int64) {
	r := &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{WatchId: id}}}
	c.same(r, func(i int) (proto.Message, error) { return c.watches[i].answer(r) })
	delete(c.live, id)
}

// compareEvents relies on a progress notice never overtaking an event.
func (c *comparison) compareEvents() {
	for range 2 { // Past every watch's start, and past every earlier notice.
		ask[pb.PutResponse](c, pb.KV_Put_FullMethodName, &pb.PutRequest{Key: []byte("b")})
	}
	for _, w := range c.watches {
		w.catchUp(c.revision)
	}
	if diff := gocmp.Diff(c.watches[0].events, c.watches[1].events, likeness); diff != "" {
		c.t.Fatalf("seed %d, at revision %d, compacted at %d: events by watch, -etcd +keelson:\n%s", *seed, c.revision, c.compacted, diff)
	}
	for _, w := range c.watches {
		clear(w.events)
	}
}
