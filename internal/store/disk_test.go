package store_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/machine"
)

func start(t testing.TB, cfg store.Config) *store.Member {
	t.Helper()
	m, err := store.Start(cfg)
	must.Pass(t, err)
	t.Cleanup(func() { must.Pass(t, m.Close()) })
	must.Pass(t, m.WaitReady(ctx))
	return m
}

func TestPowerCutAtEveryStep(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		for step := 1; ; step++ {
			var after atomic.Pointer[sim.Disk]
			var acknowledged, beforeCut atomic.Int64
			disk := sim.NewDisk(uint64(step))
			disk.Before(step, func() {
				beforeCut.Store(acknowledged.Load())
				after.Store(disk.PowerCut())
			})
			cfg := store.Config{Dir: "/a/data", FS: disk, SegmentBytes: 8 << 10}
			m := start(t, cfg)
			for i := int64(1); i <= 8; i++ {
				rev := put(t, m, fmt.Sprint("k", i), strings.Repeat("v", 3000))
				acknowledged.Store(i)
				if i == 5 {
					must.Pass(t, failure(m.Compact(ctx, &pb.CompactionRequest{Revision: rev})))
				}
				synctest.Wait()
			}
			if must.Pass(t, m.Close()); after.Load() == nil {
				return
			}
			cfg.FS = after.Load()
			m = start(t, cfg)
			got, err := m.Range(ctx, &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")})
			must.Pass(t, err)
			if got.Count < beforeCut.Load() || got.Header.Revision != got.Count+1 {
				t.Fatalf("step %d: %d writes were acknowledged, and %d keys are there at revision %d", step, beforeCut.Load(), got.Count, got.Header.Revision)
			}
			must.Pass(t, m.Close())
		}
	})
}

// The clock is virtual, and stands still but for the disk and the member's own pauses.
func TestOnlyACrowdsSyncsAreSpaced(t *testing.T) {
	const writes, syncTime = 20, time.Millisecond
	for writers, spacing := range map[int]time.Duration{1: syncTime, 16: 3 * time.Millisecond} {
		sim.Run(t, func(t *testing.T) {
			disk := sim.NewDisk(1)
			m := start(t, store.Config{Dir: "/data", FS: disk})
			disk.SlowDown(syncTime)
			began, before := time.Now(), disk.Syncs()
			var writing sync.WaitGroup
			for range writers {
				writing.Go(func() {
					for range writes {
						put(t, m, "k", "v")
					}
				})
			}
			writing.Wait()
			syncs := disk.Syncs() - before
			if each := time.Since(began) / time.Duration(syncs); syncs > writes+2 || each > spacing || each < spacing*3/4 {
				t.Errorf("%d writers took %d syncs, one every %v", writers, syncs, each)
			}
		})
	}
}

func TestRefusedDirectories(t *testing.T) {
	edit := func(pattern string, change func([]byte)) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			paths, err := filepath.Glob(filepath.Join(dir, "member", pattern))
			must.Pass(t, err)
			content, err := os.ReadFile(paths[0])
			must.Pass(t, err)
			change(content)
			must.Pass(t, os.WriteFile(paths[0], content, 0o600))
		}
	}
	for name, c := range map[string]struct {
		spoil func(*testing.T, string)
		want  []string
	}{
		"damaged log":  {edit("raft-*", func(b []byte) { b[bytes.Index(b, []byte("precious"))]++ }), []string{"raft-0000000000000001.log", "restore a snapshot"}},
		"later format": {edit("raft-*", func(b []byte) { b[19]++ }), []string{"version 2", "run that release"}},
		"no log": {func(t *testing.T, dir string) {
			must.Pass(t, os.Remove(dir+"/member/raft-0000000000000001.log"))
		}, []string{"no log", "restore a snapshot"}},
		"etcd's": {func(t *testing.T, dir string) {
			must.Pass(t, os.RemoveAll(dir+"/member"))
			must.Pass(t, os.MkdirAll(dir+"/member/wal", 0o700))
		}, []string{"etcd", "snapshot"}},
		"in use": {func(t *testing.T, dir string) { start(t, store.Config{Dir: dir}) }, []string{"another process"}},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := store.Config{Dir: t.TempDir()}
			m := start(t, cfg)
			put(t, m, "k", "precious")
			put(t, m, "other", "v")
			must.Pass(t, m.Close())
			c.spoil(t, cfg.Dir)
			wantMessage(t, failure(store.Start(cfg)), c.want...)
		})
	}
}

func TestDamagedValueIsNotServed(t *testing.T) {
	cfg, value := store.Config{Dir: t.TempDir()}, rand.Text()
	must.Pass(t, store.Restore(ctx, cfg, importing(value, 0)))
	files, err := filepath.Glob(cfg.Dir + "/member/state-1/values-*")
	must.Pass(t, err)
	for _, path := range files {
		content, err := os.ReadFile(path)
		must.Pass(t, err)
		must.Pass(t, os.WriteFile(path, bytes.ReplaceAll(content, []byte(value), []byte(rand.Text())), 0o600))
	}
	m, err := store.Start(cfg)
	if err == nil {
		defer func() { must.Pass(t, m.Close()) }()
		if resp, err := m.Range(ctx, &pb.RangeRequest{Key: []byte("k")}); err == nil {
			t.Fatalf("served %v", resp)
		}
		<-m.Done()
		err = m.Err()
	}
	wantMessage(t, err, files[0], "restore a snapshot")
}

