package task

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
)

func write(path string, data []byte) {
	must.Do(os.MkdirAll(filepath.Dir(path), 0o700))
	must.Do(os.WriteFile(path, data, 0o600))
}

// database is etcd's, with one key at a revision.
func database(t *testing.T, revision int64) []byte {
	path := filepath.Join(t.TempDir(), "db")
	db := must.Get(bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true}))
	must.Do(db.Update(func(tx *bbolt.Tx) error {
		must.Get(tx.CreateBucket([]byte("meta")))
		position := append(binary.BigEndian.AppendUint64(nil, uint64(revision)), "_\x00\x00\x00\x00\x00\x00\x00\x00"...)
		return must.Get(tx.CreateBucket([]byte("key"))).Put(position, must.Get(proto.Marshal(&mvccpb.KeyValue{Key: []byte("k"), CreateRevision: revision, ModRevision: revision, Version: 1})))
	}))
	must.Do(db.Close())
	return must.Get(os.ReadFile(path))
}

type member struct {
	pb.UnimplementedMaintenanceServer
	t        *testing.T
	revision atomic.Int64
	garble   atomic.Bool
}

func (m *member) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	return &pb.StatusResponse{Header: &pb.ResponseHeader{Revision: m.revision.Load()}, Version: "3.7.4"}, nil
}

func (m *member) Snapshot(_ *pb.SnapshotRequest, stream pb.Maintenance_SnapshotServer) error {
	db := database(m.t, m.revision.Load())
	if m.garble.Load() {
		db = bytes.Repeat([]byte("?"), len(db))
	}
	sum := sha256.Sum256(db)
	return stream.Send(&pb.SnapshotResponse{Blob: append(db, sum[:]...)})
}

func startMember(t *testing.T, revision int64) (*member, string) {
	m, server, listener := &member{t: t}, grpc.NewServer(), must.Get(net.Listen("tcp", "127.0.0.1:0"))
	m.revision.Store(revision)
	pb.RegisterMaintenanceServer(server, m)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return m, "http://" + listener.Addr().String()
}

func run(t *testing.T, task Task) Result {
	if task.Scratch == "" {
		task.Scratch = t.TempDir()
	}
	if strings.Contains(task.Argument(), "$") {
		t.Errorf("kubelet would expand %s", task.Argument())
	}
	return Run(t.Context(), task.Argument())
}

func TestBackupsAreKeptAndFound(t *testing.T) {
	_, laggard := startMember(t, 2)
	m, endpoint := startMember(t, 0)
	storage, series := Storage{Dir: t.TempDir()}, Series{Prefix: "$(a) b", Owner: "0a"}
	others := []string{Series{Prefix: series.Prefix, Owner: "0b"}.path(1, time.Unix(0, 0)), series.Prefix + "_v1_notes"}
	for _, name := range others {
		write(filepath.Join(storage.Dir, name), []byte("not ours"))
	}
	backup := Task{Backup: &Backup{From: Store{Endpoints: []string{laggard, endpoint}}, To: storage, Series: series, Keep: 2}}
	var paths []string
	for _, revision := range []int64{8, 9, 10} {
		m.revision.Store(revision)
		result := run(t, backup)
		if paths = append(paths, result.Path); result.Revision != revision || result.Problem+result.Warning != "" {
			t.Fatalf("at revision %d: %+v", revision, result)
		}
	}
	m.garble.Store(true)
	if result := run(t, backup); !strings.Contains(result.Problem, "damaged") {
		t.Errorf("a garbled snapshot gave %+v", result)
	}
	for _, name := range append(others, paths[1:]...) {
		must.Get(os.Stat(filepath.Join(storage.Dir, name)))
	}
	if files := must.Get(os.ReadDir(storage.Dir)); len(files) != 4 {
		t.Errorf("the volume holds %v", files)
	}

	write(filepath.Join(storage.Dir, paths[2]), []byte("damaged"))
	if result := run(t, Task{Inspect: &Source{Storage: storage, Series: series, SkipDamaged: true}}); result.Path != paths[1] || result.Revision != 9 {
		t.Errorf("the newest verified backup is %+v", result)
	}
	if result := run(t, Task{Inspect: &Source{Storage: storage, Series: series}}); !strings.Contains(result.Problem, "damaged") {
		t.Errorf("the newest backup is %+v", result)
	}
	if result := run(t, Task{Inspect: &Source{Storage: storage, Series: Series{Prefix: "none"}}}); !strings.Contains(result.Problem, "no backup") {
		t.Errorf("an empty series gave %+v", result)
	}
}

