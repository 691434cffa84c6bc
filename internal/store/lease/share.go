package lease

import (
	"context"
	"maps"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/replica"
	"github.com/keelson/keelson/internal/wake"
)

// deadlines is the leader's word to a follower that leases have at least so much time left.
type deadlines struct {
	Term   machine.Term `json:"term"`
	Leases Remaining    `json:"leases"`
	// Granted is the last entry that made one of them. A follower that had yet to apply it would forget the renewal when it does.
	Granted machine.LogIndex `json:"granted"`
}

// broadcast is some leases whose deadlines are on their way to all followers. outboxes.mu guards what changes.
type broadcast struct {
	term machine.Term
	ids  []machine.LeaseID

	heardBy []uint64
	over    bool          // No one waits for it any more.
	reached chan struct{} // Closed when a quorum has heard it.
}

// outboxes has at most one call in flight to each follower. All that gathers meanwhile shares the next, so a
// follower that is far away costs no more calls than its round trips allow, and one that is down a few each second.
type outboxes struct {
	mu      sync.Mutex
	waiting map[uint64][]*broadcast // A follower is in here for as long as its goroutine runs.
}

// put returns the followers whose goroutines the caller must start.
func (o *outboxes) put(b *broadcast, cluster *machine.Cluster, self uint64) (idle []uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.waiting == nil {
		o.waiting = map[uint64][]*broadcast{}
	}
	for _, member := range cluster.Members {
		if member.ID == self {
			continue
		}
		if _, running := o.waiting[member.ID]; !running {
			idle = append(idle, member.ID)
		}
		o.waiting[member.ID] = append(o.waiting[member.ID], b)
	}
	b.heardBy = []uint64{self}
	b.count(cluster)
	return idle
}

// take returns what waits for a follower. If that is nothing of this term, the goroutine must end.
func (o *outboxes) take(follower uint64, term machine.Term) []*broadcast {
	o.mu.Lock()
	defer o.mu.Unlock()
	all := slices.DeleteFunc(o.waiting[follower], func(b *broadcast) bool { return b.term != term })
	if o.waiting[follower] = nil; len(all) == 0 {
		delete(o.waiting, follower)
	}
	return all
}

// settle records the outcome of a call. What failed is sent again for as long as someone waits for it.
func (o *outboxes) settle(follower uint64, sent []*broadcast, heard bool, cluster *machine.Cluster) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, b := range sent {
		if heard {
			b.heardBy = append(b.heardBy, follower)
		}
		if b.count(cluster); !heard && !b.over {
			o.waiting[follower] = append(o.waiting[follower], b)
		}
	}
}

func (o *outboxes) abandon(b *broadcast) {
	o.mu.Lock()
	defer o.mu.Unlock()
	b.over = true
}

// count takes the voters of this moment, so that a renewal is never acknowledged by a quorum of the past.
func (b *broadcast) count(cluster *machine.Cluster) {
	voters := cluster.Voters()
	quorum := len(voters)/2 + 1
	if voters = slices.DeleteFunc(voters, func(id uint64) bool { return !slices.Contains(b.heardBy, id) }); len(voters) >= quorum && !b.over {
		b.over = true
		close(b.reached)
	}
}

// share returns once a quorum has the deadlines that this member, which leads in s, now has for some leases.
func (l *Lessor) share(ctx context.Context, s *replica.State, ids []machine.LeaseID) error {
	if len(ids) == 0 {
		return nil
	}
	b := &broadcast{term: s.Term, ids: ids, reached: make(chan struct{})}
	defer l.outboxes.abandon(b)
	for _, follower := range l.outboxes.put(b, l.machine.Cluster(), l.replica.ID()) {
		go l.sendTo(follower)
	}
	select {
	case <-b.reached:
		if l.replica.State().Term == s.Term { // This member is part of the quorum, so it makes the check that hear makes.
			return nil
		}
	case <-s.Current.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return rpctypes.ErrGRPCNotLeader
}

// ShareAll must precede each change of membership, on the member that leads in s.
func (l *Lessor) ShareAll(ctx context.Context, s *replica.State) error {
	if l.table.IsEmpty() {
		return nil
	}
	if _, err := l.leading(ctx); err != nil {
		return err
	}
	return l.share(ctx, s, slices.Collect(maps.Keys(l.table.All())))
}

func (l *Lessor) sendTo(follower uint64) {
	for {
		term := l.replica.State().Term
		pending := l.outboxes.take(follower, term)
		if len(pending) == 0 {
			return
		}
		err := l.send(follower, term, pending)
		if l.outboxes.settle(follower, pending, err == nil, l.machine.Cluster()); err != nil && !wake.Sleep(l.workers.Life, l.cfg.HeartbeatInterval) {
			return
		}
	}
}

func (l *Lessor) send(follower uint64, term machine.Term, pending []*broadcast) error {
	var all []machine.LeaseID
	for _, b := range pending {
		all = append(all, b.ids...)
	}
	for ids := range slices.Chunk(all, maxLeasesPerCall) {
		d := deadlines{Term: term, Leases: make(Remaining, len(ids))}
		for _, id := range ids {
			d.Leases[id], _, _ = l.table.Left(id)
			d.Granted = max(d.Granted, l.machine.LeaseGranted(id))
		}
		ctx, cancel := l.attempt(l.workers.Life)
		_, err := peer.Call[struct{}](ctx, l.cfg.Transport, l.replica.AddressOf(follower), peer.MethodRenewed, d)
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

// hear and reportToNewLeader keep a renewal from slipping past a new leader. The first records and then finds the term
// unchanged; the second finds it changed and then reads. However they interleave, a renewal is refused or it is reported.
func (l *Lessor) hear(ctx context.Context, d deadlines) (struct{}, error) {
	if err := l.replica.AwaitApplied(ctx, d.Granted); err != nil {
		return struct{}{}, err
	}
	l.table.Hear(d.Leases)
	if l.replica.State().Term > d.Term {
		return struct{}{}, rpctypes.ErrGRPCNotLeader
	}
	return struct{}{}, nil
}
