package store_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/watch"
)

var seeds = flag.Uint64("seeds", 4, "how many seeds TestSimulation runs")

// TestSimulation runs clients against a cluster under random faults. Repeat one seed with -run 'TestSimulation/^seed=N$' -seeds N.
func TestSimulation(t *testing.T) {
	for seed := uint64(1); seed <= *seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), events: map[int64]string{}}
			sim.Run(t, func(t *testing.T) { s.run(t, seed) })
			s.checkHistory(t)
		})
	}
}

type simulation struct {
	cluster *sim.Cluster
	random  *rand.Rand
	clock   atomic.Int64 // Orders calls and returns. The virtual clock would make many simultaneous.

	mu      sync.Mutex
	nodes   []*sim.Node // Those that are members.
	history []porcupine.Operation
	events  map[int64]string // The value that each revision wrote, as anyone has seen it.
}

type access struct {
	key, value string
	write      bool
}

func (s *simulation) run(t *testing.T, seed uint64) {
	s.cluster = sim.NewCluster(t, seed, []int{1, 3, 3, 5}[seed%4], store.Config{SegmentBytes: 4 << 10})
	s.nodes = slices.Clone(s.cluster.Nodes)
	working, stop := context.WithCancel(ctx)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for id := range uint64(4) {
		clients.Go(func() { s.client(working, t, rand.New(rand.NewPCG(seed, id+1))) })
	}
	clients.Go(func() { s.watcher(working, t, rand.New(rand.NewPCG(seed, 9))) })
	for range 20 {
		time.Sleep(time.Duration(s.random.IntN(2000)) * time.Millisecond)
		s.fault(t)
	}
	s.heal()
	stop()
	clients.Wait()
	time.Sleep(10 * time.Second)
	put(t, s.cluster.Leader().Member(), "recovered", "yes")
	s.cluster.WantEqualHashes()
}

func (s *simulation) pick(random *rand.Rand) *sim.Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nodes[random.IntN(len(s.nodes))]
}

func (s *simulation) fault(t *testing.T) {
	c, n := s.cluster, s.pick(s.random)
	switch s.random.IntN(12) {
	case 0:
		n.Crash()
	case 1:
		n.Disk().Before(1+s.random.IntN(30), n.CutPower)
	case 2:
		for _, n := range s.nodes {
			n.CutPower()
		}
		s.heal()
	case 3:
		c.Isolate(n)
	case 4:
		c.Network.Cut(n.URL, s.pick(s.random).URL)
	case 5:
		c.Network.Degrade(0.1, 150*time.Millisecond)
	case 6:
		n.Disk().Hang()
	case 7:
		n.Disk().SlowDown(300 * time.Millisecond)
	case 8:
		if m := n.Member(); m != nil { // Under faults it may fail, like any request.
			_, _ = m.Compact(ctx, &pb.CompactionRequest{Revision: max(m.Status().Revision-5, 1)})
		}
	case 9:
		s.replace(t, n)
	default:
		s.heal()
	}
}

func (s *simulation) heal() {
	s.cluster.Network.Heal()
	for _, n := range s.nodes {
		n.Disk().Heal()
		if n.Member() == nil {
			n.MustStart()
		}
	}
}

// replace swaps a member for a new one while the clients go on.
func (s *simulation) replace(t *testing.T, old *sim.Node) {
	s.heal()
	time.Sleep(5 * time.Second)
	leader := s.cluster.Leader().Member()
	n, id := join(t, s.cluster, leader, true)
	n.MustStart()
	waitReady(t, n)
	time.Sleep(time.Second)
	check(t, failure(leader.MemberPromote(ctx, &pb.MemberPromoteRequest{ID: id})))
	check(t, failure(n.Member().MemberRemove(ctx, &pb.MemberRemoveRequest{ID: old.Member().ID()})))
	s.mu.Lock()
	s.nodes[slices.Index(s.nodes, old)] = n
	s.mu.Unlock()
	<-old.Member().Done()
	old.Crash()
}

