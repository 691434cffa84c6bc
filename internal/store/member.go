package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/expiry"
	"github.com/keelson/keelson/internal/store/invariant"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/raftlog"
	"github.com/keelson/keelson/internal/store/watch"
	"github.com/keelson/keelson/internal/wake"
)

// ErrRemoved is a member's Err once the cluster has removed it.
var ErrRemoved = peer.ErrRemoved

var errClosed = errors.New("closed")

// closeTimeout is how long Close waits for a disk that hangs.
const closeTimeout = 10 * time.Second

// Member is a running member. All its methods may be called concurrently.
type Member struct {
	cfg    Config
	logger *slog.Logger
	origin datadir.Origin

	dir      *datadir.Dir
	log      *raftlog.Log
	kv       *mvcc.Store
	machine  *machine.Machine
	hub      *watch.Hub
	leases   expiry.Table
	sessions auth.Sessions

	node     node
	standing atomic.Pointer[standing]
	appends  mailbox[appendJob]
	applies  mailbox[applyJob]
	applied  watermark // The index up to which readers see the log.
	recorded watermark // The index of the last snapshot that the log has recorded.
	// durableTerm is the term that a restart would find.
	durableTerm watermark
	// leaseTerm is the last term in which this member, as leader, took over the leases.
	leaseTerm watermark
	syncBegan atomic.Pointer[time.Time] // Nil unless the log is being written.
	syncTotal atomic.Int64              // How long all have taken.
	lastSync  atomic.Int64              // How long the last write and sync took.
	syncEnded atomic.Int64              // When it ended, in Unix nanoseconds.

	granted, rotated, compacted wake.Signal

	marked        chan struct{} // Closed when the last progress mark is written.
	reconfiguring chan struct{} // Held by the leader for one change of membership.
	receiving     chan struct{} // Held from the start of a snapshot's transfer to its end.

	life    context.Context // Ends when the member stops, with the reason as its cause.
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	ready   chan struct{}
	done    chan struct{}
	closing error // Set before done closes.
}

// Start opens or creates the data directory and starts the member. It does not wait for a leader.
func Start(cfg Config) (*Member, error) {
	cfg, err := cfg.withDefaults()
	m := newMember(cfg)
	if err == nil {
		err = m.open()
	}
	if err == nil {
		err = m.startNode()
	}
	if err != nil {
		m.stop(m.explain(err)) // Unless the state has already stopped it, with its own reason.
		return nil, errors.Join(m.Err(), m.closeTransport(), m.closeFiles())
	}
	for _, work := range []func() error{m.appendLoop, m.applyLoop, m.tickLoop, m.leaseLoop, m.cutLoop, m.sweepLoop, m.ballastLoop, m.announce, m.checkNotRemoved} {
		m.spawn(work)
	}
	if cfg.KeepHistoryFor > 0 || cfg.KeepRevisions > 0 {
		m.spawn(m.compactLoop)
	}
	if cfg.Transport != nil {
		m.spawn(m.hashCheckLoop)
		cfg.Transport.Serve(m.address(), peerHandler{m})
	}
	go m.progressLoop()
	go m.shutDown()
	return m, nil
}

func newMember(cfg Config) *Member {
	m := &Member{
		cfg: cfg, logger: cfg.Logger,
		granted: wake.New(), rotated: wake.New(), compacted: wake.New(),
		marked: make(chan struct{}), reconfiguring: make(chan struct{}, 1), receiving: make(chan struct{}, 1),
		ready: make(chan struct{}), done: make(chan struct{}),
	}
	m.appends.ready, m.applies.ready = wake.New(), wake.New()
	m.life, m.stop = context.WithCancelCause(context.Background())
	return m
}

// spawn runs work until the member stops. If work fails, the member stops.
func (m *Member) spawn(work func() error) {
	m.workers.Go(func() {
		if err := work(); err != nil {
			m.fail(err)
		}
	})
}

func (m *Member) fail(err error) {
	if m.life.Err() == nil {
		err = m.explain(err)
		m.logger.Error("the store has stopped", "error", err)
		m.stop(err)
	}
}

