package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/machine"
)

var ctx = context.Background()

func start(t testing.TB, cfg store.Config) *store.Member {
	m := must.Get(store.Start(cfg))
	t.Cleanup(func() { must.Do(m.Close()) })
	must.Do(m.WaitReady(ctx))
	return m
}

func inMemory() store.Config { return store.Config{Dir: "/data", FS: vfs.NewMem()} }

// filled returns a member with history on both sides of a compaction, a lease, a user and a role.
func filled(t testing.TB, writes, maxValue int) *store.Member {
	m, random := start(t, inMemory()), rand.New(rand.NewPCG(1, 1))
	must.Get(m.LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: -7, TTL: 600}))
	for i := range writes {
		key := fmt.Append(nil, "k", random.IntN(writes/3))
		if i%7 == 6 {
			must.Get(m.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: key, RangeEnd: append(key, '5')}))
		} else {
			must.Get(m.Put(ctx, &pb.PutRequest{Key: key, Value: bytes.Repeat([]byte{byte(i)}, random.IntN(maxValue)), Lease: int64(i%2) * -7}))
		}
	}
	must.Get(m.Compact(ctx, &pb.CompactionRequest{Revision: int64(writes / 2)}))
	must.Get(m.ChangeAuth(ctx, machine.RoleAdd, &pb.AuthRoleAddRequest{Name: "reader"}))
	must.Get(m.ChangeAuth(ctx, machine.RoleGrantPermission, &pb.AuthRoleGrantPermissionRequest{Name: "reader", Perm: &authpb.Permission{Key: []byte("k")}}))
	must.Get(m.ChangeAuth(ctx, machine.UserAdd, &pb.AuthUserAddRequest{Name: "root", HashedPassword: "aGFzaA=="}))
	must.Get(m.ChangeAuth(ctx, machine.UserGrantRole, &pb.AuthUserGrantRoleRequest{User: "root", Role: "root"}))
	must.Get(m.ChangeAuth(ctx, machine.AuthEnable, &pb.AuthEnableRequest{}))
	return m
}

func snapshotOf(m *store.Member) []byte {
	var file bytes.Buffer
	stream := must.Get(Of(ctx, m))
	defer stream.Close()
	must.Do(stream.Write(&file))
	return file.Bytes()
}

func write(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "saved.db")
	must.Do(os.WriteFile(path, content, 0o600))
	return path
}

func open(t *testing.T, path string, o Options) *File {
	f := must.Get(Open(path, o))
	t.Cleanup(func() { must.Do(f.Close()) })
	return f
}

func restored(t *testing.T, f *File, bump int64) *store.Member {
	cfg := inMemory()
	must.Get(f.Restore(ctx, cfg, bump))
	return start(t, cfg)
}

func keys(m *store.Member) []*mvccpb.KeyValue {
	all := &pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}, SortTarget: pb.RangeRequest_MOD, SortOrder: pb.RangeRequest_ASCEND}
	return must.Get(m.Range(ctx, all)).Kvs
}

func equalKeys(a, b []*mvccpb.KeyValue) bool {
	return slices.EqualFunc(a, b, func(a, b *mvccpb.KeyValue) bool { return proto.Equal(a, b) })
}

// describe sums up all that a snapshot carries.
func describe(m *store.Member) string {
	hash, access := must.Get(m.HashKV(ctx, &pb.HashKVRequest{})), m.Auth()
	lease := must.Get(m.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: -7, Keys: true}))
	return fmt.Sprint(hash.Hash, hash.HashRevision, hash.CompactRevision, lease.GrantedTTL, lease.Keys,
		access.Settings, must.Get(access.User("root")), must.Get(access.Role("reader")))
}

func TestRoundTrip(t *testing.T) {
	source := filled(t, 1500, 6000) // Enough for a tree of three levels.
	f := open(t, write(t, snapshotOf(source)), Options{})
	if got, want := describe(restored(t, f, 0)), describe(source); got != want {
		t.Errorf("restored %.200s, want %.200s", got, want)
	}
	var current []*mvccpb.KeyValue
	must.Do(f.Current(func(kv *mvccpb.KeyValue) error { current = append(current, kv); return nil }))
	status := must.Get(f.Status())
	if want := keys(source); !equalKeys(current, want) || status.TotalKey != len(want) || status.Revision != source.Header().Revision {
		t.Errorf("%d current keys and %+v, want %d keys at revision %d", len(current), status, len(want), source.Header().Revision)
	}
}

func TestBump(t *testing.T) {
	source := filled(t, 30, 10)
	f := open(t, write(t, snapshotOf(source)), Options{})
	bumped, want := restored(t, f, DefaultBump), f.Revision()+DefaultBump
	again := restored(t, open(t, write(t, snapshotOf(bumped)), Options{}), 0)
	for _, m := range []*store.Member{bumped, again} {
		_, err := m.Range(ctx, &pb.RangeRequest{Key: []byte("k"), Revision: want - 1})
		if m.Header().Revision != want || !errors.Is(err, rpctypes.ErrGRPCCompacted) || !equalKeys(keys(m), keys(source)) {
			t.Errorf("at revision %d, want %d; a read of the past gets %v", m.Header().Revision, want, err)
		}
	}
	if id := bumped.ClusterID(); id != restored(t, f, DefaultBump).ClusterID() || id == restored(t, f, 5).ClusterID() || id == restored(t, f, 0).ClusterID() {
		t.Error("members belong together if and only if their bumps are equal")
	}
}

