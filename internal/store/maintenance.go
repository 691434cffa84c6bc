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
	cluster := m.machine.Cluster()
	s := Status{
		AppliedIndex: m.applied.get(), Revision: m.kv.Revision(), CompactedRevision: m.kv.Compacted(), Keys: m.kv.Keys(),
		Learner: m.IsLearner(), ClusterVersion: cluster.Version,
		Size: m.kv.Size(), DiskSize: m.kv.DiskSize(), Quota: m.cfg.QuotaBytes,
		LastSync: time.Duration(m.lastSync.Load()), PendingSync: m.syncPending(),
	}
	for _, alarm := range cluster.Alarms {
		s.Alarms = append(s.Alarms, alarm.Proto())
	}
	s.Watchers, s.SlowWatchers = m.hub.Count()
	m.step(func(n *node) {
		s.Leader, s.Term, s.CommitIndex = n.leader, n.term, n.commit
		s.LeaderChanges, s.PendingProposals = n.leaderChanges, len(n.proposals.waiting)
	})
	return s
}

// IsLearner reports whether this member has no vote.
func (m *Member) IsLearner() bool {
	self, _ := m.machine.Cluster().Member(m.ID())
	return self.Learner
}

// DiskTrouble returns why this member can't write just now, for a readiness check.
func (m *Member) DiskTrouble() error {
	switch {
	case m.dir.Full():
		return errors.New("the disk is full")
	case m.diskHangs():
		return fmt.Errorf("a sync has been pending for %v", m.syncPending().Round(time.Millisecond))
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
	for _, alarm := range m.machine.Cluster().Alarms {
		if r.Alarm == pb.AlarmType_NONE || r.Alarm == alarm.Type {
			resp.Alarms = append(resp.Alarms, alarm.Proto())
		}
	}
	return resp, nil
}

// Defragment gives back all compacted space now. It stops nothing.
func (m *Member) Defragment(ctx context.Context, _ *pb.DefragmentRequest) (*pb.DefragmentResponse, error) {
	if err := m.sweep(ctx, true); err != nil {
		return nil, err
	}
	return &pb.DefragmentResponse{Header: m.Header()}, nil
}

// HashKV digests this member's keys at a revision. As in etcd, a compaction at that revision leaves it as it was.
func (m *Member) HashKV(_ context.Context, r *pb.HashKVRequest) (*pb.HashKVResponse, error) {
	d, err := m.machine.HashLive(r.Revision)
	if err != nil {
		return nil, err
	}
	// etcd says -1 before the first compaction.
	return &pb.HashKVResponse{Header: m.Header(), Hash: d.Hash, HashRevision: d.Revision, CompactRevision: cmp.Or(d.Compacted, -1)}, nil
}

// Hash digests all of this member's history.
func (m *Member) Hash(_ context.Context, _ *pb.HashRequest) (*pb.HashResponse, error) {
	d, err := m.machine.Hash(0)
	if err != nil {
		return nil, err
	}
	return &pb.HashResponse{Header: m.Header(), Hash: d.Hash}, nil
}

// Suspected reports whether a CORRUPT alarm says that this member's data must not be served.
func (m *Member) Suspected() bool { return m.machine.Cluster().Suspects(m.ID()) }

// View freezes this member's state, for a backup. Close waits for it to be closed.
func (m *Member) View() (*mvcc.View, error) {
	if m.Suspected() { // A backup of diverged data would pass every check.
		return nil, rpctypes.ErrGRPCCorrupt
	}
	return m.kv.View()
}
