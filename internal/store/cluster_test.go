package store_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/watch"
)

var ctx = context.Background()

// inCluster runs a test on virtual time, once all members are ready.
func inCluster(t *testing.T, size int, cfg store.Config, test func(*testing.T, *sim.Cluster)) {
	sim.Run(t, func(t *testing.T) {
		c := sim.NewCluster(t, 1, size, cfg)
		for _, n := range c.Nodes {
			waitReady(t, n)
		}
		test(t, c)
	})
}

func waitReady(t *testing.T, n *sim.Node) {
	t.Helper()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	must.Pass(t, n.Member().WaitReady(ctx))
}

func put(t testing.TB, m *store.Member, key, value string) int64 {
	t.Helper()
	resp, err := m.Put(ctx, &pb.PutRequest{Key: []byte(key), Value: []byte(value)})
	must.Pass(t, err)
	return resp.Header.Revision
}

// get returns "" for a key that is absent.
func get(t testing.TB, m *store.Member, key string) string {
	t.Helper()
	resp, err := m.Range(ctx, &pb.RangeRequest{Key: []byte(key)})
	must.Pass(t, err)
	if len(resp.Kvs) == 0 {
		return ""
	}
	return string(resp.Kvs[0].Value)
}

// grant makes a lease that holds key.
func grant(t *testing.T, m *store.Member, key string, ttl int64) int64 {
	t.Helper()
	id := must.Get(m.LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: ttl})).ID
	must.Pass(t, failure(m.Put(ctx, &pb.PutRequest{Key: []byte(key), Value: []byte("held"), Lease: id})))
	return id
}

func renew(t *testing.T, m *store.Member, id int64) (ttl int64) {
	t.Helper()
	resp, err := m.LeaseRenew(ctx, &pb.LeaseKeepAliveRequest{ID: id})
	must.Pass(t, err)
	return resp.TTL
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantMessage(t testing.TB, got error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got == nil || !strings.Contains(got.Error(), part) {
			t.Fatalf("got error %v, want one with %q", got, part)
		}
	}
}

func failure[T any](_ T, err error) error { return err }

func TestWritesAndReadsThroughEveryMember(t *testing.T) {
	inCluster(t, 5, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		for i, n := range c.Nodes {
			put(t, n.Member(), "k", fmt.Sprint(i))
			for _, reader := range c.Nodes {
				want(t, "k", get(t, reader.Member(), "k"), fmt.Sprint(i))
			}
		}
		c.WantEqualHashes()
		must.Pass(t, c.Leader().Member().CheckHashes(ctx))
		want(t, "alarms", len(c.Leader().Member().Status().Alarms), 0)
	})
}

func TestWriteOutlivesItsLeaderAndAppliesOnce(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		follower := c.Follower().Member()
		c.Leader().Crash()
		want(t, "revision", put(t, follower, "k", "v"), 2)
		want(t, "next revision", put(t, follower, "k", "v"), 3)
	})
}

func TestProposalFromAnEarlierTermDoesNotApply(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		leader, proposer := c.Leader(), c.Follower()
		third := c.Nodes[slices.IndexFunc(c.Nodes, func(n *sim.Node) bool { return n != leader && n != proposer })]
		c.Network.Stall(proposer.URL, leader.URL, 500*time.Millisecond)
		written := make(chan error)
		go func() { written <- failure(proposer.Member().Put(ctx, &pb.PutRequest{Key: []byte("k")})) }()
		time.Sleep(10 * time.Millisecond)
		must.Pass(t, failure(leader.Member().MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: third.Member().ID()})))
		must.Pass(t, <-written)
		must.Pass(t, failure(third.Member().MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: leader.Member().ID()})))
		time.Sleep(time.Second) // The first copy reaches a member that leads again.
		want(t, "next revision", put(t, leader.Member(), "k", "v"), 3)
	})
}

func TestDeposedLeaderServesNoStaleRead(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		old, follower := c.Leader(), c.Follower()
		c.Isolate(old)
		read := make(chan error)
		go func() { read <- failure(old.Member().Revision(ctx)) }()
		put(t, follower.Member(), "k", "new")
		wantError(t, <-read, rpctypes.ErrGRPCTimeout)
		c.Network.Heal()
		want(t, "k", get(t, old.Member(), "k"), "new")
	})
}

func TestShutdownHandsLeadershipOver(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		follower, began := c.Follower().Member(), time.Now()
		c.Leader().Stop()
		put(t, follower, "k", "v")
		if took := time.Since(began); took > 200*time.Millisecond {
			t.Fatalf("writes paused for %v", took)
		}
	})
}

