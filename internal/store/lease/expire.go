package lease

import (
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/replica"
	"github.com/keelson/keelson/internal/wake"
)

// expiryBatch is how many leases are revoked at a time.
const expiryBatch = 500

// lead takes the deadlines over, and then revokes what runs out until s ends.
func (l *Lessor) lead(s *replica.State) error {
	if err := l.takeOver(s); err != nil {
		return err
	}
	defer l.table.Follow()
	for s.Current.Err() == nil {
		var due <-chan time.Time
		if next := l.table.Next(); !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-due:
			if next := l.table.Next(); next.IsZero() || next.After(time.Now()) { // It was renewed or revoked.
				continue
			}
			if !l.revokeDue(s) {
				wake.Sleep(s.Current, l.cfg.HeartbeatInterval)
			}
		case <-l.changed:
		case <-s.Current.Done():
		}
	}
	return nil
}

// revokeDue reports whether it found any lease that had run out while there was a quorum, so that its
// holder could have renewed it. It proposes in s's term only: a later leader may have renewed the lease.
func (l *Lessor) revokeDue(s *replica.State) bool {
	if l.replica.ConfirmLeading(s.Current, s) != nil {
		return false
	}
	asOf := l.replica.Applied()
	ids := l.table.Due(l.observe(), expiryBatch, l.cfg.ElectionTimeout)
	ctx, cancel := l.replica.Bounded(s.Current)
	defer cancel()
	var all sync.WaitGroup
	for _, id := range ids {
		all.Go(func() { // If this fails, the lease is due again.
			_, _ = l.replica.ProposeInTerm(ctx, machine.Command{Kind: machine.LeaseExpire, Term: s.Term, AsOf: asOf, Request: &pb.LeaseRevokeRequest{ID: int64(id)}})
		})
	}
	all.Wait()
	return len(ids) > 0
}
