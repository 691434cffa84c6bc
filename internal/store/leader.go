package store

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// Leader returns the leader's ID, or 0 if none is known, and a channel that closes when that may have changed.
func (m *Member) Leader() (id uint64, changed <-chan struct{}) {
	s := m.replica.State()
	return s.Leader, s.Current.Done()
}

// Following is Leader for those who wait for changes: it is 0 also while the disk keeps this member from the leader's.
func (m *Member) Following() (leader uint64, changed <-chan struct{}) {
	s := m.replica.State()
	if s.Stuck {
		return 0, s.Current.Done()
	}
	return s.Leader, s.Current.Done()
}

// HandOver passes leadership to the fittest follower, and waits up to an
// election timeout for it to take over. It does nothing on a member that does not lead.
func (m *Member) HandOver() { m.replica.HandOver() }

// MoveLeader makes another voter the leader. Only the leader accepts it.
func (m *Member) MoveLeader(ctx context.Context, r *pb.MoveLeaderRequest) (*pb.MoveLeaderResponse, error) {
	if !m.replica.Leads() {
		return nil, rpctypes.ErrGRPCNotLeader
	}
	if target, ok := m.storage.Machine.Cluster().Member(r.TargetID); !ok || target.Learner {
		return nil, rpctypes.ErrGRPCBadLeaderTransferee
	}
	ctx, cancel := m.replica.Bounded(ctx)
	defer cancel()
	if err := m.replica.Transfer(ctx, r.TargetID); err != nil {
		return nil, err
	}
	return &pb.MoveLeaderResponse{Header: m.Header()}, nil
}
