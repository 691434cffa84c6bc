package daemon

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/metadata"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store"
)

func TestJoinAsLearnerThenLoseQuorum(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	a, b := newMember(t, "a", "unix").start().ready(), newMember(t, "b", "unix")
	cluster, kv := pb.NewClusterClient(a.connect()), pb.NewKVClient(b.connect())
	must.Get(pb.NewKVClient(a.connect()).Put(ctx, &pb.PutRequest{Key: all}))
	added := must.Get(cluster.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{b.peerURL()}, IsLearner: true})).Member
	b.start("--initial-cluster-state=existing", "--initial-cluster=a="+a.peerURL()+",b="+b.peerURL()).ready()

	if got := must.Get(kv.Range(ctx, &pb.RangeRequest{Key: all, Serializable: true})).Count; got != 1 {
		t.Errorf("the learner has %d keys", got)
	}
	wantRefusal(t, failure(kv.Range(ctx, &pb.RangeRequest{Key: all})), rpctypes.ErrGRPCNotSupportedForLearner)
	wantRefusal(t, failure(must.Get(pb.NewWatchClient(b.connect()).Watch(ctx)).Recv()), rpctypes.ErrGRPCNotSupportedForLearner)
	b.wantHTTP("GET", "http://localhost/readyz", "", "503 ", "[-]non_learner failed")
	eventually(t, func() error { return failure(cluster.MemberPromote(ctx, &pb.MemberPromoteRequest{ID: added.ID})) })
	eventually(t, func() error { return failure(kv.Put(ctx, &pb.PutRequest{Key: all})) })

	led := metadata.AppendToOutgoingContext(ctx, rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader)
	var stream pb.Watch_WatchClient
	eventually(t, func() error {
		stream = must.Get(pb.NewWatchClient(b.connect()).Watch(led))
		return cmp.Or(stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte("idle")}}}), failure(stream.Recv()))
	})
	must.Do(a.stop())
	wantRefusal(t, failure(stream.Recv()), rpctypes.ErrGRPCNoLeader)
	wantRefusal(t, failure(kv.Put(led, &pb.PutRequest{Key: all})), rpctypes.ErrGRPCNoLeader)
	b.wantHTTP("GET", "http://localhost/health", "", "503 ", "RAFT NO LEADER")
	b.wantHTTP("GET", "http://localhost/livez", "", "200 ")

	must.Do(b.stop())
	b.start("--force-new-cluster").ready()
	must.Get(pb.NewKVClient(b.connect()).Put(led, &pb.PutRequest{Key: all}))
}

func TestEtcdsDirectoryIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	dir, m := t.TempDir(), newMember(t, "a", "unix")
	must.Do(os.MkdirAll(filepath.Join(dir, "member", "wal"), 0o700))
	flags := append(m.flags, "--data-dir", dir, "--auto-tls", "--peer-auto-tls", "--initial-cluster=b=http://127.0.0.1:1,a="+m.peerURL())
	err := Main(t.Context(), "etcd", flags, nil, m, m)
	if refusal, ok := errors.AsType[*store.EtcdDirError](err); !ok || len(refusal.Config.InitialCluster) != 2 {
		t.Errorf("got %#v, want a refusal that knows both members", err)
	}
	if names := must.Get(os.ReadDir(dir)); len(names) != 1 {
		t.Errorf("the directory holds %v", names)
	}
}

func TestCorruptMemberStartsNoWatch(t *testing.T) {
	t.Parallel()
	conn := startMember(t).connect()
	must.Get(pb.NewMaintenanceClient(conn).Alarm(t.Context(), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_CORRUPT}))
	stream := must.Get(pb.NewWatchClient(conn).Watch(t.Context()))
	must.Do(stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: all, StartRevision: 1}}}))
	if resp := must.Get(stream.Recv()); !resp.Canceled || resp.CancelReason != rpctypes.ErrCorrupt.Error() {
		t.Errorf("got %v", resp)
	}
}
