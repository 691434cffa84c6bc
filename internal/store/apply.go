package store

import (
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/invariant"
	"github.com/keelson/keelson/internal/store/machine"
)

// removalGrace lets a removed member's last answers and messages get out before it stops.
const removalGrace = 500 * time.Millisecond

// applyJob is a MsgStorageApply, or a snapshot that the log has recorded.
type applyJob struct {
	message  *raftpb.Message
	snapshot *staged
}

// effects are what a batch of entries means to the rest of the member.
type effects struct {
	answers     []answer
	memberships []membership
	compacted   bool
}

type answer struct {
	sequence uint64
	result   machine.Result
}

type membership struct {
	index   uint64
	cluster *machine.Cluster
}

// applyLoop is the only goroutine that changes the state.
func (m *Member) applyLoop() error {
	for m.await(m.life, m.applies.ready) == nil {
		jobs := m.applies.takeAll()
		for i, job := range jobs {
			var err error
			if job.snapshot != nil {
				err = m.adoptSnapshot(job.snapshot)
			} else {
				err = m.apply(job.message)
			}
			if err != nil {
				m.discardStaged(nil, jobs[i+1:])
				return err
			}
		}
	}
	return nil
}

func (m *Member) apply(msg *raftpb.Message) error {
	// A member that has acted on a new membership must not wake from a crash believing in the old one.
	if slices.ContainsFunc(msg.Entries, func(e *raftpb.Entry) bool { return e.GetType() != raftpb.EntryNormal }) {
		if err := m.syncCommit(msg.Entries[len(msg.Entries)-1].GetIndex()); err != nil {
			return err
		}
	}
	if m.cfg.Recorder != nil {
		m.cfg.Recorder.Committed(m.standing.Load().term, msg.Entries)
	}
	began := time.Now()
	fx, err := m.execute(msg.Entries)
	if err != nil {
		return err
	}
	applied, applying := m.machine.Applied(), time.Since(began)
	m.applied.raise(applied.Index)
	if m.cfg.Observer != nil {
		m.cfg.Observer.Applied(applying)
	}
	m.step(func(n *node) {
		for _, change := range fx.memberships {
			m.reconfigure(n, change)
		}
		for _, response := range msg.Responses {
			m.deliver(n, response)
		}
		for _, a := range fx.answers {
			n.proposals.settle(a.sequence, outcome{Result: a.result, applying: applying})
		}
		if applied.Term > n.appliedTerm {
			n.appliedTerm = applied.Term
			n.proposals.settleBefore(applied.Term, outcome{void: true})
		}
		m.campaignIfSole(n)
	})
	if m.standing.Load().alone {
		m.log.Release(applied.Index)
	}
	if fx.compacted {
		m.compacted.Raise()
	}
	return nil
}

// maxBatchBytes ends a batch early. An entry can write far more than its own size, as a put that keeps its value does.
const maxBatchBytes = 16 << 20

// execute applies entries in as few batches as it can, and shows each to readers and watchers.
func (m *Member) execute(entries []*raftpb.Entry) (fx effects, err error) {
	b, previous := m.machine.Begin(), m.machine.Applied()
	for _, e := range entries {
		if e.GetIndex() != previous.Index+1 || e.GetTerm() < previous.Term {
			return fx, invariant.Broken("entry %d of term %d would be applied after entry %d of term %d", e.GetIndex(), e.GetTerm(), previous.Index, previous.Term)
		}
		previous = machine.EntryID{Index: e.GetIndex(), Term: e.GetTerm()}
		if b.Writer().Staged() > maxBatchBytes {
			if err := m.commitBatch(b); err != nil {
				return fx, err
			}
			b = m.machine.Begin()
		}
		if err := m.executeOne(b, e, &fx); err != nil {
			return fx, fmt.Errorf("apply entry %d: %w", e.GetIndex(), err)
		}
	}
	return fx, m.commitBatch(b)
}

func (m *Member) commitBatch(b *machine.Batch) error {
	changes, reveal, err := b.Commit()
	if err != nil {
		return err
	}
	if current := m.kv.Revision(); len(changes) > 0 && changes[0].ModRevision != current+1 {
		return invariant.Broken("revision %d would follow revision %d", changes[0].ModRevision, current)
	}
	m.hub.Publish(changes, reveal)
	return nil
}

func (m *Member) executeOne(b *machine.Batch, e *raftpb.Entry, fx *effects) error {
	id := machine.EntryID{Index: e.GetIndex(), Term: e.GetTerm()}
	b.Skip(id)
	if len(e.Data) == 0 {
		return nil
	}
	c, err := commandIn(e)
	if err != nil || c.Term != id.Term {
		return err
	}
	before, awaited := b.Cluster(), c.Proposer == m.ID() && m.isAwaited(c.Sequence)
	result, err := b.Apply(id, c, awaited)
	if err != nil {
		return err
	}
	if awaited {
		fx.answers = append(fx.answers, answer{c.Sequence, result})
	}
	if after := b.Cluster(); after != before {
		fx.memberships = append(fx.memberships, membership{id.Index, after})
	}
	if result.Refusal != nil {
		return nil
	}
	switch r := c.Request.(type) {
	case *pb.LeaseGrantRequest:
		m.leases.Grant(r.ID, time.Duration(r.TTL)*time.Second)
		m.granted.Raise()
	case *pb.LeaseRevokeRequest:
		m.leases.Revoke(r.ID)
	case *pb.CompactionRequest:
		fx.compacted = true
	case *pb.InternalAuthenticateRequest:
		m.sessions.Begin(r.SimpleToken, r.Name)
	case *pb.AuthUserChangePasswordRequest:
		m.sessions.End(r.Name)
	case *pb.AuthUserDeleteRequest:
		m.sessions.End(r.Name)
	case *pb.AuthDisableRequest:
		m.sessions.EndAll()
	}
	return nil
}

func commandIn(e *raftpb.Entry) (machine.Command, error) {
	if e.GetType() == raftpb.EntryNormal {
		return machine.Decode(e.Data)
	}
	var change raftpb.ConfChange
	if err := proto.Unmarshal(e.Data, &change); err != nil {
		return machine.Command{}, err
	}
	return machine.Decode(change.Context)
}

func (m *Member) reconfigure(n *node, to membership) {
	if to.index <= n.snapshotIndex { // Raft already has a later membership.
		return
	}
	for _, change := range confChanges(n.cluster, to.cluster) {
		n.raft.ApplyConfChange(change)
		m.logger.Info("the membership changed", "change", change.GetType().String(), "member", fmt.Sprintf("%x", change.GetNodeId()))
		if change.GetType() == raftpb.ConfChangeRemoveNode && change.GetNodeId() == m.ID() {
			m.leave()
		}
	}
	n.setCluster(to.cluster)
}

// leave stops a member that has been removed. The node must be locked.
func (m *Member) leave() {
	m.spawn(func() error {
		sleep(m.life, removalGrace)
		return ErrRemoved
	})
}