func TestInspectDataDir(t *testing.T) {
	t.Setenv("PATH", "") // Keelson's directories need the binary, and are read on the rig.
	log := []byte("entries")
	for name, c := range map[string]struct {
		files    map[string][]byte
		revision int64
		ruined   bool
	}{
		"etcd's":         {map[string][]byte{"member/wal/0.wal": log, "member/snap/db": database(t, 5)}, 5, false},
		"absent":         {nil, 0, true},
		"only a lock":    {map[string][]byte{"LOCK": nil}, 0, true},
		"without a log":  {map[string][]byte{"member/snap/db": database(t, 5)}, 0, true},
		"overwritten":    {map[string][]byte{"member/wal/0.wal": log, "member/snap/db": log}, 0, true},
		"only a format":  {map[string][]byte{"member/snap": log, "member/LOCK": nil}, 0, true},
		"format 1":       {map[string][]byte{"raft-1.log": log}, 0, false},
		"format 2":       {map[string][]byte{"member/snap": log, "member/raft-1.log": log}, 0, false},
		"half migrated":  {map[string][]byte{"member/snap": log, "member/MIGRATING": nil, "raft-1.log": log}, 0, false},
		"both programs'": {map[string][]byte{"member/wal/0.wal": log, "member/snap/db": database(t, 1), "raft-1.log": log}, 0, false},
		"unreadable":     {map[string][]byte{"log": log}, 0, false},
	} {
		dir := filepath.Join(t.TempDir(), "data")
		for path, data := range c.files {
			write(filepath.Join(dir, path), data)
		}
		if got := run(t, Task{Inspect: &Source{DataDir: dir}}); got.Revision != c.revision || got.Ruined != c.ruined || (got.Problem == "") != (c.revision > 0) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestSeedSurvivesARerun(t *testing.T) {
	m, endpoint := startMember(t, 6)
	dir := t.TempDir()
	fetch := Task{Scratch: t.TempDir(), Fetch: &Fetch{From: Source{Store: &Store{Endpoints: []string{endpoint}}}, Revision: 5, Staging: dir + "/staging"}}
	if result := run(t, fetch); !strings.Contains(result.Problem, "revision 6") {
		t.Errorf("a source that has moved on gave %+v", result)
	}
	m.revision.Store(5)
	write(dir+"/gate", []byte(GateOpen))
	for attempt := range 2 {
		fetched := run(t, fetch)
		write(dir+"/staging/file", fmt.Append(nil, attempt))
		adopted := run(t, Task{Adopt: &Adopt{Staging: dir + "/staging", DataDir: dir + "/data", Gate: dir + "/gate"}})
		if kept := string(must.Get(os.ReadFile(dir + "/data/file"))); kept != "0" || fetched.Problem+adopted.Problem != "" {
			t.Errorf("run %d: %+v, %+v, and the data is from run %s", attempt, fetched, adopted, kept)
		}
		m.garble.Store(true)
	}
	write(dir+"/gate", []byte("shut"))
	if result := run(t, Task{Adopt: &Adopt{Staging: dir + "/staging", DataDir: dir + "/data", Gate: dir + "/gate"}, Timeout: time.Millisecond}); result.Problem == "" {
		t.Error("the seed passed a shut gate")
	}
}

func TestAWSSecret(t *testing.T) {
	for text, problem := range map[string]string{
		"[default]\naws_access_key_id=id\naws_secret_access_key=hush#;\n":                           "",
		"\ufeff# keys\r\n[default]\r\naws_access_key_id = id\r\naws_secret_access_key = hush#;\r\n": "",
		"[other]\naws_access_key_id=id\naws_secret_access_key=hush\n":                               "under [default]",
		"[default]\ncredential_process=hush\n":                                                      "aws_access_key_id",
		"hush\n":                                                                                    "INI",
	} {
		dir := t.TempDir()
		write(dir+"/credentials", []byte(text))
		got, err := S3{Endpoint: "http://127.0.0.1:1", SecretDir: dir, Secret: "aws"}.config()
		switch {
		case err != nil && (problem == "" || !strings.Contains(err.Error(), problem) || strings.Contains(err.Error(), "hush")):
			t.Errorf("%q: %v", text, err)
		case err == nil && (problem != "" || must.Get(got.Credentials.GetWithContext(nil)).SecretAccessKey != "hush#;"):
			t.Errorf("%q was misread", text)
		}
	}
}
