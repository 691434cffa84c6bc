package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/net/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/etcdapi/electionpb"
	"github.com/keelson/keelson/internal/etcdapi/lockpb"
	"github.com/keelson/keelson/internal/must"
)

var all = []byte{0}

func watchFrom(ctx context.Context, m *testMember, watches ...*pb.WatchCreateRequest) pb.Watch_WatchClient {
	stream := must.Get(pb.NewWatchClient(m.connect()).Watch(ctx))
	for _, w := range watches {
		must.Do(stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: w}}))
		for !must.Get(stream.Recv()).Created {
		}
	}
	return stream
}

func TestProgressNeitherOvertakesNorTrailsEvents(t *testing.T) {
	t.Parallel()
	const writers, writes = 4, 150
	m := startMember(t)
	kv := pb.NewKVClient(m.connect())
	stream := watchFrom(t.Context(), m, &pb.WatchCreateRequest{Key: all, RangeEnd: all}, &pb.WatchCreateRequest{Key: []byte("k")})
	var writing sync.WaitGroup
	defer writing.Wait()
	for range writers {
		writing.Go(func() {
			for range writes {
				must.Get(kv.Put(t.Context(), &pb.PutRequest{Key: []byte("k")}))
			}
		})
	}
	seen := [2]int64{1, 1}
	for seen[0] < 1+writers*writes {
		must.Do(stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}}))
		resp := must.Get(stream.Recv())
		for ; resp.WatchId != -1; resp = must.Get(stream.Recv()) {
			for _, e := range resp.Events {
				if seen[resp.WatchId]++; e.Kv.ModRevision != seen[resp.WatchId] {
					t.Fatalf("watch %d got revision %d, want %d", resp.WatchId, e.Kv.ModRevision, seen[resp.WatchId])
				}
			}
		}
		if at := resp.Header.Revision; seen != [2]int64{at, at} {
			t.Fatalf("progress at %d, when the watches had seen %v", at, seen)
		}
	}
}

func TestCrowdedStreamGetsEveryEventInOrder(t *testing.T) {
	t.Parallel()
	const watchers, writes = 50, 20
	m := startMember(t)
	stream := watchFrom(t.Context(), m, slices.Repeat([]*pb.WatchCreateRequest{{Key: []byte("k")}}, watchers)...)
	kv := pb.NewKVClient(m.connect())
	for range writes {
		must.Get(kv.Put(t.Context(), &pb.PutRequest{Key: []byte("k")}))
	}
	seen := map[int64]int64{}
	for left := watchers * writes; left > 0; {
		resp := must.Get(stream.Recv())
		for _, event := range resp.Events {
			if seen[resp.WatchId]++; event.Kv.Version != seen[resp.WatchId] {
				t.Fatalf("event %d of watcher %d has version %d", seen[resp.WatchId], resp.WatchId, event.Kv.Version)
			}
			left--
		}
	}
}

func TestIdleWatchIsToldTheRevisionAndEndsWithTheMember(t *testing.T) {
	t.Parallel()
	m := startMember(t, "--watch-progress-notify-interval=100ms")
	stream := watchFrom(t.Context(), m, &pb.WatchCreateRequest{Key: []byte("idle"), ProgressNotify: true})
	must.Do(stream.CloseSend())
	put := must.Get(pb.NewKVClient(m.connect()).Put(t.Context(), &pb.PutRequest{Key: []byte("other")}))
	for must.Get(stream.Recv()).Header.Revision != put.Header.Revision {
	}
	must.Do(m.stop())
	var err error
	for err == nil {
		_, err = stream.Recv()
	}
	if status.Code(err) != codes.Unavailable {
		t.Errorf("the watch ended with %v, which a client doesn't retry", err)
	}
}