// explain adds the way out to an error that has one.
func (m *Member) explain(err error) error {
	if _, ok := errors.AsType[*raftlog.FormatError](err); ok {
		return fmt.Errorf("%s was written by a later Keelson: %w; run that release", m.cfg.Dir, err)
	}
	if _, ok := errors.AsType[*raftlog.DamageError](err); ok || mvcc.IsDamage(err) {
		return fmt.Errorf("damaged data: %w; remove this member from its cluster and add it again with an empty data directory, or restore a snapshot", err)
	}
	if errors.Is(err, invariant.ErrBroken) {
		return fmt.Errorf("%w; this is a bug in Keelson: keep a copy of %s and report it", err, m.cfg.Dir)
	}
	return err
}

func (m *Member) shutDown() {
	<-m.life.Done()
	m.hub.Close(rpctypes.ErrGRPCStopped)
	m.haltNode()
	err := m.closeTransport()
	m.workers.Wait()
	m.receiving <- struct{}{}
	m.discardStaged(m.appends.takeAll(), m.applies.takeAll())
	m.awaitLastProgress()
	m.closing = errors.Join(err, m.closeFiles())
	close(m.done)
}

func (m *Member) closeTransport() error {
	if m.cfg.Transport == nil {
		return nil
	}
	return m.cfg.Transport.Close()
}

func (m *Member) closeFiles() (err error) {
	if m.kv != nil {
		err = m.kv.Close()
	}
	if m.log != nil {
		err = errors.Join(err, m.log.Close())
	}
	if m.dir != nil {
		err = errors.Join(err, m.dir.Close())
	}
	return err
}

// Close hands leadership over, if there is anyone to take it, and stops the
// member. Requests in progress end with ErrGRPCStopped.
func (m *Member) Close() error {
	m.HandOver()
	m.stop(errClosed)
	select {
	case <-m.done:
		return m.closing
	case <-time.After(closeTimeout):
		return fmt.Errorf("the disk of %s has not answered for %v", m.cfg.Dir, closeTimeout)
	}
}

// Done closes when the member has stopped serving, by Close or by a failure. Close must still be called.
func (m *Member) Done() <-chan struct{} { return m.life.Done() }

// Err returns why the member stopped, or nil if it runs or was closed.
func (m *Member) Err() error {
	if err := context.Cause(m.life); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// WaitReady waits until the member has a leader, has caught up, and is known to the cluster by its name and URLs.
func (m *Member) WaitReady(ctx context.Context) error {
	select {
	case <-m.ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-m.life.Done():
		if err := m.Err(); err != nil {
			return err
		}
		return rpctypes.ErrGRPCStopped
	}
}

func (m *Member) announce() error {
	for m.publish(m.life) != nil {
		if !sleep(m.life, m.cfg.HeartbeatInterval) {
			return nil
		}
	}
	m.relieveQuota(m.life) // The quota may have been raised.
	close(m.ready)
	return nil
}

func (m *Member) publish(ctx context.Context) error {
	if err := m.Linearize(ctx); err != nil {
		return err
	}
	self, _ := m.machine.Cluster().Member(m.ID())
	if self.Name == m.cfg.Name && self.Version == machine.Version && slices.Equal(self.ClientURLs, m.cfg.ClientURLs) {
		return nil
	}
	_, err := m.propose(ctx, machine.MemberPublish, &pb.Member{ID: m.ID(), Name: m.cfg.Name, ClientURLs: m.cfg.ClientURLs})
	return err
}

// ID returns the member's ID.
func (m *Member) ID() uint64 { return m.origin.Member }

// ClusterID returns the cluster's ID.
func (m *Member) ClusterID() uint64 { return m.origin.Cluster }

// Header returns a response header at this member's current revision.
func (m *Member) Header() *pb.ResponseHeader {
	return m.stamp(&pb.ResponseHeader{Revision: m.kv.Revision()})
}

func (m *Member) stamp(h *pb.ResponseHeader) *pb.ResponseHeader {
	h.ClusterId, h.MemberId, h.RaftTerm = m.ClusterID(), m.ID(), m.standing.Load().term
	return h
}

// bounded limits a request to the request timeout.
func (m *Member) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, m.cfg.requestTimeout(), rpctypes.ErrGRPCTimeout)
}

// await waits for event, and fails if ctx ends or the member stops first.
func (m *Member) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-m.life.Done():
		return rpctypes.ErrGRPCStopped
	}
}

func (m *Member) awaitMark(ctx context.Context, w *watermark, n uint64) error {
	for risen := w.below(n); risen != nil; risen = w.below(n) {
		if err := m.await(ctx, risen); err != nil {
			return err
		}
	}
	return nil
}

func (m *Member) running() error {
	if m.life.Err() != nil {
		return rpctypes.ErrGRPCStopped
	}
	return nil
}
