package lease_test

import (
	"slices"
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
			want(t, "k", get(n.Member(), "k"), "held")
			time.Sleep(200 * time.Millisecond)
			want(t, "k", get(n.Member(), "k"), "")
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
		wantLedFor(t, c, ttl-time.Since(renewed), 2*time.Second, func(old *sim.Node) {
			old.Crash()
			c.Leader()
			old.MustStart()
		})
	})
}

// wantLedFor replaces each leader after its reign, and requires that the key k lasts for ttl of the time in which one leads.
func wantLedFor(t *testing.T, c *sim.Cluster, ttl, reign time.Duration, replace func(old *sim.Node)) {
	t.Helper()
	// The store measures an election from the last heartbeat, and this test sees its end up to a heartbeat late.
	const heartbeat, grace = 100 * time.Millisecond, time.Second
	led, earliest, latest := time.Duration(0), ttl, ttl+grace+reign
	for get(c.Leader().Member(), "k") != "" {
		if led > latest {
			t.Fatalf("the lease has lived through %v with a leader", led)
		}
		began := time.Now()
		replace(c.Leader())
		c.Leader()
		earliest -= heartbeat
		switch took := time.Since(began); {
		case took > 3*time.Second-heartbeat: // That counts as an outage, which has a margin.
			latest += 2*time.Second + heartbeat
		case took > 500*time.Millisecond:
			latest += heartbeat
		default:
			led += took
		}
		time.Sleep(reign)
		led += reign
	}
	if led < earliest {
		t.Fatalf("the lease ended after %v with a leader", led)
	}
}

func TestHandingOverProlongsNoLease(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		grant(t, c.Leader().Member(), "k", 20)
		wantLedFor(t, c, 20*time.Second, 400*time.Millisecond, func(old *sim.Node) { old.Member().HandOver() })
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
		want(t, "k", get(n.Member(), "k"), "held")
		time.Sleep(2 * time.Second)
		want(t, "k", get(n.Member(), "k"), "")
	})
}

// A member that is back before the election ends has forgotten the deadline, and must not prolong it.
// That holds even if no leader lasts for the election timeout by which it puts off a lease that is due.
func TestRemainingTimeSurvivesQuickRestarts(t *testing.T) {
	for _, reign := range []time.Duration{600 * time.Millisecond, time.Second} {
		inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
			grant(t, c.Leader().Member(), "k", 60)
			wantLedFor(t, c, time.Minute, reign, func(old *sim.Node) {
				old.Crash()
				old.MustStart()
			})
		})
	}
}

// crashLeader returns for how long the cluster then had none.
func crashLeader(c *sim.Cluster, leader *sim.Node) time.Duration {
	began := time.Now()
	leader.Crash()
	c.Leader()
	return time.Since(began)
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
		due = due.Add(crashLeader(c, c.Leader()))
		time.Sleep(time.Until(due) - time.Second)
		want(t, "k", get(absent.Member(), "k"), "held")
		time.Sleep(2 * time.Second)
		want(t, "k", get(absent.Member(), "k"), "")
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
				due = due.Add(crashLeader(cluster, leader))
				time.Sleep(time.Until(due) - time.Second)
				want(t, "k", get(late.Member(), "k"), "held")
				time.Sleep(2 * time.Second)
				want(t, "k", get(late.Member(), "k"), "")
			})
		})
	}
}

func othersThan(c *sim.Cluster, n *sim.Node) []*sim.Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(other *sim.Node) bool { return other == n })
}

// lifetime returns for how much longer a key lasts.
func lifetime(c *sim.Cluster, key string) time.Duration {
	began := time.Now()
	for get(c.Leader().Member(), key) != "" {
		time.Sleep(200 * time.Millisecond)
	}
	return time.Since(began)
}

