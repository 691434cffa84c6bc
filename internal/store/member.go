package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/invariant"
	"github.com/keelson/keelson/internal/store/lease"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/raftlog"
	"github.com/keelson/keelson/internal/store/replica"
	"github.com/keelson/keelson/internal/store/worker"
	"github.com/keelson/keelson/internal/wake"
)

// ErrRemoved is a member's Err once the cluster has removed it.
var ErrRemoved = peer.ErrRemoved

var errClosed = errors.New("closed")

// closeTimeout is how long Close waits for a disk that hangs.
const closeTimeout = 10 * time.Second

// Member is a running member. All its methods may be called concurrently.
type Member struct {
	cfg     Config
	workers *worker.Group
	origin  datadir.Origin
	storage replica.Storage
	// instance tells this run from any other member's that has the same IDs.
	instance string

	replica  *replica.Replica
	lessor   *lease.Lessor
	quota    quota
	upkeep   *upkeep
	sessions auth.Sessions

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
		err = m.replica.Start(listener{m})
	}
	if err != nil {
		m.workers.Stop(explain(err, cfg.Dir)) // Unless the state has already stopped it, with its own reason.
		return nil, errors.Join(m.Err(), closeTransport(cfg.Transport), closeStorage(m.storage))
	}
	m.lessor.Start()
	m.upkeep.start()
	m.workers.Go(m.announce)
	if cfg.Transport != nil {
		peers := peerHandler{m.replica, m}
		m.workers.Go(peers.checkNotRemoved)
		m.workers.Go(m.hashCheckLoop)
		cfg.Transport.Serve(peers.ownAddress(), peers)
	}
	go m.shutDown()
	return m, nil
}

func newMember(cfg Config) *Member {
	m := &Member{cfg: cfg, instance: strconv.FormatUint(rand.Uint64(), 16), ready: make(chan struct{}), done: make(chan struct{})}
	m.workers = worker.NewGroup(func(err error) error {
		err = explain(err, cfg.Dir)
		cfg.Logger.Error("the store has stopped", "error", err)
		return err
	})
	return m
}

// explain adds the way out to an error that has one.
func explain(err error, dir string) error {
	if _, ok := errors.AsType[*raftlog.FormatError](err); ok {
		return fmt.Errorf("%s was written by a later Keelson: %w; run that release", dir, err)
	}
	if _, ok := errors.AsType[*raftlog.DamageError](err); ok || mvcc.IsDamage(err) {
		return fmt.Errorf("damaged data: %w; remove this member from its cluster and add it again with an empty data directory, or restore a snapshot", err)
	}
	if errors.Is(err, invariant.ErrBroken) {
		return fmt.Errorf("%w; this is a bug in Keelson: keep a copy of %s and report it", err, dir)
	}
	return err
}

func (m *Member) shutDown() {
	<-m.workers.Life.Done()
	m.storage.Hub.Close(rpctypes.ErrGRPCStopped)
	m.replica.Halt()
	err := closeTransport(m.cfg.Transport)
	m.workers.Wait()
	m.replica.Close()
	m.upkeep.awaitLastProgress()
	m.closing = errors.Join(err, closeStorage(m.storage))
	close(m.done)
}

func closeTransport(t peer.Transport) error {
	if t == nil {
		return nil
	}
	return t.Close()
}

// Close hands leadership over, if there is anyone to take it, and stops the
// member. Requests in progress end with ErrGRPCStopped.
func (m *Member) Close() error {
	m.HandOver()
	m.workers.Stop(errClosed)
	select {
	case <-m.done:
		return m.closing
	case <-time.After(closeTimeout):
		return fmt.Errorf("the disk of %s has not answered for %v", m.cfg.Dir, closeTimeout)
	}
}

// Done closes when the member has stopped serving, by Close or by a failure. Close must still be called.
func (m *Member) Done() <-chan struct{} { return m.workers.Life.Done() }

// Err returns why the member stopped, or nil if it runs or was closed.
func (m *Member) Err() error {
	if err := context.Cause(m.workers.Life); !errors.Is(err, errClosed) {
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
	case <-m.workers.Life.Done():
		if err := m.Err(); err != nil {
			return err
		}
		return rpctypes.ErrGRPCStopped
	}
}

func (m *Member) announce() error {
	for m.publish(m.workers.Life) != nil {
		if !wake.Sleep(m.workers.Life, m.cfg.HeartbeatInterval) {
			return nil
		}
	}
	m.quota.relieve(m.workers.Life) // The quota may have been raised.
	close(m.ready)
	return nil
}

func (m *Member) publish(ctx context.Context) error {
	if err := m.Linearize(ctx); err != nil {
		return err
	}
	self, _ := m.storage.Machine.Cluster().Member(m.ID())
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
	return m.stamp(&pb.ResponseHeader{Revision: int64(m.storage.KV.Revision())})
}

func (m *Member) stamp(h *pb.ResponseHeader) *pb.ResponseHeader {
	h.ClusterId, h.MemberId, h.RaftTerm = m.ClusterID(), m.ID(), uint64(m.replica.State().Term)
	return h
}
