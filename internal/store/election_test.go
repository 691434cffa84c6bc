package store_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

func TestCandidateIsNotElectedBeforeItsTermIsDurable(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		leader := c.Leader()
		time.Sleep(time.Second)
		go leader.Member().HandOver()
		for _, n := range c.Nodes {
			n.Disk().SlowDown(300 * time.Millisecond)
		}
		began := time.Now()
		candidate := c.Await(sim.Campaigning, time.Second)
		if asked := time.Since(began); candidate == nil || asked < 300*time.Millisecond {
			t.Fatalf("votes were requested after %v, and a sync takes 300 ms", asked)
		}
		want(t, "the candidate won", c.Await(sim.Elected, time.Second) == candidate, true)
	})
}

// An election takes the candidate's sync and then the voters', which together are longer than the election timeout.
func TestSlowDisksStillElect(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		for _, n := range c.Nodes {
			n.Disk().SlowDown(800 * time.Millisecond)
		}
		c.Leader().Crash()
		if c.Await(sim.Elected, 30*time.Second) == nil {
			t.Fatal("no leader was elected")
		}
	})
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestReadsDoNotGrowAFollowerWhoseDiskHangs(t *testing.T) {
	inCluster(t, 3, store.Config{}, func(t *testing.T, c *sim.Cluster) {
		leader, hung := c.Leader().Member(), c.Follower()
		hung.Disk().Hang()
		put(t, leader, "k", "v")
		before := liveHeap()
		for range 5000 {
			must.Pass(t, leader.Linearize(ctx))
		}
		if grown := liveHeap() - before; grown > 1<<20 {
			t.Errorf("the heap has grown by %d KiB", grown>>10)
		}
		hung.Disk().Heal()
		want(t, "k", get(t, hung.Member(), "k"), "v")
	})
}
