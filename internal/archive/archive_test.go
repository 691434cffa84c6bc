package archive

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/blob"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/snapshot"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/machine"
)

var (
	seeds = flag.Uint64("seeds", 3, "how many random histories to archive")
	ctx   = context.Background()
)

func startMember(t testing.TB, cfg store.Config) *store.Member {
	m := must.Get(store.Start(cfg))
	t.Cleanup(func() { must.Do(m.Close()) })
	must.Do(m.WaitReady(ctx))
	return m
}

func inMemory() store.Config { return store.Config{Dir: "/data", FS: vfs.NewMem()} }

func put(m *store.Member, key, value string) int64 {
	return must.Get(m.Put(ctx, &pb.PutRequest{Key: []byte(key), Value: []byte(value)})).Header.Revision
}

func keysAt(m *store.Member, revision int64) []*mvccpb.KeyValue {
	return must.Get(m.Range(ctx, &pb.RangeRequest{Key: everyKey, RangeEnd: everyKey, Revision: revision})).Kvs
}

// flaky is one follower's way to the storage. A write that it fails may have happened, and once it is dead none does.
type flaky struct {
	blob.Store
	mu     sync.Mutex
	random *rand.Rand
	dead   atomic.Bool
}

func (f *flaky) around(do func() error) error {
	f.mu.Lock()
	luck := 2
	if f.random != nil {
		luck = f.random.IntN(30)
	}
	f.mu.Unlock()
	if luck == 0 || f.dead.Load() {
		return errors.New("the storage is away")
	}
	if err := do(); err != nil || luck != 1 {
		return err
	}
	return errors.New("the answer was lost")
}

func (f *flaky) Put(ctx context.Context, path string, content io.ReaderAt, size int64) error {
	return f.around(func() error { return f.Store.Put(ctx, path, content, size) })
}

func (f *flaky) Remove(ctx context.Context, path string) error {
	return f.around(func() error { return f.Store.Remove(ctx, path) })
}

func (f *flaky) List(ctx context.Context, prefix string) (files []blob.File, err error) {
	err = f.around(func() (err error) {
		files, err = f.Store.List(ctx, prefix)
		return err
	})
	return files, err
}

// A running follower can be stopped, or killed, which is to lose the storage in mid-step.
type running struct {
	*Follower
	stop, kill func()
	ended      chan error
}

func follow(t testing.TB, dir string, m *store.Member, random *rand.Rand, keep time.Duration) running {
	storage := &flaky{Store: blob.Folder(dir), random: random}
	f := &Follower{Archive: New(dir, storage, ""), Connect: Local(m), Keep: keep, Logger: slog.New(slog.DiscardHandler), tick: 2 * time.Millisecond}
	life, cancel := context.WithCancel(ctx)
	ended, done := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(done)
		ended <- f.Run(life)
	}()
	stop := func() { cancel(); <-done }
	t.Cleanup(stop)
	return running{f, stop, func() { storage.dead.Store(true); cancel() }, ended}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

// catchUp returns a time that the archive holds, and that is after all writes so far.
func (r running) catchUp(t testing.TB) time.Time {
	t.Helper()
	now := time.Now().Add(2 * time.Millisecond)
	eventually(t, "the follower caught up", func() bool {
		_, err := r.Lag()
		return r.written() > stampOf(now) && err == nil
	})
	return r.written().time()
}

func open(dir string) *Archive { return must.Get(Open(dir)) }

func restore(t testing.TB, dir string, when When, bump int64) (*store.Member, Moment) {
	t.Helper()
	file, moment, err := open(dir).Snapshot(ctx, when)
	if err != nil {
		t.Fatalf("restore %+v: %v", when, err)
	}
	defer func() { must.Do(file.Close()) }()
	cfg := inMemory()
	must.Get(file.Restore(ctx, cfg, bump))
	return startMember(t, cfg), moment
}

func statusOf(dir string) (status Status) {
	must.Do(open(dir).Read(ctx, func(c *Catalog) (err error) {
		status, err = c.Status(ctx, true)
		return err
	}))
	return status
}