func TestLargeRequestsAndAnswers(t *testing.T) {
	t.Parallel()
	const limit, keys = 8 << 10, 30
	m := startMember(t, fmt.Sprint("--max-request-bytes=", limit))
	ctx, kv := t.Context(), pb.NewKVClient(m.connect())
	wantRefusal(t, failure(kv.Put(ctx, &pb.PutRequest{Key: all, Value: make([]byte, limit)})), rpctypes.ErrGRPCRequestTooLarge)
	if _, err := kv.Put(ctx, &pb.PutRequest{Key: all, Value: make([]byte, 1<<20)}); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a huge request gave %v", err)
	}
	for i := range keys {
		must.Get(kv.Put(ctx, &pb.PutRequest{Key: fmt.Append(nil, i), Value: bytes.Repeat([]byte{byte(i)}, limit/3)}))
	}

	for _, most := range []int64{0, 5, 25, keys} {
		r := &pb.RangeRequest{Key: all, RangeEnd: all, Limit: most}
		merged, chunks := &pb.RangeResponse{}, must.Get(kv.RangeStream(ctx, r))
		for chunk, err := chunks.Recv(); !errors.Is(err, io.EOF); chunk, err = chunks.Recv() {
			proto.Merge(merged, must.Get(chunk, err).RangeResponse)
		}
		if !proto.Equal(merged, must.Get(kv.Range(ctx, r))) {
			t.Errorf("with limit %d, the chunks don't add up to the range", most)
		}
	}

	whole := watchFrom(ctx, m, &pb.WatchCreateRequest{Key: all, RangeEnd: all, PrevKv: true})
	pieces := watchFrom(ctx, m, &pb.WatchCreateRequest{Key: all, RangeEnd: all, PrevKv: true, Fragment: true})
	must.Get(kv.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: all, RangeEnd: all}))
	if got := len(must.Get(whole.Recv()).Events); got != keys {
		t.Errorf("one revision's %d events came as %d", keys, got)
	}
	for events := 0; events < keys; {
		resp := must.Get(pieces.Recv())
		if events += len(resp.Events); proto.Size(resp) > limit || resp.Fragment != (events < keys) {
			t.Fatalf("after %d events: %d bytes, fragment %v", events, proto.Size(resp), resp.Fragment)
		}
	}
}

func TestLockIsPassedOnInOrder(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	ctx, conn := t.Context(), m.connect()
	locks, name := lockpb.NewLockClient(conn), []byte("lock")
	queue := watchFrom(ctx, m, &pb.WatchCreateRequest{Key: all, RangeEnd: all})
	results := make(chan error, 1)
	join := func(ctx context.Context, lease int64) {
		must.Get(pb.NewLeaseClient(conn).LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: lease, TTL: 600}))
		go func() { results <- failure(locks.Lock(ctx, &lockpb.LockRequest{Name: name, Lease: lease})) }()
		must.Get(queue.Recv())
	}
	join(ctx, 1)
	must.Do(<-results)

	impatient, giveUp := context.WithCancel(ctx)
	join(impatient, 2)
	join(ctx, 3)
	giveUp()
	if err := <-results; status.Code(err) != codes.Canceled {
		t.Fatalf("while the lock is held, a caller got %v", err)
	}
	if gone := must.Get(queue.Recv()).Events[0]; string(gone.Kv.Key) != "lock/2" {
		t.Fatalf("want the one who gave up to leave the queue, got %v", gone)
	}
	must.Get(locks.Unlock(ctx, &lockpb.UnlockRequest{Key: []byte("lock/1")}))
	must.Do(<-results)
}

