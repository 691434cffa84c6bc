package store_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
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

const simulatedKeys = 2

// record is what the clients of a simulation have seen.
type record struct {
	clock atomic.Int64 // Orders calls and returns. The virtual clock would make many simultaneous.

	mu         sync.Mutex
	operations []porcupine.Operation
	values     map[int64]string // What each revision wrote, as anyone has seen it.
	revisions  map[string]int64 // The reverse. No two writes have the same value.
}

func newRecord() *record { return &record{values: map[int64]string{}, revisions: map[string]int64{}} }

type access struct {
	key, value string
	write      bool
}

func (s *simulation) accessor(working context.Context, t *testing.T, random *rand.Rand) {
	for working.Err() == nil {
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		s.access(t, s.pick(random), access{key: fmt.Sprint("k", random.IntN(simulatedKeys)), write: random.IntN(2) == 0})
	}
}

func (r *record) access(t *testing.T, n *sim.Node, a access) (answered bool) {
	m := n.Member()
	if m == nil {
		return false
	}
	op := porcupine.Operation{Call: r.clock.Add(1)}
	if a.write {
		a.value = fmt.Sprint(op.Call, strings.Repeat(".", 200))
	}
	revision, err := a.do(m)
	op.Input, op.Return = a, r.clock.Add(1)
	if answered = err == nil && n.Member() == m; !answered {
		op.Return = math.MaxInt64
	} else if revision > 0 {
		r.saw(t, revision, a.value)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.operations = append(r.operations, op)
	return answered
}

// do returns the revision that wrote a.value, which a read fills in.
func (a *access) do(m *store.Member) (int64, error) {
	ctx, cancel := briefly()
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

func (r *record) saw(t *testing.T, revision int64, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier, seen := r.values[revision]; seen && earlier != value {
		t.Errorf("history: revision %d wrote both %.6s and %.6s", revision, earlier, value)
	}
	if earlier, seen := r.revisions[value]; seen && earlier != revision {
		t.Errorf("history: %.6s was written at both revision %d and %d", value, earlier, revision)
	}
	r.values[revision], r.revisions[value] = value, revision
}

// watcher follows one stream of events from member to member.
func (s *simulation) watcher(working context.Context, t *testing.T, random *rand.Rand) {
	for next := int64(2); working.Err() == nil; time.Sleep(100 * time.Millisecond) {
		n := s.pick(random)
		if m := n.Member(); m != nil {
			ctx, cancel := context.WithTimeout(working, time.Duration(1+random.IntN(12))*time.Second)
			next = s.follow(ctx, t, m, next, func(int64) bool { return n.Member() == m })
			cancel()
		}
	}
}

// follow watches from revision next for as long as wanted, and returns where to go on.
func (r *record) follow(ctx context.Context, t *testing.T, m *store.Member, next int64, wanted func(next int64) bool) int64 {
	sub := m.Watch(watch.Options{Key: []byte("k"), End: []byte("l"), Start: next})
	defer sub.Close()
	for wanted(next) {
		batch, err := sub.Next(ctx)
		if compacted, ok := errors.AsType[*watch.CompactedError](err); ok && wanted(next) {
			return compacted.Revision
		} else if err != nil || !wanted(next) {
			break
		}
		for _, e := range batch.Events {
			if e.Kv.ModRevision != next {
				t.Errorf("watch: got revision %d, want %d", e.Kv.ModRevision, next)
			}
			r.saw(t, e.Kv.ModRevision, string(e.Kv.Value))
			next = e.Kv.ModRevision + 1
		}
	}
	return next
}

// checkHistory compares all that was seen with what is committed in the end.
func (r *record) checkHistory(t *testing.T, m *store.Member) {
	status := m.Status()
	ctx, cancel := briefly()
	defer cancel()
	end := r.follow(ctx, t, m, max(status.CompactedRevision, 2), func(next int64) bool { return next <= status.Revision })
	for revision := range r.values {
		if revision >= end {
			t.Errorf("history: revision %d was seen, but the last is %d", revision, end-1)
		}
	}
}

// lessee renews one lease after another, now and then too late, and requires that none ends before its time.
func (s *simulation) lessee(working context.Context, t *testing.T, random *rand.Rand) {
	const ttl = 3 * time.Second
	var id int64
	var promised time.Time
	for ; working.Err() == nil; time.Sleep(time.Duration(random.IntN(2800)) * time.Millisecond) {
		n, sent := s.pick(random), time.Now()
		m := n.Member()
		if m == nil {
			continue
		}
		ctx, cancel := briefly()
		if id == 0 {
			if granted, err := m.LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: int64(ttl.Seconds())}); err == nil && n.Member() == m {
				id, promised = granted.ID, sent.Add(ttl)
			}
		} else if renewed, err := m.LeaseRenew(ctx, &pb.LeaseKeepAliveRequest{ID: id}); err == nil && n.Member() == m {
			if early := time.Until(promised); renewed.TTL == 0 && early > 0 {
				t.Errorf("lease: one ended %v early, at %s", early, time.Now().Format("04:05.0"))
			}
			if promised = sent.Add(ttl); renewed.TTL == 0 {
				if left, err := m.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: id}); err == nil && left.TTL >= 0 {
					t.Errorf("lease: one that was said to be gone has %d s left", left.TTL)
				}
				id = 0
			}
		}
		cancel()
	}
}

func (r *record) checkLinearizable(t *testing.T) {
	read := map[string]bool{}
	for _, op := range r.operations {
		if a := op.Input.(access); !a.write && op.Return != math.MaxInt64 {
			read[a.value] = true
		}
	}
	byKey := map[string][]porcupine.Operation{}
	for _, op := range r.operations {
		// An unanswered request that no read saw constrains nothing, and only slows the search.
		if a := op.Input.(access); op.Return != math.MaxInt64 || a.write && read[a.value] {
			byKey[a.key] = append(byKey[a.key], op)
		}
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
			t.Errorf("linearizability: no order explains the answers about %s", key)
		}
	}
}