// TestAgainstBbolt has bbolt check and rewrite a file, which is then read like a stopped member's.
func TestAgainstBbolt(t *testing.T) {
	source := filled(t, 1500, 6000)
	content := snapshotOf(source)
	path := write(t, content[:len(content)-32])
	db := must.Get(bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true}))
	if _, err := Open(path, Options{SkipHashCheck: true}); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a database that is open elsewhere: %v", err)
	}
	versions := map[string][]byte{}
	must.Do(db.Update(func(tx *bbolt.Tx) error {
		must.Do(<-tx.Check())
		b := tx.Bucket([]byte(keyBucket))
		must.Do(b.ForEach(func(k, v []byte) error { versions[string(k)] = bytes.Clone(v); return nil }))
		for key := range versions {
			must.Do(b.Delete([]byte(key)))
		}
		return tx.Bucket([]byte(metaBucket)).Put([]byte(storageVersionKey), []byte("3.7.0"))
	}))
	must.Do(db.Update(func(tx *bbolt.Tx) error {
		for key, value := range versions {
			must.Do(tx.Bucket([]byte(keyBucket)).Put([]byte(key), value))
		}
		return nil
	}))
	must.Do(db.Close())
	if got, want := describe(restored(t, open(t, path, Options{SkipHashCheck: true}), 0)), describe(source); got != want {
		t.Errorf("restored %.200s, want %.200s", got, want)
	}
}

func TestBadFileLeavesNothing(t *testing.T) {
	whole := snapshotOf(filled(t, 30, 10))
	replaced := func(old, new string) []byte { return bytes.Replace(whole, []byte(old), []byte(new), 1) }
	for name, c := range map[string]struct {
		content []byte
		skip    bool
		want    string
	}{
		"empty":              {nil, false, "does not begin like"},
		"text":               {bytes.Repeat([]byte("text\n"), 5000), true, "does not begin like"},
		"truncated":          {whole[:len(whole)/2], false, "truncated"},
		"truncated, skipped": {whole[:len(whole)-8192], true, "truncated"},
		"no checksum":        {whole[:len(whole)-32], false, "--skip-hash-check"},
		"changed":            {replaced("reader", "writer"), false, "expected sha256"},
		"changed, skipped":   {replaced("reader", "writer"), true, `"writer" is malformed`},
		"unknown setting":    {replaced(authEnabledKey, "authEnablee"), true, "authentication is malformed"},
	} {
		for _, dir := range []string{"", "new"} {
			parent := t.TempDir()
			f, err := Open(write(t, c.content), Options{SkipHashCheck: c.skip})
			if err == nil {
				_, err = f.Restore(ctx, store.Config{Dir: filepath.Join(parent, dir)}, 0)
				must.Do(f.Close())
			}
			if left := must.Get(os.ReadDir(parent)); err == nil || !strings.Contains(err.Error(), c.want) || len(left) > 0 {
				t.Errorf("%s: got %v and %v, want an error with %q and no file", name, err, left, c.want)
			}
		}
	}
}

// sending is a server that sends these bytes as its snapshot.
type sending struct {
	pb.MaintenanceClient
	grpc.ClientStream
	rest []byte
}

func (s *sending) Snapshot(context.Context, *pb.SnapshotRequest, ...grpc.CallOption) (pb.Maintenance_SnapshotClient, error) {
	return s, nil
}

func (s *sending) Recv() (*pb.SnapshotResponse, error) {
	if len(s.rest) == 0 {
		return nil, io.EOF
	}
	blob := s.rest[:min(1000, len(s.rest))]
	s.rest = s.rest[len(blob):]
	return &pb.SnapshotResponse{Blob: blob}, nil
}

func TestSaveReplacesOnlyWithAWholeFile(t *testing.T) {
	whole, path := snapshotOf(filled(t, 30, 10)), write(t, []byte("earlier"))
	for _, sent := range [][]byte{nil, whole[:len(whole)-1], whole[4096:]} {
		_, err := Save(ctx, &sending{rest: sent}, path, nil)
		if err == nil || string(must.Get(os.ReadFile(path))) != "earlier" || len(must.Get(os.ReadDir(filepath.Dir(path)))) != 1 {
			t.Errorf("%d of %d bytes: %v, or the earlier file is not alone and as it was", len(sent), len(whole), err)
		}
	}
	if must.Get(Save(ctx, &sending{rest: whole}, path, nil)); !bytes.Equal(must.Get(os.ReadFile(path)), whole) {
		t.Error("the file is not what was sent")
	}
}

// FuzzFile overwrites part of a snapshot. It is then refused, or restores to a member that holds its current keys.
func FuzzFile(f *testing.F) {
	whole := snapshotOf(filled(f, 60, 200))
	for page := range uint16(len(whole) / 4096) {
		f.Add(page, uint16(8), []byte{1, 0, 2})
		f.Add(page, uint16(20), []byte{0xff, 0xff})
	}
	f.Fuzz(func(t *testing.T, page, offset uint16, patch []byte) {
		content := bytes.Clone(whole)
		copy(content[(int(page)*4096+int(offset%4096))%len(content):], patch)
		file := &File{}
		if file.load(bytes.NewReader(content), int64(len(content)), true) != nil {
			return
		}
		status, err := file.Status()
		if err != nil {
			return
		}
		cfg := inMemory()
		if _, err := file.Restore(ctx, cfg, 0); err != nil {
			return
		}
		if got := start(t, cfg).Status(); got.Keys > int64(status.TotalKey) || got.Revision < status.Revision {
			t.Errorf("%+v became %+v", status, got)
		}
	})
}