func wantSame(t testing.TB, got, want []*mvccpb.KeyValue) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b *mvccpb.KeyValue) bool { return proto.Equal(a, b) }) {
		t.Fatalf("the keys are\n%v\nand should be\n%v", got, want)
	}
}

func change(m *store.Member, random *rand.Rand) {
	key := fmt.Append(nil, "/k/", random.IntN(30))
	switch lease := int64(1 + random.IntN(3)); random.IntN(12) {
	case 0:
		must.Get(m.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: key, RangeEnd: append(key, '~')}))
	case 1:
		_, _ = m.LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: lease, TTL: 600 + lease}) // It may exist.
		must.Get(m.Put(ctx, &pb.PutRequest{Key: key, Lease: lease}))
	case 2:
		_, _ = m.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: lease}) // It may not.
	case 3:
		op := func(key []byte) *pb.RequestOp {
			return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, Value: key}}}
		}
		must.Get(m.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{op(key), op([]byte("/pair"))}}))
	default:
		put(m, string(key), fmt.Sprint(random.Uint64()))
	}
}

func TestEveryRevisionComesBack(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, dir, m := rand.New(rand.NewPCG(seed, 0)), t.TempDir(), startMember(t, inMemory())
			start := func() running { return follow(t, dir, m, rand.New(rand.NewPCG(seed, random.Uint64())), 0) }
			followers := []running{start(), start()}
			followers[0].catchUp(t)
			for range 400 {
				change(m, random)
				time.Sleep(time.Duration(random.IntN(3)) * time.Millisecond)
				if i := random.IntN(100); i < len(followers) {
					followers[i].kill()
					followers[i] = start()
				}
			}
			followers[1].kill()
			followers[0].catchUp(t)
			followers[0].stop()
			last := must.Get(m.Revision(ctx))
			if status := statusOf(dir); len(status.Spans) != 1 || len(status.Problems) > 0 || status.Spans[0].ToRevision != last {
				t.Fatalf("up to revision %d, the status is %+v", last, status)
			}
			for range 8 {
				revision := 1 + random.Int64N(last)
				restored, moment := restore(t, dir, When{Revision: revision}, 0)
				if wantSame(t, keysAt(restored, 0), keysAt(m, revision)); moment.Revision != revision || must.Get(restored.Revision(ctx)) != revision {
					t.Fatalf("asked for revision %d, got %s", revision, moment)
				}
			}
			must.Do(open(dir).Read(ctx, func(c *Catalog) error {
				for _, v := range must.Get(c.Versions(ctx, "/k/")) {
					if at := must.Get(m.Range(ctx, &pb.RangeRequest{Key: v.Key, Revision: v.ModRevision})).Kvs; v.Version != 0 {
						wantSame(t, []*mvccpb.KeyValue{v.KeyValue}, at)
					}
				}
				return nil
			}))
		})
	}
}

func leasesOf(m *store.Member) map[int64]int64 {
	leases := map[int64]int64{}
	for _, l := range must.Get(m.LeaseLeases(ctx, &pb.LeaseLeasesRequest{})).Leases {
		leases[l.ID] = must.Get(m.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: l.ID})).GrantedTTL
	}
	return leases
}

func piecesOf(dir string, kind pieceKind) []string {
	return must.Get(filepath.Glob(filepath.Join(dir, "*."+string(kind)+".zst")))
}