func (s *simulation) client(working context.Context, t *testing.T, random *rand.Rand) {
	for working.Err() == nil {
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		n := s.pick(random)
		m := n.Member()
		if m == nil {
			continue
		}
		a := access{key: fmt.Sprint("k", random.IntN(4)), write: random.IntN(2) == 0}
		op := porcupine.Operation{Call: s.clock.Add(1)}
		if a.write {
			a.value = fmt.Sprint(op.Call, strings.Repeat(".", 200))
		}
		revision, err := a.do(m)
		op.Input, op.Return = a, s.clock.Add(1)
		if err != nil || n.Member() != m {
			op.Return = math.MaxInt64
		} else if revision > 0 {
			s.saw(t, revision, a.value)
		}
		s.mu.Lock()
		s.history = append(s.history, op)
		s.mu.Unlock()
	}
}

// do returns the revision that wrote a.value, which a read fills in.
func (a *access) do(m *store.Member) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if a.write {
		resp, err := m.Put(ctx, &pb.PutRequest{Key: []byte(a.key), Value: []byte(a.value)})
		return resp.GetHeader().GetRevision(), err
	}
	resp, err := m.Range(ctx, &pb.RangeRequest{Key: []byte(a.key)})
	if len(resp.GetKvs()) == 0 {
		return 0, err
	}
	a.value = string(resp.Kvs[0].Value)
	return resp.Kvs[0].ModRevision, nil
}

func (s *simulation) saw(t *testing.T, revision int64, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier, seen := s.events[revision]; seen && earlier != value {
		t.Errorf("revision %d wrote both %.10s and %.10s", revision, earlier, value)
	}
	s.events[revision] = value
}

// watcher follows one stream of events from member to member.
func (s *simulation) watcher(working context.Context, t *testing.T, random *rand.Rand) {
	for next := int64(2); working.Err() == nil; time.Sleep(100 * time.Millisecond) {
		n := s.pick(random)
		m := n.Member()
		if m == nil {
			continue
		}
		ctx, cancel := context.WithTimeout(working, 3*time.Second)
		sub := m.Watch(watch.Options{Key: []byte("k"), End: []byte("l"), Start: next})
		batch, err := sub.Next(ctx)
		for ; err == nil && n.Member() == m; batch, err = sub.Next(ctx) {
			for _, e := range batch.Events {
				if e.Kv.ModRevision != next {
					t.Errorf("watched revision %d, want %d", e.Kv.ModRevision, next)
				}
				s.saw(t, e.Kv.ModRevision, string(e.Kv.Value))
				next++
			}
		}
		if compacted, ok := errors.AsType[*watch.CompactedError](err); ok && n.Member() == m {
			next = compacted.Revision
		}
		sub.Close()
		cancel()
	}
}

func (s *simulation) checkHistory(t *testing.T) {
	read := map[string]bool{}
	for _, op := range s.history {
		if a := op.Input.(access); !a.write && op.Return != math.MaxInt64 {
			read[a.value] = true
		}
	}
	byKey := map[string][]porcupine.Operation{}
	for _, op := range s.history {
		// An unanswered request that no read saw constrains nothing, and only slows the search.
		if a := op.Input.(access); op.Return != math.MaxInt64 || a.write && read[a.value] {
			byKey[a.key] = append(byKey[a.key], op)
		}
	}
	if len(byKey) == 0 {
		t.Error("no request was answered")
	}
	register := porcupine.Model{
		Init: func() any { return "" },
		Step: func(state, input, _ any) (bool, any) {
			a := input.(access)
			return a.write || a.value == state, a.value
		},
	}
	for key, ops := range byKey {
		if !porcupine.CheckOperations(register, ops) {
			t.Errorf("the history of %s is not linearizable", key)
		}
	}
}
