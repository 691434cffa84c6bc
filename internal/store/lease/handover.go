package lease

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/replica"
	"github.com/keelson/keelson/internal/wake"
)

// This file is how the deadlines pass from one leader to the next. A new leader does this before it renews or revokes anything:
//
//  1. It applies every entry of earlier terms, so that it knows which leases exist.
//  2. It asks the other voters for their deadlines, until it has those of a quorum. Each lease gets the latest one.
//  3. It adds the time for which the cluster had no working leader, since no client could renew then.
//  4. It extends a lease that is about to end, so that the client has time to find the new leader.
//
// A deadline that is too late only keeps a dead client's lease for longer. But if each election added a little, a cluster
// with frequent elections would never end a lease. So followers keep their deadlines accurate. A follower that applies a
// grant, or a member that restarts, doesn't know when the lease was last renewed, and assumes that it was just now. Such a deadline
// is called a guess. Guesses are left out of what a member tells a new leader, and follow replaces them with the leader's deadlines.

// takeOver makes this member's table the one that counts. The member leads in s, and has applied every entry of earlier terms.
func (l *Lessor) takeOver(s *replica.State) error {
	cluster := l.machine.Cluster()
	quorum := len(cluster.Voters())/2 + 1
	others, err := l.gather(s, cluster, quorum)
	if err != nil {
		return err
	}
	if l.handedOver.Get() < s.Term { // A leader takes over again when its cluster grows from one member or shrinks to it.
		l.table.BeginTerm()
	}
	own := report{Informed: l.table.Informed(), Silence: time.Since(l.observe())}
	l.table.Lead(others, quorum, outageBefore(append(others, own), l.cfg.ElectionTimeout), l.cfg.ElectionTimeout)
	l.clock.start(s.Term)
	l.handedOver.Advance(s.Term)
	return nil
}

// gather returns the reports of enough voters to make a quorum with this member. If too few of them are informed, it waits a little for more.
func (l *Lessor) gather(s *replica.State, cluster *machine.Cluster, quorum int) (reports []report, err error) {
	ctx, cancel := l.replica.Bounded(s.Current)
	defer cancel()
	others := l.replica.Others()
	replies := peer.CallEach[report](ctx, l.cfg.Transport, others, peer.MethodKnownLeases, s.Term)
	var patience <-chan time.Time
	for pending := len(others); pending > 0; pending-- {
		if enough := len(reports)+1 >= quorum; enough && l.table.Suffices(reports, quorum) {
			break
		} else if enough && patience == nil {
			patience = time.After(l.cfg.ElectionTimeout / 2)
		}
		select {
		case <-patience:
			pending = 0
		case r := <-replies:
			if member, ok := cluster.Member(r.From); ok && !member.Learner && r.Err == nil {
				reports = append(reports, r.Answer)
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	if len(reports)+1 < quorum || l.replica.State().Term != s.Term {
		return nil, rpctypes.ErrGRPCNotLeader
	}
	return reports, nil
}

// reportToNewLeader answers a new leader's request for this member's deadlines. The answer is also a promise to refuse
// the renewals of every earlier leader. So the member first waits until the new term is on its disk, where a restart can't undo it.
func (l *Lessor) reportToNewLeader(ctx context.Context, term machine.Term) (report, error) {
	if err := l.replica.AwaitDurable(ctx, term); err != nil {
		return report{}, err
	}
	if l.replica.State().Term != term {
		return report{}, rpctypes.ErrGRPCNotLeader
	}
	silence := time.Since(l.observe()) // Taken first: it must not be later than the deadlines.
	r := l.table.Report()
	r.Silence = silence
	return r, nil
}

// leading waits until this member, as leader, has taken the deadlines over.
func (l *Lessor) leading(ctx context.Context) (*replica.State, error) {
	for {
		s, err := l.replica.Leading(ctx)
		if err != nil {
			return nil, err
		}
		risen := l.handedOver.Below(s.Term)
		if risen == nil {
			return s, nil
		}
		select {
		case <-risen:
		case <-s.Current.Done():
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// confirmLeading returns once this member's table is known to be the newest.
func (l *Lessor) confirmLeading(ctx context.Context) error {
	s, err := l.leading(ctx)
	if err == nil {
		err = l.replica.ConfirmLeading(ctx, s)
	}
	l.observe()
	return err
}

// follow keeps this member fit to take over, until s ends. It learns all of the leader's deadlines in each term and
// after each outage. In between it asks only about its guesses: a follower that was cut off, paused or stuck
// applies grants late, and would prolong those leases after an election.
func (l *Lessor) follow(s *replica.State) error {
	for s.Current.Err() == nil {
		var err error
		switch {
		case !l.table.Informed() || !l.clock.runsIn(s.Term):
			err = l.learnAll(s)
		case len(l.table.Guesses(1)) > 0:
			err = l.correctGuesses(s)
		default:
			_ = l.workers.Await(s.Current, l.changed) // The loop's condition sees an end.
			continue
		}
		if err != nil {
			return err
		}
		wake.Sleep(s.Current, l.cfg.ElectionTimeout) // Lets grants gather.
	}
	return nil
}

// selection names some leases, or all if it is empty.
type selection struct {
	IDs []machine.LeaseID `json:"ids,omitempty"`
}

func (l *Lessor) learnAll(s *replica.State) error {
	if err := l.replica.Linearize(s.Current); err != nil {
		return err
	}
	asked := time.Now()
	known, err := replica.CallLeader(s.Current, l.replica, peer.MethodLeaderLeases, selection{}, l.reportAsLeader)
	if err == nil {
		l.table.Learn(known, asked)
		l.clock.start(s.Term)
	}
	return err
}

func (l *Lessor) correctGuesses(s *replica.State) error {
	if err := l.replica.Linearize(s.Current); err != nil {
		return err
	}
	asked, ids := time.Now(), l.table.Guesses(maxLeasesPerCall)
	if len(ids) == 0 {
		return nil
	}
	known, err := replica.CallLeader(s.Current, l.replica, peer.MethodLeaderLeases, selection{ids}, l.reportAsLeader)
	if err == nil {
		l.table.Correct(known.Left, asked)
	}
	return err
}

func (l *Lessor) reportAsLeader(ctx context.Context, wanted selection) (report, error) {
	if err := l.confirmLeading(ctx); err != nil {
		return report{}, err
	}
	if len(wanted.IDs) == 0 {
		return l.table.Report(), nil
	}
	some := Remaining{}
	for _, id := range wanted.IDs {
		some[id], _, _ = l.table.Left(id) // One that has been revoked has no time left.
	}
	return report{Left: some}, nil
}