func TestTimeWithoutAQuorumDoesNotCount(t *testing.T) {
	const left, outage = 20 * time.Second, 40 * time.Second
	cutOff := func(c *sim.Cluster) {
		for _, n := range c.Nodes {
			c.Isolate(n)
		}
		time.Sleep(outage)
		c.Network.Heal()
	}
	for name, interrupt := range map[string]func(*sim.Cluster){
		"all are cut off": cutOff,
		"twice":           func(c *sim.Cluster) { cutOff(c); c.Leader(); time.Sleep(time.Second); cutOff(c) },
		"the next leader dies at once": func(c *sim.Cluster) {
			cutOff(c)
			c.Leader().Crash()
		},
		"one is down and one cut off": func(c *sim.Cluster) {
			c.Leader().Crash()
			cutOff(c)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
				grant(t, c.Leader().Member(), "k", 60)
				time.Sleep(time.Minute - left)
				interrupt(c)
				if lived := lifetime(c, "k"); lived < left || lived > left+10*time.Second {
					t.Errorf("the lease had %v left before the outage, and lived for %v after it", left, lived)
				}
			})
		})
	}
}

// The leader outlasts this outage, and the lease runs out in the middle of it.
func TestShortLossOfQuorumDoesNotCount(t *testing.T) {
	inCluster(t, 3, store.Config{ElectionTimeout: 2 * time.Second}, func(t *testing.T, c *sim.Cluster) {
		leader := c.Leader()
		id := grant(t, leader.Member(), "k", 10)
		time.Sleep(9 * time.Second)
		for _, n := range othersThan(c, leader) {
			c.Network.Stall(n.URL, leader.URL, 2500*time.Millisecond)
		}
		time.Sleep(2600 * time.Millisecond)
		want(t, "TTL", renew(t, leader.Member(), id), 10)
	})
}

func TestRenewalSurvivesScalingDown(t *testing.T) {
	inCluster(t, 5, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		leader := c.Leader()
		others := othersThan(c, leader)
		id := grant(t, leader.Member(), "k", 60)
		time.Sleep(40 * time.Second)
		for _, n := range others[:2] { // Too briefly for these to notice.
			c.Network.Cut(leader.URL, n.URL)
		}
		due := time.Now().Add(time.Minute)
		want(t, "TTL", renew(t, leader.Member(), id), 60)
		time.Sleep(300 * time.Millisecond)
		c.Network.Heal()
		for _, n := range others[2:] {
			must.Get(leader.Member().MemberRemove(ctx, &pb.MemberRemoveRequest{ID: n.Member().ID()}))
			n.Crash()
		}
		leader.Crash()
		if lifetime(c, "k"); time.Until(due) > 0 {
			t.Errorf("the lease ended %v early", time.Until(due))
		}
	})
}

func TestTTLOfZeroMeansThatTheKeysAreGone(t *testing.T) {
	for _, size := range []int{1, 3} {
		inCluster(t, size, store.Config{}, func(t *testing.T, c *sim.Cluster) {
			m := c.Nodes[size-1].Member()
			expiring, living := grant(t, m, "k", 5), grant(t, m, "other", 60)
			for _, n := range c.Nodes {
				n.Disk().SlowDown(800 * time.Millisecond)
			}
			time.Sleep(5100 * time.Millisecond)
			wait, began := m.BeginLeaseRenew(ctx, &pb.LeaseKeepAliveRequest{ID: expiring}), time.Now()
			if renew(t, m, living); time.Since(began) > 50*time.Millisecond {
				t.Errorf("another lease's renewal waited for the disk, for %v", time.Since(began))
			}
			want(t, "TTL", must.Get(wait()).TTL, 0)
			want(t, "keys left", must.Get(m.Range(ctx, &pb.RangeRequest{Key: []byte("k"), Serializable: true})).Count, 0)
		})
	}
}

func TestDeadMemberIsNotCalledForEachRenewal(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		leader, dead := c.Leader().Member(), c.Follower()
		id := grant(t, leader, "k", 60)
		dead.Crash()
		before, began := c.Network.Calls(dead.URL), time.Now()
		for range 1000 {
			renew(t, leader, id)
		}
		if calls, heartbeats := c.Network.Calls(dead.URL)-before, int(time.Since(began)/(100*time.Millisecond)); calls > heartbeats+1 {
			t.Errorf("%d calls in the time of %d heartbeats", calls, heartbeats)
		}
	})
}
