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

// expiryBatch is how many leases are revoked at a time.
const expiryBatch = 500

// renewal is the leader's word to a follower that leases were renewed.
type renewal struct {
	Term   uint64           `json:"term"`
	Leases expiry.Remaining `json:"leases"`
}

// guessLeases gives every lease its full TTL, which is never too little.
func (m *Member) guessLeases() {
	ttls := expiry.Remaining{}
	for _, l := range m.machine.Leases() {
		ttls[l.ID] = time.Duration(l.TTL) * time.Second
	}
	m.leases.Reset(ttls)
	m.guessed.raise()
}

// leaseLoop revokes leases while this member leads, and corrects its guesses while it follows.
func (m *Member) leaseLoop() error {
	for m.life.Err() == nil {
		s := m.standing.Load()
		var err error
		if s.established && s.leader == m.ID() {
			err = m.leadLeases(s)
		} else if s.established && !m.leases.Informed() {
			err = m.learnLeases(s)
		}
		if err != nil {
			sleep(s.current, m.cfg.HeartbeatInterval)
			continue
		}
		select {
		case <-s.current.Done():
		case <-m.guessed:
		}
	}
	return nil
}

func (m *Member) learnLeases(s *standing) error {
	if err := m.Linearize(s.current); err != nil { // A grant that is applied after Learn gets its full TTL.
		return err
	}
	left, err := askLeader(s.current, m, methodLeaderLeases, struct{}{}, m.leasesAsLeader)
	if err == nil {
		m.leases.Learn(left)
	}
	return err
}

func (m *Member) leasesAsLeader(ctx context.Context, _ struct{}) (expiry.Remaining, error) {
	s, err := m.leadingLeases(ctx)
	if err == nil {
		err = m.confirmLeading(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	return m.leases.All(), nil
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
func (m *Member) hearRenewal(_ context.Context, r renewal) (struct{}, error) {
	m.leases.Hear(r.Leases)
	if m.standing.Load().term > r.Term {
		return struct{}{}, rpctypes.ErrGRPCNotLeader
	}
	return struct{}{}, nil
}

func (m *Member) tellLeases(_ context.Context, term uint64) (expiry.Report, error) {
	if m.standing.Load().term != term {
		return expiry.Report{}, rpctypes.ErrGRPCNotLeader
	}
	return m.leases.Report(), nil
}
