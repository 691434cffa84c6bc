package datadir_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/datadir"
)

const keys = 12

func options(disk vfs.FS, path string) datadir.Options {
	return datadir.Options{Path: path, FS: disk, Logger: slog.New(slog.DiscardHandler), SegmentBytes: 4 << 10}
}

func openAndClose(disk vfs.FS, path string) error {
	d, err := datadir.Open(context.Background(), options(disk, path))
	if err != nil {
		return err
	}
	return d.Close()
}

func value(i int) []byte { return []byte(strings.Repeat(fmt.Sprint(i), 1000)) }

// format1 returns a disk with a stopped member, whose keys are partly in its state and partly only in its log.
func format1(t *testing.T) *sim.Disk {
	disk := sim.NewDisk(1)
	m := must.Get(store.Start(store.Config{Dir: "/old", FS: disk, SegmentBytes: 4 << 10}))
	for i := range keys {
		must.Get(m.Put(t.Context(), &pb.PutRequest{Key: fmt.Appendf(nil, "k%02d", i), Value: value(i)}))
		synctest.Wait()
	}
	must.Do(m.Close())
	must.Do(disk.Remove("/old/member/snap"))
	must.Do(disk.Rename("/old/member", "/data"))
	must.Do(errors.Join(durable.SyncDir(disk, "/data"), durable.SyncDir(disk, "/")))
	return disk
}

func wantAllKeys(t *testing.T, disk vfs.FS) {
	t.Helper()
	m, err := store.Start(store.Config{Dir: "/data", FS: disk})
	must.Pass(t, err)
	defer func() { must.Pass(t, m.Close()) }()
	got := must.Get(m.Range(t.Context(), &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")}))
	if got.Count != keys {
		t.Fatalf("%d keys of %d are there", got.Count, keys)
	}
	for i, kv := range got.Kvs {
		if string(kv.Value) != string(value(i)) {
			t.Fatalf("%s has another value", kv.Key)
		}
	}
	if names := must.Get(disk.List("/data")); !slices.Equal(names, []string{"member"}) {
		t.Fatalf("the directory holds %v", names)
	}
}

// cutAt runs do, and returns the disk as a power cut before its nth change would leave it, or nil if there are fewer.
func cutAt(disk *sim.Disk, n int, do func()) (after *sim.Disk) {
	disk.Before(n, func() { after = disk.PowerCut() })
	do()
	disk.Heal()
	return after
}

func TestMigrationSurvivesAPowerCutAtEveryStep(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		original := format1(t)
		files := must.Get(original.List("/data"))
		for step := 1; ; step++ {
			for again := 1; again <= 24; again++ { // The second try loses power too.
				disk := original.PowerCut()
				if disk = cutAt(disk, step, func() { must.Pass(t, openAndClose(disk, "/data")) }); disk == nil {
					if step < 10 {
						t.Fatalf("the migration took only %d steps", step)
					}
					return
				}
				left := must.Get(disk.List("/data"))
				moved := slices.ContainsFunc(files, func(name string) bool { return name != "ballast" && !slices.Contains(left, name) })
				if _, err := disk.Stat("/data/member/snap"); moved && err != nil {
					t.Fatalf("step %d: an earlier release would start on %v, which were %v", step, left, files)
				}
				if second := cutAt(disk, again, func() { must.Pass(t, openAndClose(disk, "/data")) }); second != nil {
					disk = second
				}
				wantAllKeys(t, disk)
			}
		}
	})
}

func TestMigrationWaitsForTheEarlierReleaseToStop(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		disk := format1(t)
		running := must.Get(disk.Lock("/data/LOCK"))
		if err := openAndClose(disk, "/data"); !errors.Is(err, datadir.ErrInUse) {
			t.Fatalf("got %v", err)
		}
		if _, err := disk.Stat("/data/member"); err == nil {
			t.Fatal("the refused start made member/")
		}
		must.Do(running.Close())
		wantAllKeys(t, disk)
	})
}

