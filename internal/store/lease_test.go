package store_test

import (
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

// grant makes a lease that holds key.
func grant(t *testing.T, m *store.Member, key string, ttl int64) int64 {
	t.Helper()
	lease, err := m.LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: ttl})
	must.Pass(t, err)
	must.Pass(t, failure(m.Put(ctx, &pb.PutRequest{Key: []byte(key), Value: []byte("held"), Lease: lease.ID})))
	return lease.ID
}

func renew(t *testing.T, m *store.Member, id int64) int64 {
	t.Helper()
	resp, err := m.LeaseRenew(ctx, &pb.LeaseKeepAliveRequest{ID: id})
	must.Pass(t, err)
	return resp.TTL
}

func TestRenewalCostsNoSync(t *testing.T) {
	for _, size := range []int{1, 3} {
		inCluster(t, size, store.Config{}, func(t *testing.T, c *sim.Cluster) {
			n := c.Nodes[0]
			id := grant(t, n.Member(), "k", 5)
			time.Sleep(time.Second)
			syncs := n.Disk().Syncs()
			for range 20 {
				want(t, "TTL", renew(t, n.Member(), id), 5)
				time.Sleep(4900 * time.Millisecond)
			}
			want(t, "syncs", n.Disk().Syncs(), syncs)
			want(t, "k", get(t, n.Member(), "k"), "held")
			time.Sleep(200 * time.Millisecond)
			want(t, "k", get(t, n.Member(), "k"), "")
			want(t, "TTL", renew(t, n.Member(), id), 0)
			left, err := n.Member().LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: id})
			must.Pass(t, err)
			want(t, "time to live", left.TTL, -1)
		})
	}
}

func TestRemainingTimeSurvivesElections(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		const ttl = 60 * time.Second
		id := grant(t, c.Leader().Member(), "k", 60)
		time.Sleep(20 * time.Second)
		deaf := c.Follower()
		c.Isolate(deaf) // The next leader may be the one that missed the renewal.
		renewed := time.Now()
		renew(t, c.Leader().Member(), id)
		c.Network.Heal()
		for get(t, c.Leader().Member(), "k") != "" {
			if time.Since(renewed) > ttl+5*time.Second {
				t.Fatal("the lease has outlived its TTL")
			}
			old := c.Leader()
			old.Crash()
			c.Leader()
			old.MustStart()
			time.Sleep(2 * time.Second)
		}
		if lived := time.Since(renewed); lived < ttl {
			t.Fatalf("the lease ended after %v", lived)
		}
	})
}

func TestLeaseSurvivesRestartWithItsKeys(t *testing.T) {
	inCluster(t, 1, store.Config{SegmentBytes: 1}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		grant(t, n.Member(), "k", 10)
		time.Sleep(time.Second)
		n.Crash()
		n.MustStart()
		time.Sleep(9 * time.Second)
		want(t, "k", get(t, n.Member(), "k"), "held")
		time.Sleep(2 * time.Second)
		want(t, "k", get(t, n.Member(), "k"), "")
	})
}

// A member that is back before the election ends has forgotten the deadline, and must not prolong it.
// That holds even if no leader lasts for the election timeout by which it puts off a lease that is due.
func TestRemainingTimeSurvivesQuickRestarts(t *testing.T) {
	for _, reign := range []time.Duration{600 * time.Millisecond, time.Second} {
		inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
			const ttl = 60 * time.Second
			granted, asked := time.Now(), time.Now()
			grant(t, c.Leader().Member(), "k", 60)
			for late := 0; get(t, c.Leader().Member(), "k") != ""; asked = time.Now() {
				// One leader may have begun before the end, and one more may put it off.
				if asked.Sub(granted) > ttl {
					if late++; late > 2 {
						t.Fatalf("the lease has outlived its TTL, and %d leaders since", late)
					}
				}
				old := c.Leader()
				old.Crash()
				old.MustStart()
				c.Leader()
				time.Sleep(reign)
			}
			if lived := time.Since(granted); lived < ttl {
				t.Fatalf("the lease ended after %v", lived)
			}
		})
	}
}

func TestLeaseGrantedInAMembersAbsenceEndsOnTime(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		absent := c.Follower()
		absent.Crash()
		grant(t, c.Leader().Member(), "k", 60)
		due := time.Now().Add(time.Minute)
		time.Sleep(40 * time.Second)
		absent.MustStart()
		time.Sleep(5 * time.Second)
		c.Leader().Crash()
		time.Sleep(time.Until(due) - time.Second)
		want(t, "k", get(t, absent.Member(), "k"), "held")
		time.Sleep(2 * time.Second)
		want(t, "k", get(t, absent.Member(), "k"), "")
	})
}

func TestLeaseThatAFollowerAppliesLateEndsOnTime(t *testing.T) {
	for name, c := range map[string]struct {
		holdUp func(*sim.Cluster, *sim.Node)
		toLead time.Duration // From the follower's return to the leader's death.
	}{
		"cut off, and back before the election": {(*sim.Cluster).Isolate, 3 * time.Second},
		"cut off, and back for the election":    {(*sim.Cluster).Isolate, 0},
		"stuck":                                 {func(_ *sim.Cluster, n *sim.Node) { n.Disk().Hang() }, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, 3, store.Config{}, func(t *testing.T, cluster *sim.Cluster) {
				leader, late := cluster.Leader(), cluster.Follower()
				time.Sleep(2 * time.Second)
				c.holdUp(cluster, late)
				grant(t, leader.Member(), "k", 60)
				due := time.Now().Add(time.Minute)
				time.Sleep(40 * time.Second)
				cluster.Network.Heal()
				late.Disk().Heal()
				if time.Sleep(c.toLead); c.toLead > 0 {
					must.Pass(t, failure(leader.Member().MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: late.Member().ID()})))
				}
				leader.Crash()
				time.Sleep(time.Until(due) - time.Second)
				want(t, "k", get(t, late.Member(), "k"), "held")
				time.Sleep(2 * time.Second)
				want(t, "k", get(t, late.Member(), "k"), "")
			})
		})
	}
}