func TestATimeBringsBackKeysLeasesAndUsers(t *testing.T) {
	dir, m := t.TempDir(), startMember(t, inMemory())
	must.Get(m.LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: 1, TTL: 600}))
	f := follow(t, dir, m, nil, 0)
	first, before := put(m, "a", "1"), f.catchUp(t)
	time.Sleep(5 * time.Millisecond)
	must.Get(m.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: 1}))
	must.Get(m.LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: 2, TTL: 700}))
	must.Get(m.ChangeAuth(ctx, machine.UserAdd, &pb.AuthUserAddRequest{Name: "ann", HashedPassword: "aGFzaA=="}))
	second := put(m, "a", "2")
	eventually(t, "the users were stored", func() bool { return len(piecesOf(dir, authPiece)) > 0 })
	after := f.catchUp(t)
	for _, c := range []struct {
		at       time.Time
		revision int64
		leases   map[int64]int64
		users    int
	}{{before, first, map[int64]int64{1: 600}, 0}, {after, second, map[int64]int64{2: 700}, 1}} {
		restored, moment := restore(t, dir, When{Time: c.at}, 0)
		if leases, users := leasesOf(restored), restored.Auth().UserNames(); moment.Revision != c.revision || !maps.Equal(leases, c.leases) || len(users) != c.users {
			t.Errorf("got %s with the leases %v and the users %v, want %+v", moment, leases, users, c)
		}
	}
}

func TestLeasesOfChangesThatWereReadLate(t *testing.T) {
	dir, m := t.TempDir(), startMember(t, inMemory())
	f := follow(t, dir, m, nil, 0)
	f.catchUp(t)
	f.stop()
	must.Get(m.LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: 1, TTL: 900}))
	revision := must.Get(m.Put(ctx, &pb.PutRequest{Key: []byte("a"), Lease: 1})).Header.Revision
	follow(t, dir, m, nil, 0).catchUp(t)
	if restored, _ := restore(t, dir, When{Revision: revision}, 0); leasesOf(restored)[1] != 900 {
		t.Errorf("the leases are %v", leasesOf(restored))
	}
}

func refusal(dir string, when When) string {
	_, _, err := open(dir).Snapshot(ctx, when)
	return fmt.Sprint(err)
}

func TestGapsAndTimelines(t *testing.T) {
	dir, m := t.TempDir(), startMember(t, inMemory())
	session := func(m *store.Member) {
		f := follow(t, dir, m, nil, 0)
		f.catchUp(t)
		put(m, "b", time.Now().String())
		f.catchUp(t)
		f.stop()
		time.Sleep(50 * time.Millisecond)
	}
	put(m, "a", "kept")
	session(m)
	early, unheard := put(m, "b", "unheard"), time.Now()
	time.Sleep(5 * time.Millisecond)
	session(m)
	if got := refusal(dir, When{Time: unheard}); !strings.Contains(got, "no follower was listening") {
		t.Errorf("a time without a follower gave %s", got)
	}

	lost := put(m, "b", "lost")
	must.Get(m.Compact(ctx, &pb.CompactionRequest{Revision: put(m, "b", "compacted")}))
	session(m)
	for _, when := range []When{{Revision: lost}, {Revision: 1 << 40}, {Time: time.Unix(1, 0)}, {Time: time.Now().Add(time.Hour)}} {
		if got := refusal(dir, when); !strings.Contains(got, "What can be restored") {
			t.Errorf("%+v gave %s", when, got)
		}
	}

	for _, bump := range []int64{0, snapshot.DefaultBump} {
		restored, _ := restore(t, dir, When{Revision: early}, bump)
		for i := range 20 { // Its revision passes the archive's.
			put(restored, "b", fmt.Sprint(i))
		}
		session(restored)
		newest, _ := restore(t, dir, When{}, 0)
		wantSame(t, keysAt(newest, 0), keysAt(restored, 0))
	}
	var causes []string
	for _, span := range statusOf(dir).Spans {
		cause, _, _ := strings.Cut(span.After, ":")
		causes = append(causes, cause)
	}
	if want := []string{"", "a gap", "a new timeline", "a new timeline"}; !slices.Equal(causes, want) {
		t.Errorf("the spans come after %q, want %q", causes, want)
	}

	stranger, files := startMember(t, inMemory()), len(must.Get(os.ReadDir(dir)))
	put(stranger, "a", "another")
	if err := <-follow(t, dir, stranger, nil, 0).ended; !errors.Is(err, ErrStranger) || len(must.Get(os.ReadDir(dir))) != files {
		t.Errorf("another cluster's follower ended with %v", err)
	}
}