func TestLearnerThatWasRemovedWhileDownStops(t *testing.T) {
	inCluster(t, 1, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		leader, learner := c.Leader().Member(), c.NewJoiner()
		added := must.Get(leader.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{learner.URL}, IsLearner: true}))
		learner.MustStart()
		must.Pass(t, learner.Member().WaitReady(ctx))
		learner.Stop()
		must.Pass(t, failure(leader.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: added.Member.ID})))
		time.Sleep(time.Minute)
		learner.MustStart()
		m := learner.Member()
		time.Sleep(3 * time.Second)
		wantError(t, m.Err(), store.ErrRemoved)
	})
}

func TestMembersAreReachedUntilTheyMove(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		leader := c.Leader()
		for _, n := range c.Nodes {
			must.Pass(t, failure(leader.Member().MemberUpdate(ctx, &pb.MemberUpdateRequest{ID: n.Member().ID(), PeerURLs: []string{n.URL + "1"}})))
		}
		leader.Crash()
		grant(t, c.Leader().Member(), "k", 60)
	})
}

func TestMemberThatMissedAMoveFollowsTheMovedLeader(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		stayed, moved, absent := c.Nodes[0], c.Nodes[1], c.Nodes[2]
		c.WantEqualHashes()
		absent.Stop()
		url := moved.URL + "1"
		must.Pass(t, failure(c.Leader().Member().MemberUpdate(ctx, &pb.MemberUpdateRequest{ID: moved.Member().ID(), PeerURLs: []string{url}})))
		put(t, moved.Member(), "k", "moved")
		moved.Stop()
		stayed.Stop()
		moved.URL, moved.Config.PeerURLs = url, []string{url}
		moved.MustStart()
		absent.MustStart()
		c.Leader()
		want(t, "k", get(t, absent.Member(), "k"), "moved")
	})
}

func TestAnOldSlowSyncIsNoProblem(t *testing.T) {
	inCluster(t, 1, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Leader()
		problems := func() string { return strings.Join(n.Member().Report().Problems(time.Now()), "; ") }
		n.Disk().SlowDown(300 * time.Millisecond)
		put(t, n.Member(), "k", "v")
		time.Sleep(50 * time.Second)
		want(t, "a slow disk after 50 s", strings.Contains(problems(), "has a slow disk"), true)
		time.Sleep(20 * time.Second)
		want(t, "the problems after 70 s", problems(), "")
	})
}

func TestSlowDisksSlowOnlyWrites(t *testing.T) {
	for _, size := range []int{1, 3} {
		inCluster(t, size, store.Config{}, func(t *testing.T, c *sim.Cluster) {
			m := c.Leader().Member()
			lease, term := grant(t, m, "leased", 5), m.Status().Term
			for _, n := range c.Nodes {
				n.Disk().SlowDown(300 * time.Millisecond)
			}
			for range 20 {
				written := make(chan error)
				go func() { written <- failure(m.Put(ctx, &pb.PutRequest{Key: []byte("k")})) }()
				time.Sleep(50 * time.Millisecond)
				began := time.Now()
				get(t, m, "other")
				want(t, "TTL", renew(t, m, lease), 5)
				if took := time.Since(began); took > 10*time.Millisecond {
					t.Fatalf("a read and a renewal took %v", took)
				}
				must.Pass(t, <-written)
			}
			want(t, "term", m.Status().Term, term)
		})
	}
}

func TestLeaderWithHungDiskYields(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		stuck, follower := c.Leader(), c.Follower().Member()
		lease := grant(t, follower, "leased", 3)
		stuck.Disk().Hang()
		put(t, follower, "k", "v")
		began := time.Now()
		put(t, follower, "k", "held back by the leader")
		if waited := time.Since(began); waited > 2*time.Second {
			t.Fatalf("a write waited for %v", waited)
		}
		renew(t, follower, lease)
		if leader, _ := follower.Leader(); leader == stuck.Member().ID() || stuck.Member().DiskTrouble() == nil {
			t.Fatal("the stuck member still leads, or reports no trouble")
		}
		for range 10 {
			time.Sleep(time.Second)
			renew(t, follower, lease)
		}
		stuck.Disk().Heal()
		time.Sleep(time.Second)
		want(t, "the leased key", get(t, stuck.Member(), "leased"), "held")
	})
}