func TestQuotaClearsItself(t *testing.T) {
	inCluster(t, 3, store.Config{QuotaBytes: 64 << 10}, func(t *testing.T, c *sim.Cluster) {
		m := c.Follower().Member()
		big := &pb.PutRequest{Key: []byte("k"), Value: make([]byte, 10<<10)}
		for range 6 {
			must.Pass(t, failure(m.Put(ctx, big)))
		}
		wantError(t, failure(m.Put(ctx, big)), rpctypes.ErrGRPCNoSpace)
		wantError(t, failure(c.Leader().Member().Put(ctx, &pb.PutRequest{Key: []byte("small")})), rpctypes.ErrGRPCNoSpace)
		marker := &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte("compact_rev_key"), Value: []byte("7")}}
		marked, err := m.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{{Request: marker}}})
		must.Pass(t, err)
		must.Pass(t, failure(m.Compact(ctx, &pb.CompactionRequest{Revision: marked.Header.Revision})))
		must.Pass(t, failure(m.Put(ctx, big)))
	})
}

func TestOverdraftHasTheRoomOfAnUnfinishedCompaction(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // So that requests take turns with the slices.
	const keys = 50_000
	inCluster(t, 1, store.Config{QuotaBytes: 64 << 10, MaxTxnOps: keys}, func(t *testing.T, c *sim.Cluster) {
		m := c.Leader().Member()
		overdraw := func(keys int) error {
			txn := &pb.TxnRequest{Compare: []*pb.Compare{store.Overdraft([]byte("k"))}}
			for i := range keys {
				txn.Success = append(txn.Success, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: fmt.Append(nil, "k", i)}}})
			}
			return failure(m.Txn(ctx, txn))
		}
		put(t, m, "last", "")
		must.Pass(t, overdraw(keys))
		must.Get(m.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte("k"), RangeEnd: []byte("l")}))
		revision := must.Get(m.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte("last")})).Header.Revision
		wantError(t, overdraw(1), rpctypes.ErrGRPCNoSpace)

		var compacting sync.WaitGroup
		defer compacting.Wait()
		compacting.Go(func() { must.Get(m.Compact(ctx, &pb.CompactionRequest{Revision: revision})) })
		for failure(m.Range(ctx, &pb.RangeRequest{Key: []byte("k"), Revision: revision - 1})) == nil {
			runtime.Gosched()
		}
		must.Pass(t, overdraw(1))
	})
}

func TestFullDiskIsWaitedOut(t *testing.T) {
	inCluster(t, 1, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		put(t, n.Member(), "k", "before")
		n.Disk().Fill()
		request := &pb.PutRequest{Key: []byte("other")}
		if failure(n.Member().Put(ctx, request)) == nil {
			t.Fatal("a put to a full disk was acknowledged")
		}
		wantError(t, failure(n.Member().Put(ctx, request)), rpctypes.ErrGRPCNoSpace)
		want(t, "k", get(t, n.Member(), "k"), "before")
		n.Disk().Heal()
		time.Sleep(time.Second)
		put(t, n.Member(), "k", "after")
	})
}

func TestDiskUseLevelsOff(t *testing.T) {
	inCluster(t, 1, store.Config{KeepHistoryFor: time.Minute, SegmentBytes: 1 << 20}, func(t *testing.T, c *sim.Cluster) {
		m, value := c.Nodes[0].Member(), make([]byte, 64<<10)
		for i := range 400 { // 25 MiB, of which a minute's worth is 1 MiB.
			_, _ = rand.Read(value)
			put(t, m, fmt.Sprint("k", i%4), string(value))
			time.Sleep(4 * time.Second)
		}
		names, err := c.Nodes[0].Disk().List("/data/member")
		must.Pass(t, err)
		if s := m.Status(); s.Size > 2<<20 || s.DiskSize > 5<<20 || len(names) > 6 {
			t.Fatalf("%d logical bytes, %d on disk, files %v", s.Size, s.DiskSize, names)
		}
	})
}

func importing(value string, bump int64) func(*datadir.Importer) error {
	return func(in *datadir.Importer) error {
		in.AddLease(machine.Lease{ID: 7, TTL: 600})
		if err := in.AddVersion(&mvccpb.KeyValue{Key: []byte("k"), Value: []byte(value), CreateRevision: 3, ModRevision: 9, Version: 4, Lease: 7}); err != nil {
			return err
		}
		return in.Finish(9, 5, bump)
	}
}

func TestRestore(t *testing.T) {
	disk := sim.NewDisk(1)
	cfg := store.Config{Dir: "/data", FS: disk}
	must.Pass(t, store.Restore(ctx, cfg, importing("v", 1000)))
	wantMessage(t, store.Restore(ctx, cfg, importing("v", 0)), "not empty")
	cfg.FS = disk.PowerCut()
	m := start(t, cfg)
	want(t, "k", get(t, m, "k"), "v")
	wantError(t, failure(m.Range(ctx, &pb.RangeRequest{Key: []byte("k"), Revision: 9})), rpctypes.ErrGRPCCompacted)
	revoked, err := m.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: 7})
	must.Pass(t, err)
	want(t, "revision", revoked.Header.Revision, 1010)
}
