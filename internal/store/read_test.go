package store_test

import (
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

func TestFollowerOfThreeReadsInOneRoundTrip(t *testing.T) {
	const oneWay = 5 * time.Millisecond
	for size, messages := range map[int]time.Duration{3: 2, 5: 4} {
		inCluster(t, size, store.Config{}, func(t *testing.T, c *sim.Cluster) {
			leader, follower := c.Leader().Member(), c.Follower().Member()
			c.Network.SetLatency(oneWay)
			put(t, leader, "k", "new")
			want(t, "k", get(t, follower, "k"), "new")
			began := time.Now()
			get(t, follower, "k")
			want(t, "the time of a read", time.Since(began), messages*oneWay)
		})
	}
}

// cutOff parts some machines from all the others.
func cutOff(c *sim.Cluster, some ...*sim.Node) {
	for _, other := range c.Nodes {
		for _, n := range some {
			if !slices.Contains(some, other) {
				c.Network.Cut(n.URL, other.URL)
				c.Network.Cut(other.URL, n.URL)
			}
		}
	}
}

func TestLeaderAndOneFollowerOfFiveServeNoRead(t *testing.T) {
	inCluster(t, 5, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		follower := c.Follower()
		cutOff(c, c.Leader(), follower)
		wantError(t, failure(follower.Member().Revision(ctx)), rpctypes.ErrGRPCTimeout)
	})
}

func TestLeaderAndALearnerServeNoRead(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		leader := c.Leader()
		time.Sleep(time.Minute) // Until the cluster takes a new member.
		learner, _ := join(t, c, leader.Member(), true)
		learner.MustStart()
		waitReady(t, learner)
		cutOff(c, leader, learner)
		wantError(t, learner.Member().Linearize(ctx), rpctypes.ErrGRPCTimeout)
	})
}