func TestLaggingMemberGetsSnapshotThroughPowerCuts(t *testing.T) {
	inCluster(t, 3, store.Config{SegmentBytes: 2 << 10}, func(t *testing.T, c *sim.Cluster) {
		lagging := c.Follower()
		// Each round cuts the power one step later, until the snapshot is in before the cut.
		for step := 1; ; step += 3 {
			lagging.Crash()
			leader := c.Leader().Member()
			for i := range 16 {
				put(t, leader, fmt.Sprint("k", i), strings.Repeat("v", 2000))
			}
			// A snapshot that grew with each round could outrun the cut.
			revision, err := leader.Revision(t.Context())
			must.Pass(t, err)
			_, err = leader.Compact(t.Context(), &pb.CompactionRequest{Revision: revision, Physical: true})
			must.Pass(t, err)
			time.Sleep(2 * time.Second)
			put(t, leader, "last", strings.Repeat(fmt.Sprint(step), 3000))
			lagging.MustStart()
			lagging.Disk().Before(step, lagging.CutPower)
			time.Sleep(3 * time.Second)
			survived := lagging.Member() != nil
			if lagging.Disk().Heal(); !survived {
				lagging.MustStart()
			}
			c.WantEqualHashes()
			if survived {
				break
			}
		}
		names, err := lagging.Disk().List("/data/member")
		must.Pass(t, err)
		if slices.Contains(names, "state-1") {
			t.Fatalf("no snapshot was installed: %v", names)
		}
	})
}

// The flush of a state that a snapshot replaces never ends, and the cutting of the log must not wait for it.
func TestLogIsCutAfterSnapshotOvertakesFlush(t *testing.T) {
	inCluster(t, 3, store.Config{SegmentBytes: 1 << 10}, func(t *testing.T, c *sim.Cluster) {
		leader, lagging := c.Leader().Member(), c.Follower()
		write := func(count int) {
			for range count {
				put(t, leader, "k", strings.Repeat("v", 1<<10))
				time.Sleep(100 * time.Millisecond)
			}
		}
		lagging.Disk().FailTables("/data/member/state-1/")
		write(2)
		c.Isolate(lagging)
		write(30)
		c.Network.Heal()
		write(30)
		names, err := lagging.Disk().List("/data/member")
		must.Pass(t, err)
		if len(names) > 8 || slices.Contains(names, "state-1") {
			t.Fatalf("the data directory holds %v", names)
		}
	})
}

func TestWatchCrossesSnapshot(t *testing.T) {
	inCluster(t, 3, store.Config{SegmentBytes: 1 << 10}, func(t *testing.T, c *sim.Cluster) {
		leader, cutOff := c.Leader().Member(), c.Follower()
		sub := cutOff.Member().Watch(watch.Options{Key: []byte("k")})
		defer sub.Close()
		put(t, cutOff.Member(), "k", "first")
		c.Isolate(cutOff)
		time.Sleep(2 * time.Second)
		var last int64
		for range 30 {
			last = put(t, leader, "k", strings.Repeat("v", 1000))
		}
		c.Network.Heal()
		for next := int64(2); next <= last; {
			batch, err := sub.Next(ctx)
			must.Pass(t, err)
			for _, e := range batch.Events {
				want(t, "revision", e.Kv.ModRevision, next)
				next++
			}
		}
	})
}

func join(t *testing.T, c *sim.Cluster, through *store.Member, learner bool) (*sim.Node, uint64) {
	t.Helper()
	n := c.NewJoiner()
	added, err := through.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{n.URL}, IsLearner: learner})
	must.Pass(t, err)
	return n, added.Member.ID
}

