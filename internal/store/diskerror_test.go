package store_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

// failingDisk fails one kind of operation on the files whose paths contain part, while broken is set.
func failingDisk(broken *atomic.Bool, kind errorfs.OpKind, part string, with error) vfs.FS {
	return errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if broken.Load() && op.Kind == kind && strings.Contains(op.Path, part) {
			return with
		}
		return nil
	}))
}

// fill writes enough for several flushes of a member with small segments, and returns how many puts were acknowledged.
func fill(m *store.Member) (acknowledged int) {
	for ; acknowledged < 8; acknowledged++ {
		if failure(m.Put(ctx, &pb.PutRequest{Key: fmt.Append(nil, "k", acknowledged), Value: make([]byte, 32<<10)})) != nil {
			break
		}
	}
	time.Sleep(time.Second)
	return acknowledged
}

func TestFailedWriteOfTheStateStopsTheMember(t *testing.T) {
	for name, c := range map[string]struct {
		kind errorfs.OpKind
		part string
		with error
	}{
		"sync of values":    {errorfs.OpFileSyncData, "/values-", syscall.EIO},
		"no room at a sync": {errorfs.OpFileSyncData, "/values-", syscall.ENOSPC},
		"write of values":   {errorfs.OpFileWrite, "/values-", syscall.EIO},
		"sync of a table":   {errorfs.OpFileSyncData, ".sst", syscall.EIO},
		"read-only":         {errorfs.OpCreate, ".sst", syscall.EROFS},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, func(t *testing.T) {
				var broken atomic.Bool
				cfg := store.Config{Dir: "/data", FS: failingDisk(&broken, c.kind, c.part, c.with), SegmentBytes: 64 << 10}
				m := start(t, cfg)
				broken.Store(true)
				acknowledged := fill(m)
				wantError(t, m.Err(), c.with)
				must.Pass(t, m.Close())

				broken.Store(false)
				want(t, "the last value's size", len(get(t, start(t, cfg), fmt.Sprint("k", acknowledged-1))), 32<<10)
			})
		})
	}
}

func TestFailedSyncOfARewriteStopsTheMember(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		var broken atomic.Bool
		m := start(t, store.Config{Dir: "/data", FS: failingDisk(&broken, errorfs.OpFileSyncData, "/values-", syscall.EIO)})
		put(t, m, "kept", "v")
		put(t, m, "k", strings.Repeat("v", 1000))
		must.Pass(t, failure(m.Compact(ctx, &pb.CompactionRequest{Revision: put(t, m, "k", "v")})))
		broken.Store(true)
		if failure(m.Defragment(ctx, &pb.DefragmentRequest{})) == nil {
			t.Error("the defragmentation succeeded")
		}
		wantError(t, m.Err(), syscall.EIO)
	})
}

func TestFailedReadIsDamage(t *testing.T) {
	for _, part := range []string{"/values-", ".sst", "/raft-"} {
		t.Run(strings.Trim(part, "/-."), func(t *testing.T) {
			sim.Run(t, func(t *testing.T) {
				var broken atomic.Bool
				cfg := store.Config{Dir: "/data", FS: failingDisk(&broken, errorfs.OpFileReadAt, part, syscall.EIO), SegmentBytes: 64 << 10}
				m := start(t, cfg)
				fill(m)
				broken.Store(true)
				if part == "/values-" {
					wantError(t, failure(m.Range(ctx, &pb.RangeRequest{Key: []byte("k0")})), syscall.EIO)
					wantMessage(t, m.Err(), "damaged data", part, "restore a snapshot")
				}
				must.Pass(t, m.Close())
				wantMessage(t, failure(store.Start(cfg)), "damaged data", part, "restore a snapshot")
			})
		})
	}
}

// The kernel goes on showing what a failed sync has dropped, until the machine restarts.
func TestStartAfterFailedSyncWritesTheLogsEndAgain(t *testing.T) {
	inCluster(t, 1, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		n.Disk().FailNextSync()
		if failure(n.Member().Put(ctx, &pb.PutRequest{Key: []byte("failed")})) == nil {
			t.Fatal("a put was acknowledged though its sync failed")
		}
		n.Stop()
		n.MustStart()
		put(t, n.Member(), "acknowledged", "v")
		n.Crash()
		n.MustStart()
		want(t, "the acknowledged write", get(t, n.Member(), "acknowledged"), "v")
	})
}

// With every read of a value failing, only a member that reads none can go on.
func TestOnlyAWaitingClientsMemberReadsForATransaction(t *testing.T) {
	inCluster(t, 3, store.Config{SegmentBytes: 64 << 10}, func(t *testing.T, c *sim.Cluster) {
		leader, follower := c.Leader().Member(), c.Follower()
		fill(leader)
		follower.Disk().FailReads()
		resp, err := leader.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{
			{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")}}},
			{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: []byte("k0"), PrevKv: true}}},
		}})
		must.Pass(t, err)
		want(t, "keys read", len(resp.Responses[0].GetResponseRange().Kvs), 8)
		want(t, "k0 on the follower", get(t, follower.Member(), "k0"), "")
	})
}
