package storage

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

// A scriptedMember answers as a test says. The real stores and their failures are in compat/apiserver.
type scriptedMember struct {
	pb.UnimplementedKVServer
	pb.UnimplementedMaintenanceServer
	pb.UnimplementedWatchServer
	release string
	watch   func(*pb.WatchCreateRequest) []*pb.WatchResponse
	calls   atomic.Int64
	answer  func(ctx context.Context, call int64) error
}

func (m *scriptedMember) header(ctx context.Context) (*pb.ResponseHeader, error) {
	call := m.calls.Add(1)
	return &pb.ResponseHeader{Revision: call}, m.answer(ctx, call)
}

func (m *scriptedMember) Range(ctx context.Context, _ *pb.RangeRequest) (*pb.RangeResponse, error) {
	header, err := m.header(ctx)
	return &pb.RangeResponse{Header: header}, err
}

func (m *scriptedMember) Txn(ctx context.Context, _ *pb.TxnRequest) (*pb.TxnResponse, error) {
	header, err := m.header(ctx)
	return &pb.TxnResponse{Header: header}, err
}

func (m *scriptedMember) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	return &pb.StatusResponse{Version: m.release}, nil
}

func (m *scriptedMember) Watch(stream pb.Watch_WatchServer) error {
	request, err := stream.Recv()
	for _, answer := range m.watch(request.GetCreateRequest()) {
		err = errors.Join(err, stream.Send(answer))
	}
	<-stream.Context().Done()
	return err
}

func answering(err error) *scriptedMember {
	return &scriptedMember{answer: func(context.Context, int64) error { return err }}
}

func connect(t *testing.T, members ...*scriptedMember) *Remote {
	cfg := RemoteConfig{Logger: slog.New(slog.DiscardHandler)}
	for _, m := range members {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := grpc.NewServer()
		pb.RegisterKVServer(server, m)
		pb.RegisterMaintenanceServer(server, m)
		pb.RegisterWatchServer(server, m)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		cfg.Endpoints = append(cfg.Endpoints, "http://"+listener.Addr().String())
	}
	remote, err := NewRemote(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(remote.Close)
	return remote
}

func TestAWriteIsSentAgainOnlyIfItCannotHaveArrived(t *testing.T) {
	for failure, sentAgain := range map[error]bool{
		rpctypes.ErrGRPCNoLeader:               true,
		rpctypes.ErrGRPCNotSupportedForLearner: true,
		rpctypes.ErrGRPCTimeout:                false,
		rpctypes.ErrGRPCLeaderChanged:          false,
		rpctypes.ErrGRPCNoSpace:                false,
	} {
		_, err := connect(t, answering(failure), answering(nil)).Txn(t.Context(), &pb.TxnRequest{})
		if sentAgain && err != nil || !sentAgain && !errors.Is(err, rpctypes.Error(failure)) {
			t.Errorf("after %v: got %v", failure, err)
		}
	}
}

func TestReadsLeaveASilentMember(t *testing.T) {
	silent := &scriptedMember{answer: func(ctx context.Context, _ int64) error {
		<-ctx.Done()
		return ctx.Err()
	}}
	if _, err := connect(t, silent, answering(rpctypes.ErrGRPCNoLeader), answering(nil)).Range(t.Context(), &pb.RangeRequest{}); err != nil {
		t.Error(err)
	}
}

func TestCallersShareARevisionButNeverOneThatWasAskedBeforeThem(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	m := &scriptedMember{answer: func(_ context.Context, call int64) error {
		if call == 1 {
			close(arrived)
			<-release
		}
		return nil
	}}
	remote := connect(t, m)
	remote.joinRead()
	<-arrived
	late := make([]*revisionRead, 100)
	var joined sync.WaitGroup
	for i := range late {
		joined.Go(func() { late[i] = remote.joinRead() })
	}
	joined.Wait()
	close(release)
	for _, read := range late {
		if <-read.done; read.revision != 2 || read.err != nil {
			t.Fatalf("got revision %d and %v, want the second read's", read.revision, read.err)
		}
	}
}

func TestProgressIsNotTakenFromAnEtcdThatReportsItEarly(t *testing.T) {
	put := func(key string, revision int64) *pb.WatchResponse {
		return &pb.WatchResponse{Events: []*mvccpb.Event{{Kv: &mvccpb.KeyValue{Key: []byte(key), ModRevision: revision}}}}
	}
	progress := &pb.WatchResponse{Header: &pb.ResponseHeader{Revision: 3}}
	for release, answersByKey := range map[string]map[string][]*pb.WatchResponse{
		"3.5.12": {"\x00": {progress, put("/ours/a", 2), put("/theirs/b", 3)}},
		"3.5.13": {"/ours/": {put("/ours/a", 2), progress}},
	} {
		m := &scriptedMember{release: release, watch: func(create *pb.WatchCreateRequest) []*pb.WatchResponse {
			return append(answersByKey[string(create.GetKey())], &pb.WatchResponse{Canceled: true})
		}}
		feed := New(connect(t, m), "/ours").Follow(1)
		for _, want := range []struct{ events, revision int }{{1, 2}, {0, 3}} {
			if got, err := feed.Next(t.Context()); err != nil || len(got.Events) != want.events || got.Revision != int64(want.revision) {
				t.Fatalf("on %s: got %v and %v, want %+v", release, got, err, want)
			}
		}
		feed.Close()
	}
}

func TestEndpointsAreChecked(t *testing.T) {
	for _, endpoint := range []string{"", "http://no-port", "ftp://host:1"} {
		if _, err := NewRemote(RemoteConfig{Endpoints: []string{endpoint}}); err == nil {
			t.Errorf("%q was taken", endpoint)
		}
	}
}

// Whoever has opened a feed goes on to read, perhaps from a store that is then replaced by one at the same revision.
func TestAnOpenFeedDoesNotTrustAStoreAfterABreak(t *testing.T) {
	m := answering(nil)
	m.release, m.watch = "3.7.4", func(*pb.WatchCreateRequest) []*pb.WatchResponse { return nil }
	remote := connect(t, m)
	if err := remote.Follow(Changes{Key: []byte("a"), End: []byte("b"), After: 1000}).Open(t.Context()); !errors.Is(err, ErrRewound) {
		t.Errorf("on a store that is behind, got %v", err)
	}
	feed := remote.Follow(Changes{Key: []byte("a"), End: []byte("b"), After: 1})
	if err := feed.Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	feed.(*remoteFeed).hangUp()
	if _, err := feed.Next(t.Context()); !errors.Is(err, errUnproven) {
		t.Errorf("after a break, got %v", err)
	}
}