func TestGrowAndShrink(t *testing.T) {
	inCluster(t, 1, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		first := c.Nodes[0].Member()
		put(t, first, "k", "v")

		second, id := join(t, c, first, true)
		promote := &pb.MemberPromoteRequest{ID: id}
		wantError(t, failure(first.MemberPromote(ctx, promote)), rpctypes.ErrGRPCLearnerNotReady)
		another := &pb.MemberAddRequest{PeerURLs: []string{"http://other:1"}, IsLearner: true}
		wantError(t, failure(first.MemberAdd(ctx, another)), rpctypes.ErrGRPCTooManyLearners)
		second.MustStart()
		waitReady(t, second)
		must.Pass(t, failure(first.MemberPromote(ctx, promote)))
		wantError(t, failure(first.MemberPromote(ctx, promote)), rpctypes.ErrGRPCMemberNotLearner)

		third, _ := join(t, c, second.Member(), false)
		another.IsLearner = false
		wantError(t, failure(first.MemberAdd(ctx, another)), rpctypes.ErrGRPCMemberNotEnoughStarted)
		third.MustStart()
		waitReady(t, third)
		want(t, "k", get(t, third.Member(), "k"), "v")
		taken := &pb.MemberUpdateRequest{ID: id, PeerURLs: []string{third.URL}}
		wantError(t, failure(first.MemberUpdate(ctx, taken)), rpctypes.ErrGRPCPeerURLExist)

		third.Crash()
		time.Sleep(2 * time.Second)
		wantError(t, failure(first.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: id})), rpctypes.ErrGRPCUnhealthy)
		third.MustStart()
		waitReady(t, third)

		for _, leaving := range []*store.Member{first, second.Member()} {
			must.Pass(t, failure(third.Member().MemberRemove(ctx, &pb.MemberRemoveRequest{ID: leaving.ID()})))
			<-leaving.Done()
			wantError(t, leaving.Err(), store.ErrRemoved)
		}
		last := &pb.MemberRemoveRequest{ID: third.Member().ID()}
		wantError(t, failure(third.Member().MemberRemove(ctx, last)), rpctypes.ErrGRPCMemberNotEnoughStarted)
		third.Crash()
		third.MustStart()
		want(t, "revision", put(t, third.Member(), "k", "alone"), 3)
	})
}

func TestSecondVoterRestoresQuorum(t *testing.T) {
	inCluster(t, 1, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		second, _ := join(t, c, c.Nodes[0].Member(), false)
		time.Sleep(10 * time.Second)
		second.MustStart()
		waitReady(t, second)
		put(t, second.Member(), "k", "v")
	})
}

func TestMemberThatLostItsDataIsRefused(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Follower()
		n.Crash()
		n.Wipe()
		wantMessage(t, n.Start(), "already been bootstrapped", "add it again")
		n.Config.Join = true
		wantMessage(t, n.Start(), "already been bootstrapped")
		wantMessage(t, c.NewJoiner().Start(), "add it first")
	})
}

func TestForceNewCluster(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		survivor := c.Follower()
		put(t, survivor.Member(), "k", "v")
		for _, n := range c.Nodes {
			n.Crash()
		}
		for _, force := range []bool{true, false} {
			survivor.Config.ForceNewCluster = force
			survivor.MustStart()
			want(t, "k", get(t, survivor.Member(), "k"), "v")
			put(t, survivor.Member(), "other", "v")
			survivor.Crash()
		}
	})
}

func TestALeftoverForceNewClusterDropsNoMember(t *testing.T) {
	inCluster(t, 1, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Leader()
		restart := func(force bool) int {
			n.Stop()
			n.Config.ForceNewCluster = force
			n.MustStart()
			put(t, n.Member(), "k", "v")
			return len(must.Get(n.Member().MemberList(ctx, &pb.MemberListRequest{})).Members)
		}
		restart(true)
		must.Get(n.Member().MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{"http://new:2380"}, IsLearner: true}))
		want(t, "members with the flag left over", restart(true), 2)
		want(t, "members without it", restart(false), 2)
		want(t, "members with it given anew", restart(true), 1)
	})
}

func TestLiveBytesLeaveHistoryOut(t *testing.T) {
	inCluster(t, 1, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Leader()
		put(t, n.Member(), "k", "v")
		one := n.Member().Status().Size
		put(t, n.Member(), "k", "w")
		put(t, n.Member(), "gone", "v")
		must.Get(n.Member().DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte("gone")}))
		want(t, "live bytes", n.Member().Report().Members[0].Live, one)
		n.Stop()
		n.MustStart()
		want(t, "k", get(t, n.Member(), "k"), "w")
		want(t, "live bytes after a restart", n.Member().Report().Members[0].Live, one)
	})
}

func TestRestartRevivesNoToken(t *testing.T) {
	inCluster(t, 1, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		token, err := n.Member().LogIn(ctx, "ann", n.Member().Auth().Revision)
		must.Pass(t, err)
		put(t, n.Member(), "k", "makes the commit index durable")
		user, _ := n.Member().UserOf(ctx, token)
		want(t, "user", user, "ann")
		time.Sleep(time.Hour)
		n.Stop()
		n.MustStart()
		user, _ = n.Member().UserOf(ctx, token)
		want(t, "user of the expired token", user, "")
	})
}
