package lease

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/replica"
	"github.com/keelson/keelson/internal/store/worker"
	"github.com/keelson/keelson/internal/wake"
)

// maxLeasesPerCall keeps a call within peer.MaxCallBytes.
const maxLeasesPerCall = 20_000

// Lessor is one member's part in keeping time for leases. All its methods may be called concurrently.
type Lessor struct {
	replica *replica.Replica
	cfg     *replica.Config
	machine *machine.Machine
	workers *worker.Group

	table      table
	clock      outageClock
	handedOver wake.Progress[machine.Term] // The last term in which this member, as leader, gathered the deadlines.
	rounds     rounds
	outboxes   outboxes

	changed  wake.Signal // There is a new deadline to wait for, or something to ask the leader.
	nonEmpty wake.Signal
}

// New returns a lessor for the leases that the machine holds.
func New(r *replica.Replica, m *machine.Machine, workers *worker.Group) *Lessor {
	l := &Lessor{replica: r, cfg: r.Config(), machine: m, workers: workers, changed: wake.New(), nonEmpty: wake.New()}
	l.Reload()
	return l
}

// Start comes after the replica's.
func (l *Lessor) Start() {
	l.workers.Go(l.run)
	l.workers.Go(l.watchForOutages)
}

// Reload follows a snapshot. It gives every lease its full TTL, until the leader says better.
func (l *Lessor) Reload() {
	ttls := Remaining{}
	for _, lease := range l.machine.Leases() {
		ttls[lease.ID] = time.Duration(lease.TTL) * time.Second
	}
	l.table.Reset(ttls)
	l.changed.Raise()
	l.nonEmpty.Raise()
}

// Granted follows a grant that readers can see.
func (l *Lessor) Granted(id machine.LeaseID, ttl time.Duration) {
	l.table.Grant(id, ttl)
	l.changed.Raise()
	l.nonEmpty.Raise()
}

// Revoked follows a revocation that readers can see.
func (l *Lessor) Revoked(id machine.LeaseID) { l.table.Revoke(id) }

// Remaining returns the time left of every lease, as far as this member knows.
func (l *Lessor) Remaining() Remaining { return l.table.All() }

// run revokes leases while this member leads, and learns from the leader while it follows.
func (l *Lessor) run() error {
	for l.workers.Life.Err() == nil {
		s := l.replica.State()
		var err error
		if s.Established && s.Leader == l.replica.ID() {
			err = l.lead(s)
		} else if s.Established {
			err = l.follow(s)
		}
		if err != nil {
			wake.Sleep(s.Current, l.cfg.HeartbeatInterval)
		} else {
			<-s.Current.Done()
		}
	}
	return nil
}

// Answer serves another member's call about leases.
func (l *Lessor) Answer(ctx context.Context, method string, body io.Reader) ([]byte, error) {
	switch method {
	case peer.MethodRenew:
		return peer.Answer(ctx, body, func(ctx context.Context, id machine.LeaseID) (time.Duration, error) {
			return l.BeginRenewal(id).Wait(ctx)
		})
	case peer.MethodRenewMany:
		return peer.Answer(ctx, body, l.renewAsLeader)
	case peer.MethodTimeToLive:
		return peer.Answer(ctx, body, l.describeAsLeader)
	case peer.MethodRenewed:
		return peer.Answer(ctx, body, l.hear)
	case peer.MethodKnownLeases:
		return peer.Answer(ctx, body, l.reportToNewLeader)
	case peer.MethodLeaderLeases:
		return peer.Answer(ctx, body, l.reportAsLeader)
	}
	return nil, fmt.Errorf("%w %q", peer.ErrUnknownCall, method)
}

// attempt bounds one call that renewals wait behind, so that a connection that has gone silent is given up in time.
func (l *Lessor) attempt(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 2*l.cfg.ElectionTimeout)
}

type query struct {
	ID   machine.LeaseID `json:"id"`
	Keys bool            `json:"keys"`
}

// Description is a lease as the leader knows it. Times are in seconds, and Left is -1 if it is gone.
type Description struct {
	Left int64    `json:"left"`
	TTL  int64    `json:"ttl"`
	Keys [][]byte `json:"keys"`
}

// Describe asks the leader about a lease.
func (l *Lessor) Describe(ctx context.Context, id machine.LeaseID, withKeys bool) (Description, error) {
	return replica.CallLeader(ctx, l.replica, peer.MethodTimeToLive, query{id, withKeys}, l.describeAsLeader)
}

func (l *Lessor) describeAsLeader(ctx context.Context, q query) (Description, error) {
	err := l.confirmLeading(ctx)
	left, ttl, ok := l.table.Left(q.ID)
	if err != nil || !ok {
		return Description{Left: -1}, err
	}
	d := Description{Left: int64(left / time.Second), TTL: int64(ttl / time.Second)}
	if q.Keys {
		d.Keys = l.machine.LeaseKeys(q.ID)
	}
	return d, nil
}
