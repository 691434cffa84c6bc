package lease

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/replica"
	"github.com/keelson/keelson/internal/wake"
)

// maxSingleCalls is how many renewals are asked at once of a leader that takes them only one by one.
const maxSingleCalls = 32

// round is one question to the leader, shared by all renewals that began on this member before it was asked.
type round struct {
	ids  []machine.LeaseID
	ttls []time.Duration // One for each ID, or 0 if the leader didn't renew it. Set with err, before done closes.
	err  error
	done chan struct{}
	// caughtUp says that this member has since applied all that the leader had committed.
	caughtUp atomic.Bool
}

// rounds has at most one round in flight. Renewals that begin meanwhile gather in the next.
type rounds struct {
	mu      sync.Mutex
	next    *round
	running bool
}

// join returns an ID's round and its place there, and whether the caller must start the goroutine that takes rounds.
func (q *rounds) join(id machine.LeaseID) (r *round, place int, start bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.next == nil {
		q.next = &round{done: make(chan struct{})}
	}
	q.next.ids = append(q.next.ids, id)
	start, q.running = !q.running, true
	return q.next, len(q.next.ids) - 1, start
}

// take returns the next round, or nil, after which the goroutine must end.
func (q *rounds) take() *round {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.next
	q.next, q.running = nil, r != nil
	return r
}

// A Renewal is under way, whether or not anyone waits for it.
type Renewal struct {
	lessor *Lessor
	id     machine.LeaseID
	ttl    time.Duration // If it needed no round.
	round  *round
	place  int
}

// BeginRenewal restarts a lease's time. It doesn't block.
func (l *Lessor) BeginRenewal(id machine.LeaseID) Renewal {
	if s := l.replica.State(); s.Alone && s.Current.Err() == nil && l.handedOver.Get() >= s.Term {
		if ttl := l.table.Renew(id); ttl > 0 {
			return Renewal{ttl: ttl}
		}
	}
	r, place, start := l.rounds.join(id)
	if start {
		go l.runRounds()
	}
	return Renewal{lessor: l, id: id, round: r, place: place}
}

// Wait returns the lease's TTL, or 0 once this member has applied its end.
//
// That the leader didn't renew a lease proves little. It may have yet to apply the grant, or the lease may have run
// out while its keys are still there, to come back with a full TTL after a restart. Only the log can say that it is gone.
func (r Renewal) Wait(ctx context.Context) (time.Duration, error) {
	if r.round == nil {
		return r.ttl, nil
	}
	select {
	case <-r.round.done:
		if r.round.err == nil && r.round.ttls[r.place] > 0 {
			return r.round.ttls[r.place], nil // The usual case on a busy stream needs no timer.
		}
	default:
	}
	l := r.lessor
	ctx, cancel := l.replica.Bounded(ctx)
	defer cancel()
	for ; r.round != nil; r = l.BeginRenewal(r.id) {
		if err := l.workers.Await(ctx, r.round.done); err != nil {
			return 0, err
		}
		if r.round.err != nil {
			return 0, r.round.err
		}
		if ttl := r.round.ttls[r.place]; ttl > 0 {
			return ttl, nil
		}
		if !r.round.caughtUp.Load() {
			if err := l.replica.Linearize(ctx); err != nil {
				return 0, err
			}
			r.round.caughtUp.Store(true)
		}
		if _, _, exists := l.table.Left(r.id); !exists {
			return 0, nil
		}
		wake.Sleep(ctx, l.cfg.HeartbeatInterval/4) // The next wait sees the end of ctx.
	}
	return r.ttl, nil
}

func (l *Lessor) runRounds() {
	for r := l.rounds.take(); r != nil; r = l.rounds.take() {
		for ids := range slices.Chunk(r.ids, maxLeasesPerCall) {
			var ttls []time.Duration
			if ttls, r.err = replica.AskLeader(context.Background(), l.replica, ids, l.renewAsLeader, l.renewAt); r.err != nil {
				break
			}
			r.ttls = append(r.ttls, append(ttls, make([]time.Duration, len(ids))...)[:len(ids)]...) // Whatever a peer answers, each ID has one.
		}
		close(r.done)
	}
}

func (l *Lessor) renewAt(ctx context.Context, leader peer.Address, ids []machine.LeaseID) ([]time.Duration, error) {
	attempt, cancel := l.attempt(ctx)
	defer cancel()
	ttls, err := peer.Call[[]time.Duration](attempt, l.cfg.Transport, leader, peer.MethodRenewMany, ids)
	if !peer.IsUnknownCall(err) {
		return ttls, err
	}
	// During a rolling upgrade, the leader may be of a release that renews one lease for each call.
	ttls = make([]time.Duration, len(ids))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(maxSingleCalls)
	for i, id := range ids {
		calls.Go(func() (err error) {
			ttls[i], err = peer.Call[time.Duration](ctx, l.cfg.Transport, leader, peer.MethodRenew, id)
			return err
		})
	}
	return ttls, calls.Wait()
}

// renewAsLeader answers once a quorum has the renewals in memory, so that the next leader is sure to find them.
func (l *Lessor) renewAsLeader(ctx context.Context, ids []machine.LeaseID) ([]time.Duration, error) {
	s, err := l.leading(ctx)
	if err != nil {
		return nil, err
	}
	l.observe()
	ttls, renewed := make([]time.Duration, len(ids)), make([]machine.LeaseID, 0, len(ids))
	for i, id := range ids {
		if ttls[i] = l.table.Renew(id); ttls[i] > 0 {
			renewed = append(renewed, id)
		}
	}
	return ttls, l.share(ctx, s, renewed)
}
