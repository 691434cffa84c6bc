//go:build slow

package store

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

var earlier = flag.String("earlier", "", "the last release's binary; by default it is built from this repository's history")

const lastRelease = "a834038"

func earlierKeelson(t *testing.T) string {
	if *earlier != "" {
		return *earlier
	}
	dir := t.TempDir()
	archive, binary := filepath.Join(dir, "source.tar"), filepath.Join(dir, "keelson")
	harness.Run(t, exec.Command("git", "-C", "../..", "archive", "-o", archive, lastRelease))
	harness.Run(t, exec.Command("tar", "-C", dir, "-xf", archive))
	harness.Run(t, exec.Command("go", "build", "-C", dir, "-o", binary, "./cmd/keelson"))
	return binary
}

// load writes through all members, and remembers what was acknowledged.
type load struct {
	client *clientv3.Client
	count  atomic.Int64
	mu     sync.Mutex
	acked  map[string]int64 // The revision of each key.
}

func valueOf(key string) string { return strings.Repeat(key, 2000) }

func (l *load) write(ctx context.Context, writer int) {
	for i := 0; ctx.Err() == nil; i++ {
		key := fmt.Sprintf("/load/%d/%d", writer, i)
		request, cancel := context.WithTimeout(ctx, 3*time.Second)
		resp, err := l.client.Txn(request).If(clientv3.Compare(clientv3.Version(key), "=", 0)).Then(clientv3.OpPut(key, valueOf(key)), clientv3.OpGet(key)).Commit()
		if cancel(); err == nil && resp.Succeeded {
			l.mu.Lock()
			l.acked[key] = resp.Header.Revision
			l.mu.Unlock()
			l.count.Add(1)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (l *load) await(t *testing.T, writes int64) {
	goal := l.count.Load() + writes
	harness.Eventually(t, "more writes", func() error {
		if done := l.count.Load(); done < goal {
			return fmt.Errorf("%d of %d are acknowledged", done, goal)
		}
		return nil
	})
}

// The members go to this build one at a time. While they differ, each leads for a time, and a lease is kept alive through each.
func TestRollingUpgradeLosesNothing(t *testing.T) {
	members := startClusterOf(t, earlierKeelson(t), 3)
	var urls []string
	for _, m := range members {
		urls = append(urls, m.url)
	}
	l := &load{client: must.Get(clientv3.New(clientv3.Config{Endpoints: urls, Logger: zap.NewNop()})), acked: map[string]int64{}}
	defer func() { _ = l.client.Close() }()
	lease := must.Get(l.client.Grant(t.Context(), 600)).ID
	first := must.Get(l.client.Put(t.Context(), "/leased", "v", clientv3.WithLease(lease))).Header.Revision + 1
	events := l.client.Watch(t.Context(), "/load/", clientv3.WithPrefix(), clientv3.WithRev(first))

	writing, stop := context.WithCancel(t.Context())
	defer stop()
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() { l.write(writing, writer) })
	}
	l.await(t, 1000) // More than a segment of the log, so that there is a flushed state to migrate.
	for i, m := range members {
		m.Signal([]os.Signal{syscall.SIGTERM, syscall.SIGKILL}[i%2])
		l.await(t, 100)
		m.argv[0] = harness.Keelson(t)
		m.start(t)
		m.AwaitOutput("migrated the data directory")
		m.AwaitOutput("ready to serve client requests")
		for _, next := range members {
			handLeadershipTo(t, members, next)
			l.await(t, 100)
			for _, through := range members {
				renew(t, through, int64(lease))
			}
		}
	}
	stop()
	writers.Wait()

	wantEqualHashes(t, members)
	last := must.Get(l.client.Get(t.Context(), "/leased"))
	if len(last.Kvs) != 1 || last.Kvs[0].Lease != int64(lease) {
		t.Errorf("the leased key is %v", last.Kvs)
	}
	for next := first; next <= last.Header.Revision; {
		resp := <-events
		must.Pass(t, resp.Err())
		for _, e := range resp.Events {
			key := string(e.Kv.Key)
			if revision, acked := l.acked[key]; e.Kv.ModRevision != next || e.Kv.Version != 1 || acked && revision != next {
				t.Fatalf("the watch expected revision %d, and got %s at %d, which was acknowledged at %d", next, key, e.Kv.ModRevision, revision)
			}
			next++
		}
	}
	for _, m := range members {
		kv := pb.NewKVClient(dial(t, m.url))
		for key, revision := range l.acked {
			got := must.Get(kv.Range(t.Context(), &pb.RangeRequest{Key: []byte(key), Serializable: true})).Kvs
			if len(got) != 1 || got[0].ModRevision != revision || string(got[0].Value) != valueOf(key) {
				t.Fatalf("%s has lost %s, which was acknowledged at revision %d", m.url, key, revision)
			}
		}
	}
	t.Logf("all %d acknowledged writes are on every member", len(l.acked))
}

func handLeadershipTo(t *testing.T, members []*member, next *member) {
	id := must.Get(pb.NewMaintenanceClient(dial(t, next.url)).Status(t.Context(), &pb.StatusRequest{})).Header.MemberId
	harness.Eventually(t, "a transfer of leadership", func() error {
		leader := leaderOf(t, members)
		if leader == slices.Index(members, next) {
			return nil
		}
		_, err := pb.NewMaintenanceClient(dial(t, members[leader].url)).MoveLeader(t.Context(), &pb.MoveLeaderRequest{TargetID: id})
		return err
	})
}

func renew(t *testing.T, through *member, lease int64) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stream := must.Get(pb.NewLeaseClient(dial(t, through.url)).LeaseKeepAlive(ctx))
	must.Pass(t, stream.Send(&pb.LeaseKeepAliveRequest{ID: lease}))
	if resp, err := stream.Recv(); err != nil || resp.TTL <= 0 {
		t.Fatalf("a renewal through %s gave %v, %v", through.url, resp, err)
	}
}
