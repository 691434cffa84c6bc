package archive

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/must"
)

var seed = flag.Uint64("seed", 1, "of the random history")

func keelson(t testing.TB, args ...string) *exec.Cmd {
	return exec.Command(harness.Keelson(t), args...)
}

// startStore runs "keelson store" or etcd on a directory.
func startStore(t testing.TB, command []string, dir string) (*clientv3.Client, string) {
	addresses := must.FreeAddresses(t, 2)
	url := "http://" + addresses[0]
	process := harness.Start(t, exec.Command(command[0], append(command[1:], "--data-dir="+dir, "--unsafe-no-fsync",
		"--listen-client-urls="+url, "--advertise-client-urls="+url, "--listen-peer-urls=http://"+addresses[1])...))
	client := harness.Must(clientv3.New(clientv3.Config{Endpoints: []string{url}, Logger: zap.NewNop()}))(t)
	t.Cleanup(func() { _ = client.Close() })
	process.Await("the store", func() error {
		_, err := client.Get(t.Context(), "any")
		return err
	})
	return client, url
}

func stores(t testing.TB) map[string][]string {
	return map[string][]string{"etcd": {harness.Reference(t, "etcd")}, "keelson": {harness.Keelson(t), "store"}}
}

// awaitArchive waits until the archive holds this moment.
func awaitArchive(t testing.TB, location string) {
	t.Helper()
	now := time.Now()
	harness.Eventually(t, "the archive", func() error {
		var status archive.Status
		out, err := keelson(t, "archive", "status", location, "-o", "json").Output()
		if err = cmp.Or(err, json.Unmarshal(out, &status)); err == nil && !status.Spans[len(status.Spans)-1].To.After(now) {
			return fmt.Errorf("it is behind: %s", out)
		}
		return err
	})
}

func TestMomentsInAFolder(t *testing.T) {
	for name, command := range stores(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testMoments(t, command, t.TempDir(), func(time.Duration) {})
		})
	}
}

// testMoments kills the follower and interrupts the storage while a store changes, and restores random moments to etcd.
func testMoments(t *testing.T, command []string, location string, outage func(time.Duration)) {
	ctx, random := t.Context(), rand.New(rand.NewPCG(*seed, 0))
	live, url := startStore(t, command, t.TempDir())
	follow := func() *harness.Process {
		return harness.Start(t, keelson(t, "archive", "follow", location, "--endpoints", url))
	}
	follower := follow()
	awaitArchive(t, location)
	lease := harness.Must(live.Grant(ctx, 900))(t).ID
	harness.Must(live.UserAdd(ctx, "ann", "secret"))(t)
	for range 300 {
		key := fmt.Sprint("/k/", random.IntN(40))
		switch luck := random.IntN(100); {
		case luck == 0:
			follower.Signal(syscall.SIGKILL)
			follower = follow()
		case luck == 1:
			outage(time.Second)
		case luck < 12:
			harness.Must(live.Delete(ctx, key, clientv3.WithPrefix()))(t)
		case luck < 30:
			harness.Must(live.Put(ctx, key, "leased", clientv3.WithLease(lease)))(t)
		default:
			harness.Must(live.Put(ctx, key, fmt.Sprint(random.Uint64())))(t)
		}
		time.Sleep(10 * time.Millisecond)
	}
	awaitArchive(t, location)
	awaitArchive(t, location) // Users are stored beside the changes, and a moment later.
	harness.Run(t, keelson(t, "archive", "status", location, "--verify"))

	last := harness.Must(live.Get(ctx, "any"))(t).Header.Revision
	for _, revision := range []int64{2 + random.Int64N(last-1), 2 + random.Int64N(last-1), last} {
		file, dir := filepath.Join(t.TempDir(), "moment.db"), filepath.Join(t.TempDir(), "data")
		export := keelson(t, "archive", "export", location, file)
		if revision != last {
			export.Args = append(export.Args, "--at", fmt.Sprint(revision))
		}
		harness.Run(t, export)
		harness.Run(t, exec.Command(harness.Reference(t, "etcdutl"), "snapshot", "restore", file, "--data-dir", dir))
		restored, _ := startStore(t, stores(t)["etcd"], dir)
		got := harness.Must(restored.Get(ctx, "/", clientv3.WithPrefix()))(t)
		want := harness.Must(live.Get(ctx, "/", clientv3.WithPrefix(), clientv3.WithRev(revision)))(t)
		if got.Header.Revision != revision || !slices.EqualFunc(got.Kvs, want.Kvs, func(a, b *mvccpb.KeyValue) bool { return proto.Equal(a, b) }) {
			t.Errorf("revision %d came back as %d, with\n%v\nand not\n%v", revision, got.Header.Revision, got.Kvs, want.Kvs)
		}
		if revision != last {
			continue
		}
		if ttl := harness.Must(restored.TimeToLive(ctx, lease))(t).GrantedTTL; ttl != 900 {
			t.Errorf("the lease came back with a TTL of %d", ttl)
		}
		if users := harness.Must(restored.UserList(ctx))(t).Users; !slices.Equal(users, []string{"ann"}) {
			t.Errorf("the users came back as %v", users)
		}
	}
}
