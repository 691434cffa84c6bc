package store_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

var (
	seeds     = flag.Uint64("seeds", 18, "how many seeds TestSimulation runs")
	firstSeed = flag.Uint64("seed", 1, "the first seed that TestSimulation runs")
)

// TestSimulation runs clients against a cluster under random faults. Repeat one seed with -seed N -seeds 1.
func TestSimulation(t *testing.T) {
	if !testing.Short() { // One thread is cheaper and repeats better. The race detector runs with -short, and wants several.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), record: newRecord()}
			sim.Run(t, func(t *testing.T) { s.run(t, seed) })
			s.checkLinearizable(t)
			if t.Failed() {
				t.Log("faults:", s.story)
			}
		})
	}
}

type simulation struct {
	*record
	cluster *sim.Cluster
	random  *rand.Rand
	story   []string
	swap    *swap

	nodesMu sync.Mutex
	nodes   []*sim.Node // Those that are members.
}

// swap is the replacement of a member. It goes on a step at a time, between faults.
type swap struct {
	old, new     *sim.Node
	oldID, newID uint64
}

func (s *simulation) run(t *testing.T, seed uint64) {
	segmentBytes := []int64{600, 3 << 10, 1 << 20}[s.random.IntN(3)] // With small ones, a short absence takes a snapshot.
	cfg := store.Config{SegmentBytes: segmentBytes, HeartbeatInterval: 200 * time.Millisecond, KeepRequests: seed%12 < 6}
	s.cluster = sim.NewCluster(t, seed, []int{1, 3, 3, 3, 3, 5}[seed%6], cfg)
	s.nodes = slices.Clone(s.cluster.Nodes)
	working, stop := context.WithCancel(ctx)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for i, client := range []func(context.Context, *testing.T, *rand.Rand){s.accessor, s.accessor, s.accessor, s.watcher, s.watcher, s.watcher, s.lessee} {
		clients.Go(func() { client(working, t, rand.New(rand.NewPCG(seed, uint64(i+1)))) })
	}
	for range 14 {
		time.Sleep(time.Duration(s.random.IntN(1800)) * time.Millisecond)
		s.fault(t)
		if len(s.nodes) <= 2 { // Of two voters, neither can go on if the other leaves before it has heard so.
			continue
		}
		if s.swap != nil && s.random.IntN(4) == 0 {
			s.aim(t, s.advanceSwap, s.membershipMoment())
		} else {
			s.advanceSwap()
		}
	}
	s.heal(t)
	stop()
	clients.Wait()
	s.checkRecovery(t)
}

func (s *simulation) pick(random *rand.Rand) *sim.Node {
	s.nodesMu.Lock()
	defer s.nodesMu.Unlock()
	return s.nodes[random.IntN(len(s.nodes))]
}

// victim is any member, and half of the time the leader.
func (s *simulation) victim() *sim.Node {
	n, leader := s.pick(s.random), s.random.IntN(2) == 0
	for _, other := range s.nodes {
		if m := other.Member(); leader && m != nil && m.Status().Leader == m.ID() {
			return other
		}
	}
	return n
}

func (s *simulation) fault(t *testing.T) {
	c, n, other, step := s.cluster, s.victim(), s.pick(s.random), 1+s.random.IntN(30)
	faults := []struct {
		name  string
		cause func()
	}{
		{"crash", n.Crash},
		{"crash amid writes", func() { n.Disk().Before(step, n.CutPower) }},
		{"restart", func() { n.Crash(); s.start(t, n) }},
		{"blackout", func() {
			for _, n := range s.nodes {
				n.CutPower()
			}
			s.heal(t)
		}},
		{"isolate", func() { c.Isolate(n) }},
		{"cut one way", func() { c.Network.Cut(n.URL, other.URL) }},
		{"deafen", func() { s.deafen(n) }},
		{"pause", func() { s.pause(n, time.Duration(step)*150*time.Millisecond) }},
		{"leave and lead again", func() { s.leaveAndLeadAgain(n, other) }},
		{"lossy network", func() { c.Network.Degrade(0.1, time.Duration(step)*15*time.Millisecond) }},
		{"hang disk", n.Disk().Hang},
		{"slow disk", func() { n.Disk().SlowDown(300 * time.Millisecond) }},
		{"fill disk", n.Disk().Fill},
		{"fail a sync", func() { n.Disk().FailNextSync(); s.restartAfterDiskError(t, n) }},
		{"fail reads", n.Disk().FailReads},
		{"aim at an election", func() { s.aimAtElection(t) }},
		{"aim at a snapshot", func() { s.aimAtSnapshot(t, other) }},
		{"aim at a swap", func() { s.aimAtSwap(t, n) }},
		{"compact", func() { compactSome(n.Member()) }},
		{"swap", func() { s.beginSwap(t, n) }},
		{"heal", func() { s.heal(t) }},
	}
	f := faults[min(s.random.IntN(len(faults)+4), len(faults)-1)]
	s.note(n, f.name)
	f.cause()
}

func (s *simulation) note(n *sim.Node, fault string) {
	s.nodesMu.Lock()
	defer s.nodesMu.Unlock()
	s.story = append(s.story, fmt.Sprintf("%s %s %s;", time.Now().Format("04:05.0"), n.Config.Name, fault))
}

func (s *simulation) deafen(n *sim.Node) {
	for _, other := range s.nodes {
		s.cluster.Network.Cut(other.URL, n.URL)
	}
}

func (s *simulation) pause(n *sim.Node, d time.Duration) {
	for _, other := range s.nodes {
		s.cluster.Network.Stall(other.URL, n.URL, d)
		s.cluster.Network.Stall(n.URL, other.URL, d)
	}
}

