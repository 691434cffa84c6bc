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
	"strings"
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

var (
	seed       = flag.Uint64("seed", 1, "of the random history")
	otherEtcds = flag.String("etcds", "", "more builds of etcd to follow, with commas between them")
)

func keelson(t testing.TB, args ...string) *exec.Cmd {
	return exec.Command(harness.Keelson(t), args...)
}

// A store is one or more members of "keelson store" or etcd, and a client of them all.
type store struct {
	*clientv3.Client
	members []*harness.Process
	argvs   [][]string
}

func connect(t testing.TB, urls ...string) *clientv3.Client {
	client := harness.Must(clientv3.New(clientv3.Config{Endpoints: urls, Logger: zap.NewNop()}))(t)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// startStore runs a member on each directory.
func startStore(t testing.TB, command []string, dirs ...string) *store {
	var urls, founders []string
	s, addresses := &store{}, must.FreeAddresses(t, 2*len(dirs))
	for i, dir := range dirs {
		url, peer := "http://"+addresses[2*i], "http://"+addresses[2*i+1]
		urls, founders = append(urls, url), append(founders, fmt.Sprintf("m%d=%s", i, peer))
		s.argvs = append(s.argvs, slices.Concat(command, []string{
			fmt.Sprint("--name=m", i), "--data-dir=" + dir, "--listen-client-urls=" + url, "--advertise-client-urls=" + url,
			"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer,
		}))
	}
	for i := range s.argvs {
		s.argvs[i] = append(s.argvs[i], "--initial-cluster="+strings.Join(founders, ","))
		s.members = append(s.members, harness.Start(t, exec.Command(command[0], s.argvs[i][1:]...)))
	}
	s.Client = connect(t, urls...)
	s.awaitMembers(t)
	return s
}

func (s *store) awaitMembers(t testing.TB) {
	for i, url := range s.Endpoints() {
		client := connect(t, url)
		s.members[i].Await("a member", func() error {
			_, err := client.Get(t.Context(), "any")
			return err
		})
	}
}

func (s *store) restart(t testing.TB, i int) {
	s.members[i].Kill()
	s.members[i] = harness.Start(t, exec.Command(s.argvs[i][0], s.argvs[i][1:]...))
	s.awaitMembers(t)
}

func stores(t testing.TB) map[string][]string {
	commands := map[string][]string{"etcd": {harness.Reference(t, "etcd")}, "keelson": {harness.Keelson(t), "store"}}
	for i, path := range strings.FieldsFunc(*otherEtcds, func(c rune) bool { return c == ',' }) {
		commands[fmt.Sprint("other-etcd-", i)] = []string{path}
	}
	return commands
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
			testMoments(t, startStore(t, command, t.TempDir()), t.TempDir(), func() {})
		})
	}
}

// Each member is killed in turn, so the leader and the one that the follower watches are among them.
func TestMomentsThroughFailovers(t *testing.T) {
	for name, command := range stores(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			live, killed := startStore(t, command, t.TempDir(), t.TempDir(), t.TempDir()), 0
			testMoments(t, live, t.TempDir(), func() {
				live.restart(t, killed%len(live.members))
				killed++
			})
		})
	}
}

// testMoments kills the follower and causes three more faults while a store changes, and restores random moments to etcd.
func testMoments(t *testing.T, live *store, location string, fault func()) {
	ctx, random := t.Context(), rand.New(rand.NewPCG(*seed, 0))
	follow := func() *harness.Process {
		return harness.Start(t, keelson(t, "archive", "follow", location, "--endpoints", strings.Join(live.Endpoints(), ",")))
	}
	follower := follow()
	awaitArchive(t, location)
	lease := harness.Must(live.Grant(ctx, 900))(t).ID
	harness.Must(live.UserAdd(ctx, "ann", "secret"))(t)
	for step := range 300 {
		key := fmt.Sprint("/k/", random.IntN(40))
		switch luck := random.IntN(100); {
		case step%100 == 50:
			fault()
		case luck == 0:
			follower.Signal(syscall.SIGKILL)
			follower = follow()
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
		restored := startStore(t, stores(t)["etcd"], dir)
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