func TestElectionIsObserved(t *testing.T) {
	t.Parallel()
	ctx, elections, name := t.Context(), electionpb.NewElectionClient(startMember(t).connect()), []byte("post")
	observed := must.Get(elections.Observe(ctx, &electionpb.LeaderRequest{Name: name}))
	wantValue := func(want string) {
		t.Helper()
		if got := must.Get(observed.Recv()).Kv.Value; string(got) != want {
			t.Fatalf("observed %q, want %q", got, want)
		}
	}
	first := must.Get(elections.Campaign(ctx, &electionpb.CampaignRequest{Name: name, Value: []byte("a")})).Leader
	wantValue("a")
	second := make(chan error)
	go func() {
		second <- failure(elections.Campaign(ctx, &electionpb.CampaignRequest{Name: name, Value: []byte("c")}))
	}()
	must.Get(elections.Proclaim(ctx, &electionpb.ProclaimRequest{Leader: first, Value: []byte("b")}))
	must.Get(elections.Resign(ctx, &electionpb.ResignRequest{Leader: first}))
	must.Do(<-second)
	wantValue("b")
	wantValue("c")
	wantRefusal(t, failure(elections.Proclaim(ctx, &electionpb.ProclaimRequest{Leader: first})), errors.New("election: not leader"))
}

func TestHTTP(t *testing.T) {
	t.Parallel()
	m := startMember(t, "--host-whitelist=localhost", "--max-request-bytes=1000")
	for _, garbage := range []string{"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\xff\xff\xff\xff\xff\xff\xff\xff\xff", "\x16\x03\x01\x00\r\n\r\n", "x"} {
		conn := must.Get(net.Dial("unix", m.socket))
		must.Get(io.WriteString(conn, garbage))
		must.Do(conn.Close())
	}
	const base = "http://localhost"
	m.wantHTTP("POST", base+"/v3/kv/put", `{"key":"YQ==","value":"Yg=="}`, "200 ", `"revision":"2"`)
	m.wantHTTP("POST", base+"/v3/kv/put", `{"key":`, "400 ", `"code":3`)
	m.wantHTTP("POST", base+"/v3/lease/keepalive", `{"ID":1} {"ID":2}`, "200 ", `"ID":"1"`, `"ID":"2"`)
	m.wantHTTP("GET", base+"/health", "", `200 {"health":"true","reason":""}`)
	m.wantHTTP("GET", base+"/readyz?verbose", "", "200 ", "[+]linearizable_read ok")
	m.wantHTTP("GET", base+"/metrics", "", "etcd_server_has_leader 1", "etcd_mvcc_put_total 1", "etcd_disk_wal_fsync_duration_seconds_count",
		`grpc_server_handled_total{grpc_code="OK",grpc_method="Put",grpc_service="etcdserverpb.KV",grpc_type="unary"} 1`)
	m.wantHTTP("GET", base+"/debug/pprof/", "", "404 ")
	m.wantHTTP("GET", "http://other.test/version", "", "421 ")
	if got := must.Get(grpc_health_v1.NewHealthClient(m.connect()).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})); got.Status != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("gRPC health is %v", got)
	}

	socket := must.Get(websocket.NewClient(must.Get(websocket.NewConfig("ws://localhost/v3/watch", base)), must.Get(net.Dial("unix", m.socket))))
	defer func() { _ = socket.Close() }()
	must.Do(websocket.Message.Send(socket, `{"create_request":{"key":"YQ==","start_revision":1}}`))
	for _, want := range []string{`"created":true`, `"value":"Yg=="`} {
		var got string
		if must.Do(websocket.Message.Receive(socket, &got)); !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
}

func TestLockWaiterThatIsSentAwayLeavesTheQueue(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	ctx, conn := t.Context(), m.connect()
	queue, results := watchFrom(ctx, m, &pb.WatchCreateRequest{Key: all, RangeEnd: all}), make(chan error, 1)
	join := func() {
		go func() {
			results <- failure(lockpb.NewLockClient(conn).Lock(ctx, &lockpb.LockRequest{Name: []byte("lock")}))
		}()
		must.Get(queue.Recv())
	}
	join()
	must.Do(<-results)
	join()
	must.Do(m.stop())
	wantRefusal(t, <-results, rpctypes.ErrGRPCStopped)
	if left := must.Get(pb.NewKVClient(m.start().ready().connect()).Range(ctx, &pb.RangeRequest{Key: all, RangeEnd: all})); left.Count != 1 {
		t.Errorf("want only the holder, got %v", left.Kvs)
	}
}
