package store

import (
	"context"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/expiry"
	"github.com/keelson/keelson/internal/store/machine"
)

const (
	// expiryBatch is how many leases are revoked at a time.
	expiryBatch = 500
	// maxAskedLeases keeps a follower's question within maxCallBytes.
	maxAskedLeases = 40_000
)

// renewal is the leader's word to a follower that leases were renewed.
type renewal struct {
	Term   uint64           `json:"term"`
	Leases expiry.Remaining `json:"leases"`
	// Granted is the entry that made them. A follower that had yet to apply it would forget the renewal when it does.
	Granted uint64 `json:"granted"`
}

// guessLeases gives every lease its full TTL, which is never too little.
func (m *Member) guessLeases() {
	ttls := expiry.Remaining{}
	for _, l := range m.machine.Leases() {
		ttls[l.ID] = time.Duration(l.TTL) * time.Second
	}
	m.leases.Reset(ttls)
	m.granted.Raise()
}

// leaseLoop revokes leases while this member leads, and corrects its guesses while it follows.
func (m *Member) leaseLoop() error {
	for m.life.Err() == nil {
		s := m.standing.Load()
		var err error
		if s.established && s.leader == m.ID() {
			err = m.leadLeases(s)
		} else if s.established {
			err = m.followLeases(s)
		}
		if err != nil {
			sleep(s.current, m.cfg.HeartbeatInterval)
		} else {
			<-s.current.Done()
		}
	}
	return nil
}

// followLeases asks the leader about each guess until s ends. A follower that was cut off,
// paused or stuck applies grants late, and would prolong those leases after an election.
func (m *Member) followLeases(s *standing) error {
	for s.current.Err() == nil {
		if m.leases.Informed() && len(m.leases.Guesses(1)) == 0 {
			_ = m.await(s.current, m.granted) // The loop's condition sees an end.
			continue
		}
		if err := m.learnLeases(s); err != nil {
			return err
		}
		sleep(s.current, m.cfg.ElectionTimeout) // Lets grants gather.
	}
	return nil
}

// leaseSelection names some leases, or all if it is empty.
type leaseSelection struct {
	IDs []int64 `json:"ids,omitempty"`
}

func (m *Member) learnLeases(s *standing) error {
	if err := m.Linearize(s.current); err != nil {
		return err
	}
	asked, wanted := time.Now(), leaseSelection{}
	informed := m.leases.Informed()
	if informed {
		if wanted.IDs = m.leases.Guesses(maxAskedLeases); len(wanted.IDs) == 0 {
			return nil
		}
	}
	known, err := askLeader(s.current, m, methodLeaderLeases, wanted, m.leasesAsLeader)
	if err != nil {
		return err
	}
	if informed {
		m.leases.Correct(known.Left, asked)
	} else {
		m.leases.Learn(known, asked)
	}
	return nil
}

func (m *Member) leasesAsLeader(ctx context.Context, wanted leaseSelection) (expiry.Report, error) {
	s, err := m.leadingLeases(ctx)
	if err == nil {
		err = m.confirmLeading(ctx, s)
	}
	if err != nil {
		return expiry.Report{}, err
	}
	if len(wanted.IDs) == 0 {
		return m.leases.Report(), nil
	}
	some := expiry.Remaining{}
	for _, id := range wanted.IDs {
		some[id], _, _ = m.leases.Left(id) // One that has been revoked has no time left.
	}
	return expiry.Report{Left: some}, nil
}

// leadLeases gathers what a quorum knows of renewals, and then revokes what runs out until s ends.
func (m *Member) leadLeases(s *standing) error {
	quorum := len(m.machine.Cluster().Voters())/2 + 1
	informed := func(others []expiry.Report) bool { return m.leases.Suffices(others, quorum) }
	others, err := callQuorum(s.current, m, s, methodKnownLeases, s.term, informed)
	if err != nil {
		return err
	}
	m.leases.Lead(others, quorum, m.cfg.ElectionTimeout)
	defer m.leases.Follow()
	m.leaseTerm.raise(s.term)
	for s.current.Err() == nil {
		asOf := m.applied.get()
		ids, next := m.leases.Due(expiryBatch, m.cfg.ElectionTimeout)
		m.expire(s, asOf, ids)
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-due:
		case <-m.granted:
		case <-s.current.Done():
		}
	}
	return nil
}

// expire proposes in s's term only: a later leader may have renewed the lease.
func (m *Member) expire(s *standing, asOf uint64, ids []int64) {
	if len(ids) == 0 {
		return
	}
	ctx, cancel := m.bounded(s.current)
	defer cancel()
	var all sync.WaitGroup
	for _, id := range ids {
		all.Go(func() { // If this fails, the lease is due again.
			_, _ = m.proposeOnce(ctx, machine.Command{Kind: machine.LeaseExpire, Term: s.term, AsOf: asOf, Request: &pb.LeaseRevokeRequest{ID: id}})
		})
	}
	all.Wait()
}

// leadingLeases waits until this member, as leader, knows the leases' deadlines.
func (m *Member) leadingLeases(ctx context.Context) (*standing, error) {
	for {
		s, err := m.leading(ctx)
		if err != nil {
			return nil, err
		}
		risen := m.leaseTerm.below(s.term)
		if risen == nil {
			return s, nil
		}
		select {
		case <-risen:
		case <-s.current.Done():
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// hearRenewal and tellLeases keep a renewal from slipping past a new leader. The
// first records and then finds the term unchanged; the second finds it changed and then reads.
func (m *Member) hearRenewal(ctx context.Context, r renewal) (struct{}, error) {
	if err := m.awaitMark(ctx, &m.applied, r.Granted); err != nil {
		return struct{}{}, err
	}
	m.leases.Hear(r.Leases)
	if m.standing.Load().term > r.Term {
		return struct{}{}, rpctypes.ErrGRPCNotLeader
	}
	return struct{}{}, nil
}

func (m *Member) tellLeases(ctx context.Context, term uint64) (expiry.Report, error) {
	if err := m.awaitMark(ctx, &m.durableTerm, term); err != nil { // Else a restart could bring the old term back.
		return expiry.Report{}, err
	}
	if m.standing.Load().term != term {
		return expiry.Report{}, rpctypes.ErrGRPCNotLeader
	}
	return m.leases.Report(), nil
}
