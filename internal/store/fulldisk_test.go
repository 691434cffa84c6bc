package store_test

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

func TestPutsResumeOnASmallDisk(t *testing.T) {
	const capacity = 8 << 20
	deleteAndCompact := func(t *testing.T, _ *sim.Disk, m *store.Member) {
		deleted, err := m.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte("k"), RangeEnd: []byte("l")})
		must.Pass(t, err)
		must.Pass(t, failure(m.Compact(ctx, &pb.CompactionRequest{Revision: deleted.Header.Revision})))
	}
	for name, c := range map[string]struct {
		segmentBytes int64
		makeRoom     func(*testing.T, *sim.Disk, *store.Member)
	}{
		"a little more disk":    {512 << 10, func(_ *testing.T, d *sim.Disk, _ *store.Member) { d.Resize(capacity + 3<<20) }},
		"deletion, from tables": {512 << 10, deleteAndCompact},
		"deletion, from a log":  {16 << 20, deleteAndCompact},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, func(t *testing.T) {
				disk := sim.NewDisk(1)
				disk.Resize(capacity)
				m := start(t, store.Config{Dir: "/data", FS: disk, SegmentBytes: c.segmentBytes})
				var acknowledged int64
				var err error
				for value := make([]byte, 32<<10); ; acknowledged++ {
					time.Sleep(time.Second)
					_, _ = rand.Read(value)
					if _, err = m.Put(ctx, &pb.PutRequest{Key: fmt.Append(nil, "k", acknowledged), Value: value}); err != nil {
						break
					}
				}
				wantError(t, err, rpctypes.ErrGRPCNoSpace)
				time.Sleep(time.Minute)
				wantMessage(t, m.DiskTrouble(), "full")
				got, err := m.Range(ctx, &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")})
				must.Pass(t, err)
				want(t, "keys", int64(len(got.Kvs)), acknowledged)

				c.makeRoom(t, disk, m)
				eventually(t, "a put succeeds", func() bool { return failure(m.Put(ctx, &pb.PutRequest{Key: []byte("again")})) == nil })
			})
		})
	}
}

func TestLeaderWithFullDiskYields(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		full, follower := c.Leader(), c.Follower().Member()
		full.Disk().Fill()
		put(t, follower, "k", "finds no room")
		time.Sleep(100 * time.Millisecond)
		if leader, _ := follower.Leader(); leader == full.Member().ID() {
			t.Fatal("the member with the full disk still leads")
		}
		put(t, follower, "k", "v")
		full.Disk().Heal()
		want(t, "k", get(t, full.Member(), "k"), "v")
	})
}

// What stays is more than there is room for, so it can't be rewritten in one go.
func TestScatteredDeletionsGiveAFullDiskRoom(t *testing.T) {
	const capacity = 8 << 20
	sim.Run(t, func(t *testing.T) {
		disk := sim.NewDisk(1)
		disk.Resize(capacity)
		m := start(t, store.Config{Dir: "/data", FS: disk, SegmentBytes: 1 << 20})
		value := make([]byte, 32<<10)
		for i, refusals := 0, 0; refusals < 20; i++ { // Puts resume for as long as cutting the log makes room.
			_, _ = rand.Read(value)
			if refusals++; failure(m.Put(ctx, &pb.PutRequest{Key: fmt.Append(nil, i%3, "/", i), Value: value})) == nil {
				refusals = 0
			}
			time.Sleep(time.Second)
		}
		deleted, err := m.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte("0"), RangeEnd: []byte("1")})
		must.Pass(t, err)
		must.Pass(t, failure(m.Compact(ctx, &pb.CompactionRequest{Revision: deleted.Header.Revision})))
		eventually(t, "the space comes back", func() bool {
			s := m.Status()
			return s.DiskSize < s.Size+s.Size/10 && m.DiskTrouble() == nil
		})
	})
}
