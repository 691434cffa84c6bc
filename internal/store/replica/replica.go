package replica

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/raftlog"
	"github.com/keelson/keelson/internal/store/watch"
	"github.com/keelson/keelson/internal/store/worker"
	"github.com/keelson/keelson/internal/wake"
)

// Config is a replica's part of store.Config, which describes the fields. None has a default here.
type Config struct {
	Origin    datadir.Origin
	Dir       string
	Logger    *slog.Logger
	Transport peer.Transport // Nil for a member that can only be alone.

	HeartbeatInterval, ElectionTimeout, RequestTimeout time.Duration

	KeepRequests     bool
	MaxLearners      int
	SkipQuorumChecks bool
	SettleTime       time.Duration

	Observer Observer
	Recorder Recorder
}

// Storage is what a replica works on. Its owner opens it, and closes it after the replica.
type Storage struct {
	Dir     *datadir.Dir
	Log     *raftlog.Log
	KV      *mvcc.Store
	Machine *machine.Machine
	Hub     *watch.Hub
}

// A Listener keeps what follows the state but is no part of it. The applier calls it once
// readers see a change, and before the change counts as applied. It is told nothing of a replay.
type Listener interface {
	// Applied is a request that succeeded, other than a put, a deletion or a transaction.
	Applied(request proto.Message)
	// Replaced says that a snapshot has replaced the state.
	Replaced()
}

// Replica is one member's copy of the log and the state. All its methods may be called concurrently.
type Replica struct {
	cfg     Config
	storage Storage
	workers *worker.Group

	node     node
	appender appender
	applier  applier
	state    atomic.Pointer[State]

	reconfiguring chan struct{} // Held by the leader for one change of membership.
	receiving     chan struct{} // Held from the start of a snapshot's transfer to its end.
}

// New returns a replica that does nothing until Start.
func New(cfg Config, storage Storage, workers *worker.Group) *Replica {
	r := &Replica{cfg: cfg, storage: storage, workers: workers, reconfiguring: make(chan struct{}, 1), receiving: make(chan struct{}, 1)}
	r.node.r, r.appender.r, r.applier.r = r, r, r
	r.appender.jobs, r.appender.rotated = wake.NewQueue[appendJob](), wake.New()
	r.applier.jobs = wake.NewQueue[applyJob]()
	r.state.Store(&State{end: func() {}})
	return r
}

// Start joins the cluster's work, after Replay. It doesn't wait for a leader.
func (r *Replica) Start(listener Listener) error {
	r.applier.listener = listener
	if err := r.node.start(); err != nil {
		return err
	}
	if r.step((*node).campaignIfSole); r.workers.Life.Err() != nil {
		return context.Cause(r.workers.Life)
	}
	for _, work := range []func() error{r.appender.run, r.applier.run, r.tickLoop, r.cutLoop} {
		r.workers.Go(work)
	}
	return nil
}

// Halt makes Raft ignore all further input, so that nothing starts a worker any more.
func (r *Replica) Halt() {
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	r.node.raft = nil
}

// Close releases the snapshots that were never installed. The workers must have ended.
func (r *Replica) Close() {
	r.receiving <- struct{}{}
	r.discardStaged(r.appender.jobs.TakeAll(), r.applier.jobs.TakeAll())
}

// ID returns the member's ID.
func (r *Replica) ID() uint64 { return r.cfg.Origin.Member }

// Config returns what New was given. It must not be modified.
func (r *Replica) Config() *Config { return &r.cfg }

// Bounded limits a request to the request timeout.
func (r *Replica) Bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, r.cfg.RequestTimeout, rpctypes.ErrGRPCTimeout)
}

// Applied returns the index up to which readers see the log.
func (r *Replica) Applied() machine.LogIndex { return r.applier.applied.Get() }

// AwaitApplied waits until readers see the log up to index.
func (r *Replica) AwaitApplied(ctx context.Context, index machine.LogIndex) error {
	return worker.AwaitProgress(ctx, r.workers, &r.applier.applied, index)
}

// AwaitDurable waits until no restart can take this member back to before term.
func (r *Replica) AwaitDurable(ctx context.Context, term machine.Term) error {
	return worker.AwaitProgress(ctx, r.workers, &r.appender.durableTerm, term)
}

// Syncs tells how the log's disk is doing.
func (r *Replica) Syncs() *SyncTimer { return &r.appender.timer }

// DiskHangs reports whether a write of the log has been pending for an election timeout.
func (r *Replica) DiskHangs() bool { return r.Syncs().Pending() > r.cfg.ElectionTimeout }

// Stats is Raft's view at one moment.
type Stats struct {
	Leader           uint64
	Term             machine.Term
	Commit           machine.LogIndex
	LeaderChanges    int64
	PendingProposals int
}

// Stats never waits for other members or for a sync.
func (r *Replica) Stats() (s Stats) {
	r.step(func(n *node) { s = Stats{n.leader, n.term, n.commit, n.leaderChanges, len(n.proposals.waiting)} })
	return s
}

// LostDataError refuses a member that has lost its data: it might vote twice, or deny what it had acknowledged.
func LostDataError(id uint64, dir string) error {
	return fmt.Errorf("member %x has already been bootstrapped, but %s lacks its data: remove the member, add it again, and join with an empty data directory", id, dir)
}
