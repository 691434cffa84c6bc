package store

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// leading waits until this member's leadership is established, and fails if it does not lead.
func (m *Member) leading(ctx context.Context) (*standing, error) {
	for {
		s := m.standing.Load()
		if s.leader != m.ID() {
			return nil, rpctypes.ErrGRPCNotLeader
		}
		if s.established {
			return s, m.running()
		}
		if err := m.awaitChange(ctx, s); err != nil {
			return nil, err
		}
	}
}

// confirmLeading checks with a quorum that s's term lasts, and catches up with what it has committed.
func (m *Member) confirmLeading(ctx context.Context, s *standing) error {
	if err := m.Linearize(ctx); err != nil {
		return err
	}
	if m.standing.Load().term != s.term {
		return rpctypes.ErrGRPCNotLeader
	}
	return nil
}

// successor returns the active voter that has synced the most, if any, and whether it is ahead of this member.
func (m *Member) successor(n *node) (id uint64, ahead bool) {
	var own, best uint64
	n.raft.WithProgress(func(candidate uint64, _ raft.ProgressType, p tracker.Progress) {
		if candidate == m.ID() {
			own = p.Match
		} else if !p.IsLearner && m.active(n, candidate) && p.Match > best {
			id, best = candidate, p.Match
		}
	})
	return id, best > own
}

// yieldToFasterDisk is for a leader whose disk hangs. It still sends heartbeats,
// so no one would replace it. If all disks are slow, a change would only do harm.
func (m *Member) yieldToFasterDisk(n *node) {
	if id, ahead := m.successor(n); ahead && n.raft.BasicStatus().LeadTransferee == raft.None {
		m.logger.Warn("the disk hangs: handing leadership over", "pending", m.syncPending(), "to", fmt.Sprintf("%x", id))
		n.raft.TransferLeader(id)
	}
}

// HandOver passes leadership to the fittest follower, and waits up to an
// election timeout for it to take over. It does nothing on a member that does not lead.
func (m *Member) HandOver() {
	var id uint64
	m.step(func(n *node) {
		if n.leader == m.ID() {
			id, _ = m.successor(n)
		}
	})
	if id == raft.None {
		return
	}
	ctx, cancel := context.WithTimeout(m.life, m.cfg.ElectionTimeout)
	defer cancel()
	if err := m.transfer(ctx, id); err != nil {
		m.logger.Warn("could not hand leadership over", "error", err)
	}
}

func (m *Member) transfer(ctx context.Context, to uint64) error {
	m.step(func(n *node) { n.raft.TransferLeader(to) })
	for s := m.standing.Load(); s.leader != to; s = m.standing.Load() {
		if err := m.awaitChange(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// MoveLeader makes another voter the leader. Only the leader accepts it.
func (m *Member) MoveLeader(ctx context.Context, r *pb.MoveLeaderRequest) (*pb.MoveLeaderResponse, error) {
	if m.standing.Load().leader != m.ID() {
		return nil, rpctypes.ErrGRPCNotLeader
	}
	if target, ok := m.machine.Cluster().Member(r.TargetID); !ok || target.Learner {
		return nil, rpctypes.ErrGRPCBadLeaderTransferee
	}
	ctx, cancel := m.bounded(ctx)
	defer cancel()
	if err := m.transfer(ctx, r.TargetID); err != nil {
		return nil, err
	}
	return &pb.MoveLeaderResponse{Header: m.Header()}, nil
}
