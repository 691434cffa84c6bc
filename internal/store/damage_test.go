package store_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

// TestDamageAnywhere spoils each file in turn. The member serves all that it had, or stops and says where and what to do.
func TestDamageAnywhere(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		sound, values := vfs.NewMem(), map[string]string{}
		cfg := store.Config{Dir: "/data", FS: sound, SegmentBytes: 4 << 10}
		m := start(t, cfg)
		for i := range 30 {
			key := fmt.Sprint("k", i)
			values[key] = strings.Repeat(rand.Text(), 12)
			put(t, m, key, values[key])
			synctest.Wait()
		}
		must.Pass(t, m.Close())

		for _, file := range filesIn(t, sound, cfg.Dir) {
			content := contentOf(t, sound, file)
			spoiled := map[string][]byte{"removed": nil, "halved": content[:len(bytes.TrimRight(content, "\x00"))/2]}
			for at := 0; at < len(content); at += len(content)/7 + 1 {
				changed := append([]byte{}, content...)
				changed[at] ^= 0x10
				spoiled[fmt.Sprint("changed at ", at)] = changed
			}
			for how, content := range spoiled {
				cfg.FS = vfs.NewMem()
				must.Pass(t, failure(vfs.Clone(sound, cfg.FS, "/data", "/data")))
				replaceFile(t, cfg.FS, file, content)
				before := filesIn(t, cfg.FS, cfg.Dir)
				err := readBack(t, cfg, values)
				for _, kept := range before {
					if _, lost := cfg.FS.Stat(kept); err != nil && lost != nil && strings.HasSuffix(kept, ".dat") {
						t.Errorf("%s %s: the refused start deleted %s", file, how, kept)
					}
				}
				if err != nil && (!strings.Contains(err.Error(), path.Dir(file)) || !strings.Contains(err.Error(), "restore a snapshot")) {
					t.Errorf("%s %s: %v", file, how, err)
				}
			}
		}
	})
}

func TestLogThatLosesItsEndAfterAKill(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		running, cfg := vfs.NewMem(), store.Config{Dir: "/data", FS: vfs.NewMem()}
		m := start(t, store.Config{Dir: cfg.Dir, FS: running})
		for i := range 30 {
			put(t, m, fmt.Sprint("k", i), rand.Text())
		}
		time.Sleep(2 * time.Second)
		must.Pass(t, failure(vfs.Clone(running, cfg.FS, cfg.Dir, cfg.Dir)))
		const log = "/data/member/raft-0000000000000001.log"
		content := bytes.TrimRight(contentOf(t, cfg.FS, log), "\x00")
		replaceFile(t, cfg.FS, log, content[:len(content)/2])
		wantMessage(t, failure(store.Start(cfg)), "its log ends at entry", "restore a snapshot")
	})
}

// readBack returns why a member stopped, and fails the test if it served anything but values.
func readBack(t *testing.T, cfg store.Config, values map[string]string) error {
	m, err := store.Start(cfg)
	if err != nil {
		return err
	}
	defer func() { must.Pass(t, m.Close()) }()
	got, err := m.Range(ctx, &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")})
	if synctest.Wait(); err != nil && m.Err() != nil {
		return m.Err()
	} else if err != nil {
		return fmt.Errorf("it runs on after %w", err)
	}
	if len(got.Kvs) != len(values) {
		return fmt.Errorf("it serves %d keys of %d", len(got.Kvs), len(values))
	}
	for _, kv := range got.Kvs {
		want(t, string(kv.Key), string(kv.Value), values[string(kv.Key)])
	}
	return nil
}

func filesIn(t *testing.T, fs vfs.FS, dir string) (files []string) {
	names, err := fs.List(dir)
	must.Pass(t, err)
	for _, name := range names {
		if name == "member" || strings.HasPrefix(name, "state-") {
			files = append(files, filesIn(t, fs, path.Join(dir, name))...)
		} else if name != "snap" { // It holds no data, and its loss has other advice.
			files = append(files, path.Join(dir, name))
		}
	}
	return files
}

func contentOf(t *testing.T, fs vfs.FS, file string) []byte {
	f, err := fs.Open(file)
	must.Pass(t, err)
	content, err := io.ReadAll(f)
	must.Pass(t, err)
	must.Pass(t, f.Close())
	return content
}

// replaceFile removes the file if content is nil.
func replaceFile(t *testing.T, fs vfs.FS, file string, content []byte) {
	if must.Pass(t, fs.Remove(file)); content == nil {
		return
	}
	f, err := fs.Create(file, vfs.WriteCategoryUnspecified)
	must.Pass(t, err)
	must.Pass(t, failure(f.Write(content)))
	must.Pass(t, f.Close())
}

func TestMissingSegmentIsNamedAndCostsNoOther(t *testing.T) {
	const missing = "/data/member/raft-0000000000000002.log"
	inCluster(t, 1, store.Config{SegmentBytes: 1 << 10}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		n.Disk().FailTables("/data/") // Nothing is flushed, so every segment is needed.
		for range 3 {
			put(t, n.Member(), "k", strings.Repeat("v", 1<<10))
		}
		n.Crash()
		must.Pass(t, n.Disk().Remove(missing))
		wantMessage(t, n.Start(), missing, "restore a snapshot")
		must.Pass(t, failure(n.Disk().Stat("/data/member/raft-0000000000000001.log")))
	})
}

func TestDivergedMemberRaisesCorrupt(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		for _, n := range c.Nodes {
			n.Crash()
		}
		for i, value := range []string{"same", "same", "other"} {
			n := c.Nodes[i]
			n.Wipe()
			cfg := n.Config
			cfg.FS = n.Disk()
			must.Pass(t, store.Restore(ctx, cfg, importing(value, 0)))
			n.MustStart()
		}
		time.Sleep(90 * time.Second)
		sound, diverged := c.Nodes[0].Member(), c.Nodes[2].Member()
		alarms := sound.Status().Alarms
		if len(alarms) != 1 || alarms[0].Alarm != pb.AlarmType_CORRUPT || alarms[0].MemberID != diverged.ID() {
			t.Fatalf("alarms: %v", alarms)
		}
		wantError(t, failure(sound.Put(ctx, &pb.PutRequest{Key: []byte("k")})), rpctypes.ErrGRPCCorrupt)
		want(t, "k", get(t, sound, "k"), "same")
		wantError(t, failure(diverged.Range(ctx, &pb.RangeRequest{Key: []byte("k")})), rpctypes.ErrGRPCCorrupt)
		wantError(t, failure(diverged.View()), rpctypes.ErrGRPCCorrupt)

		must.Pass(t, failure(c.Leader().Member().MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: diverged.ID()})))
		time.Sleep(time.Second)
		joiner, _ := join(t, c, sound, true)
		joiner.MustStart()
		waitReady(t, joiner)
		want(t, "k on a member that joined under the diverged leader", get(t, joiner.Member(), "k"), "same")

		must.Pass(t, failure(sound.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: diverged.ID()})))
		put(t, sound, "k", "the alarm has gone with its member")
	})
}