// leaveAndLeadAgain has what is on its way to a leader arrive in a later term of that leader.
func (s *simulation) leaveAndLeadAgain(n, other *sim.Node) {
	s.cluster.Network.Stall(other.URL, n.URL, 900*time.Millisecond)
	time.Sleep(600 * time.Millisecond)
	m := n.Member()
	if m == nil {
		return
	}
	m.HandOver()
	ctx, cancel := briefly()
	defer cancel()
	for _, next := range s.nodes {
		if next := next.Member(); next != nil {
			_, _ = next.MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: m.ID()}) // Only the leader accepts it.
		}
	}
}

// briefly bounds a request that may fail under faults.
func briefly() (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 1500*time.Millisecond)
}

func compactSome(m *store.Member) {
	ctx, cancel := briefly()
	defer cancel()
	if m != nil {
		_, _ = m.Compact(ctx, &pb.CompactionRequest{Revision: max(m.Status().Revision-5, 1)})
	}
}

func (s *simulation) heal(t *testing.T) {
	s.cluster.Network.Heal()
	for _, n := range s.nodes {
		n.Disk().Heal()
	}
	time.Sleep(time.Microsecond) // A member whose disk has just failed it stops.
	for _, n := range s.nodes {
		if stoppedByDisk(n) {
			n.Stop()
		}
		if n.Member() == nil {
			s.start(t, n)
		}
	}
}

func stoppedByDisk(n *sim.Node) bool {
	m := n.Member()
	return m != nil && m.Err() != nil && strings.Contains(m.Err().Error(), syscall.EIO.Error())
}

// restartAfterDiskError does what systemd or a kubelet would. The machine stays up, and so does its page cache.
func (s *simulation) restartAfterDiskError(t *testing.T, n *sim.Node) {
	if time.Sleep(time.Second); stoppedByDisk(n) {
		n.Disk().Heal()
		n.Stop()
		s.start(t, n)
	}
}

func (s *simulation) start(t *testing.T, n *sim.Node) {
	if err := n.Start(); err != nil && (s.swap == nil || n != s.swap.old || !errors.Is(err, store.ErrRemoved)) {
		t.Fatalf("recovery: %s can't start: %v", n.URL, err)
	}
}

func (s *simulation) beginSwap(t *testing.T, old *sim.Node) {
	if s.heal(t); s.swap != nil {
		return
	}
	m := old.Member()
	if m == nil { // An aimed fault has hit it.
		return
	}
	oldID, n := m.ID(), s.cluster.NewJoiner()
	var newID uint64
	eventually(t, "recovery: a learner is added", func() bool {
		s.heal(t)
		newID = addLearner(s.pick(s.random).Member(), n.URL)
		return newID != 0
	})
	s.swap = &swap{old, n, oldID, newID}
	eventually(t, "recovery: the learner joins", func() bool { s.heal(t); return n.Start() == nil })
	s.nodesMu.Lock()
	defer s.nodesMu.Unlock()
	s.nodes = append(s.nodes, n)
}

// addLearner returns the ID of the member at url, or 0 if it has to be asked again. An earlier try may have added it.
func addLearner(m *store.Member, url string) uint64 {
	if m == nil {
		return 0
	}
	ctx, cancel := briefly()
	defer cancel()
	_, _ = m.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{url}, IsLearner: true})
	list, _ := m.MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
	for _, member := range list.GetMembers() {
		if slices.Contains(member.PeerURLs, url) {
			return member.ID
		}
	}
	return 0
}

// advanceSwap looks at the members and tries the next step, as an operator would.
func (s *simulation) advanceSwap() {
	if s.swap == nil {
		return
	}
	m := s.swap.new.Member()
	if m == nil {
		return
	}
	ctx, cancel := briefly()
	defer cancel()
	list, err := m.MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
	switch {
	case err != nil:
	case m.IsLearner():
		_, _ = m.MemberPromote(ctx, &pb.MemberPromoteRequest{ID: s.swap.newID})
	case slices.ContainsFunc(list.Members, func(x *pb.Member) bool { return x.ID == s.swap.oldID }):
		_, _ = m.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: s.swap.oldID})
	default:
		s.swap.old.Crash()
		s.nodesMu.Lock()
		defer s.nodesMu.Unlock()
		s.nodes = slices.DeleteFunc(s.nodes, func(n *sim.Node) bool { return n == s.swap.old })
		s.swap = nil
	}
}

// checkRecovery requires that all work again, soon after the last fault.
func (s *simulation) checkRecovery(t *testing.T) {
	eventually(t, "recovery: the swap of a member ends", func() bool { s.advanceSwap(); return s.swap == nil })
	random := rand.New(rand.NewPCG(0, 0))
	for _, n := range s.nodes {
		if err := n.Member().Err(); err != nil {
			t.Fatalf("recovery: %s has stopped: %v", n.URL, err)
		}
		for key := range simulatedKeys {
			eventually(t, "recovery: "+n.URL+" reads", func() bool { return s.access(t, n, access{key: fmt.Sprint("k", key)}) })
		}
	}
	eventually(t, "recovery: a write succeeds", func() bool { return s.access(t, s.pick(random), access{key: "k0", write: true}) })
	s.cluster.Network.Drain() // A write whose client gave up long ago may still be on its way, and would land between two hashes.
	eventually(t, "recovery: leases expire", func() bool {
		leases, err := s.nodes[0].Member().LeaseLeases(ctx, &pb.LeaseLeasesRequest{})
		return err == nil && len(leases.Leases) == 0
	})
	s.cluster.WantEqualHashes()
	s.checkHistory(t, s.nodes[0].Member())
}

// eventually is for virtual time.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(500 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			t.Fatalf("%s: not within 30 s", what)
		}
	}
}