func importAll(in *datadir.Importer) error {
	for i := range keys {
		revision := int64(i + 2)
		if err := in.AddVersion(&mvccpb.KeyValue{Key: fmt.Appendf(nil, "k%02d", i), Value: value(i), CreateRevision: revision, ModRevision: revision, Version: 1}); err != nil {
			return err
		}
	}
	return in.Finish(keys+1, 0, 0)
}

func TestRestoreLeavesAllOrNothingAtAPowerCut(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		for step := 1; ; step++ {
			disk := sim.NewDisk(uint64(step))
			after := cutAt(disk, step, func() { must.Pass(t, store.Restore(t.Context(), store.Config{Dir: "/data", FS: disk}, importAll)) })
			if after == nil {
				wantAllKeys(t, disk.PowerCut())
				return
			}
			if _, err := after.Stat("/data"); err != nil {
				must.Pass(t, store.Restore(t.Context(), store.Config{Dir: "/data", FS: after}, importAll))
			}
			wantAllKeys(t, after)
		}
	})
}

func TestFailedRestoreLeavesNothing(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("broken")
	err := datadir.Restore(t.Context(), options(vfs.Default, dir), datadir.Origin{}, func(*datadir.Importer) error { return broken })
	if left := tree(dir); !errors.Is(err, broken) || len(left) > 0 {
		t.Fatalf("got %v, and %v is left", err, left)
	}
}

// Scripts written for etcd reset and restore a member by its folder.
func TestTheMemberFolderIsAllThereIs(t *testing.T) {
	disk := vfs.NewMem()
	must.Pass(t, store.Restore(t.Context(), store.Config{Dir: "/scratch", FS: disk}, importAll))
	must.Pass(t, openAndClose(disk, "/data"))
	must.Do(disk.RemoveAll("/data/member"))
	must.Do(disk.Rename("/scratch/member", "/data/member"))
	wantAllKeys(t, disk)

	must.Do(disk.RemoveAll("/data/member"))
	m := must.Get(store.Start(store.Config{Dir: "/data", FS: disk}))
	if revision := m.Header().Revision; revision != 1 {
		t.Errorf("a member that was reset is at revision %d", revision)
	}
	must.Pass(t, m.Close())
}

func tree(dir string) map[string]string {
	files := map[string]string{}
	must.Do(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); path != dir {
			files[path] = string(content)
		}
		return err
	}))
	return files
}

func TestRefusalsChangeNothing(t *testing.T) {
	const log = "raft-0000000000000001.log"
	for name, c := range map[string]struct {
		files []string // Each is a path, and perhaps its content after an equals sign.
		want  string
	}{
		"etcd's":                     {[]string{"member/wal/0.wal", "member/snap/db"}, "data directory of etcd"},
		"etcd's, with its log apart": {[]string{"member/snap/db"}, "data directory of etcd"},
		"etcd's beside format 1":     {[]string{"member/wal/0.wal", "member/snap/db", log, "state-1/MANIFEST"}, "both Keelson and etcd"},
		"etcd's among format 2":      {[]string{"member/snap/db", "member/" + log}, "both Keelson and etcd"},
		"format 2 beside format 1":   {[]string{"member/snap", "member/" + log, log}, "two Keelson members"},
		"no format file":             {[]string{"member/" + log}, "create an empty file"},
		"a later format":             {[]string{"member/snap=keelson-store 3\n"}, "run that release"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, file := range c.files {
				path, content, _ := strings.Cut(file, "=")
				path = filepath.Join(dir, path)
				must.Do(os.MkdirAll(filepath.Dir(path), 0o700))
				must.Do(os.WriteFile(path, []byte(content), 0o600))
			}
			before := tree(dir)
			err := openAndClose(vfs.Default, dir)
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want %q", err, c.want)
			}
			if errors.Is(err, datadir.ErrEtcdData) != (c.want == "data directory of etcd") {
				t.Errorf("only a directory that is etcd's alone may be advised to restore: %v", err)
			}
			if err := datadir.Restore(t.Context(), options(vfs.Default, dir), datadir.Origin{}, importAll); err == nil {
				t.Error("a restore went over it")
			}
			if after := tree(dir); !maps.Equal(before, after) {
				t.Errorf("it held %v, and now %v", before, after)
			}
		})
	}
}