func TestEveryByteIsChecked(t *testing.T) {
	dir, m := t.TempDir(), startMember(t, inMemory())
	f := follow(t, dir, m, nil, 0)
	f.catchUp(t)
	for i := range 3 {
		put(m, "a", fmt.Sprint(i))
		f.catchUp(t)
	}
	f.stop()
	c := must.Get(open(dir).List(ctx))
	p := c.newest().segments[slices.IndexFunc(c.newest().segments, func(p piece) bool { return p.to.revision > 1 })]
	path := filepath.Join(dir, p.name())
	whole := must.Get(os.ReadFile(path))
	if mode := must.Get(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("a piece has mode %v", mode)
	}
	for i := range whole {
		damaged := bytes.Clone(whole)
		damaged[i] ^= 1
		must.Do(os.WriteFile(path, damaged, 0o600))
		if err := c.verifyPiece(ctx, p); err == nil || !strings.Contains(err.Error(), p.name()) {
			t.Fatalf("with byte %d of %d changed: %v", i, len(whole), err)
		}
	}
	must.Do(os.WriteFile(path, whole[1:], 0o600))
	if got := refusal(dir, When{}); !strings.Contains(got, p.name()+" is damaged") || !strings.Contains(got, "What can be restored") {
		t.Errorf("a damaged piece gave %s", got)
	}
	if moment := must.Get(open(dir).ExportNewestSound(ctx, must.Get(tempFile()))); moment.Revision != 1 {
		t.Errorf("the newest sound moment is %s", moment)
	}
	must.Do(os.Remove(path))
	if p.to != c.newest().to && len(statusOf(dir).Problems) == 0 {
		t.Error("a missing piece went unnoticed")
	}
	follow(t, dir, m, nil, 0)
	eventually(t, "a snapshot mended the archive", func() bool { return !must.Get(open(dir).List(ctx)).broken() })
}

func TestPruningKeepsWhatKeptMomentsNeed(t *testing.T) {
	const keep = 400 * time.Millisecond
	dir, m := t.TempDir(), startMember(t, inMemory())
	f := follow(t, dir, m, nil, keep)
	f.catchUp(t)
	eventually(t, "the first snapshot was pruned", func() bool {
		put(m, "a", time.Now().String())
		return len(piecesOf(dir, firstSnapshot)) == 0
	})
	f.stop()
	span := statusOf(dir).Spans[0]
	if time.Since(span.From) < keep || span.FromRevision == 1 {
		t.Errorf("what is kept begins at %v, revision %d", span.From, span.FromRevision)
	}
	for _, revision := range []int64{span.FromRevision, span.ToRevision} {
		restored, _ := restore(t, dir, When{Revision: revision}, 0)
		wantSame(t, keysAt(restored, 0), keysAt(m, revision))
	}
}

func TestParseWhen(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	must.Do(err)
	now := time.Date(2027, 1, 2, 14, 30, 0, 0, berlin)
	for text, want := range map[string]string{
		"1234":                      "revision 1234",
		"10m":                       "2027-01-02T13:20:00Z",
		"1d2h ago":                  "2027-01-01T11:30:00Z",
		" 14:02 ":                   "2027-01-02T13:02:00Z",
		"14:45:10":                  "2027-01-01T13:45:10Z",
		"yesterday 9:00":            "2027-01-01T08:00:00Z",
		"2:02 PM":                   "2027-01-02T13:02:00Z",
		"2026-12-31 23:59":          "2026-12-31T22:59:00Z",
		"2026-07-01T12:00:00":       "2026-07-01T10:00:00Z",
		"2027-01-02T14:02:00.5Z":    "2027-01-02T14:02:00.5Z",
		"2027-01-02 14:02:00+05:00": "2027-01-02T09:02:00Z",
		"2026-10-25 02:30":          "happened 2 times",
		"2026-03-29 02:30":          "happened 0 times",
		"01/02/2027":                "no moment",
		"0":                         "no moment",
		"-5m":                       "no moment",
	} {
		when, err := ParseWhen(text, now)
		if got := fmt.Sprint("revision ", when.Revision, when.Time.UTC().Format(time.RFC3339Nano), err); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}
