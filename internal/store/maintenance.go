package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
)

// Status is a member's view of itself.
type Status struct {
	Leader, Term                uint64
	CommitIndex, AppliedIndex   uint64
	Revision, CompactedRevision int64
	Keys                        int64
	Learner                     bool
	ClusterVersion              int
	Alarms                      []*pb.AlarmMember

	Size     int64 // Logical bytes, which the quota counts. Equal on all members.
	DiskSize int64 // Of the state's tables, without what is yet to be flushed.
	Quota    int64

	LastSync    time.Duration
	PendingSync time.Duration // For how long the log has now been waiting for the disk.

	LeaderChanges          int64
	PendingProposals       int
	Watchers, SlowWatchers int
}

// Status never waits for other members or for a sync.
func (m *Member) Status() Status {
	cluster := m.storage.Machine.Cluster()
	s := Status{
		AppliedIndex: uint64(m.replica.Applied()), Keys: m.storage.KV.Keys(),
		Revision: int64(m.storage.KV.Revision()), CompactedRevision: int64(m.storage.KV.Compacted()),
		Learner: m.IsLearner(), ClusterVersion: cluster.Version,
		Size: m.storage.KV.Size(), DiskSize: m.storage.KV.DiskSize(), Quota: m.cfg.QuotaBytes,
		LastSync: m.replica.Syncs().Last(), PendingSync: m.replica.Syncs().Pending(),
	}
	for _, alarm := range cluster.Alarms {
		s.Alarms = append(s.Alarms, alarm.Proto())
	}
	s.Watchers, s.SlowWatchers = m.storage.Hub.Count()
	raft := m.replica.Stats()
	s.Leader, s.Term, s.CommitIndex = raft.Leader, uint64(raft.Term), uint64(raft.Commit)
	s.LeaderChanges, s.PendingProposals = raft.LeaderChanges, raft.PendingProposals
	return s
}

// IsLearner reports whether this member has no vote.
func (m *Member) IsLearner() bool {
	self, _ := m.storage.Machine.Cluster().Member(m.ID())
	return self.Learner
}

// DiskTrouble returns why this member can't write just now, for a readiness check.
func (m *Member) DiskTrouble() error {
	switch {
	case m.storage.Dir.Full():
		return errors.New("the disk is full")
	case m.replica.DiskHangs():
		return fmt.Errorf("a sync has been pending for %v", m.replica.Syncs().Pending().Round(time.Millisecond))
	}
	return nil
}

// Alarm lists, raises or clears alarms.
func (m *Member) Alarm(ctx context.Context, r *pb.AlarmRequest) (*pb.AlarmResponse, error) {
	if r.Action == pb.AlarmRequest_ACTIVATE || r.Action == pb.AlarmRequest_DEACTIVATE {
		return write[*pb.AlarmResponse](ctx, m, machine.Alarm, r)
	}
	if err := m.Linearize(ctx); err != nil {
		return nil, err
	}
	resp := &pb.AlarmResponse{Header: m.Header()}
	for _, alarm := range m.storage.Machine.Cluster().Alarms {
		if r.Alarm == pb.AlarmType_NONE || r.Alarm == alarm.Type {
			resp.Alarms = append(resp.Alarms, alarm.Proto())
		}
	}
	return resp, nil
}

// Defragment gives back all compacted space now. It stops nothing.
func (m *Member) Defragment(ctx context.Context, _ *pb.DefragmentRequest) (*pb.DefragmentResponse, error) {
	if err := m.upkeep.sweep(ctx, true); err != nil {
		return nil, err
	}
	return &pb.DefragmentResponse{Header: m.Header()}, nil
}

// HashKV digests this member's keys at a revision. As in etcd, a compaction at that revision leaves it as it was.
func (m *Member) HashKV(_ context.Context, r *pb.HashKVRequest) (*pb.HashKVResponse, error) {
	d, err := m.storage.Machine.HashLive(mvcc.Revision(r.Revision))
	if err != nil {
		return nil, err
	}
	// etcd says -1 before the first compaction.
	return &pb.HashKVResponse{Header: m.Header(), Hash: d.Hash, HashRevision: int64(d.Revision), CompactRevision: cmp.Or(int64(d.Compacted), -1)}, nil
}

// Hash digests all of this member's history.
func (m *Member) Hash(_ context.Context, _ *pb.HashRequest) (*pb.HashResponse, error) {
	d, err := m.storage.Machine.Hash(0)
	if err != nil {
		return nil, err
	}
	return &pb.HashResponse{Header: m.Header(), Hash: d.Hash}, nil
}

// Suspected reports whether a CORRUPT alarm says that this member's data must not be served.
func (m *Member) Suspected() bool { return m.storage.Machine.Cluster().Suspects(m.ID()) }

// View freezes this member's state, for a backup. Close waits for it to be closed.
func (m *Member) View() (*mvcc.View, error) {
	if m.Suspected() { // A backup of diverged data would pass every check.
		return nil, rpctypes.ErrGRPCCorrupt
	}
	return m.storage.KV.View()
}
