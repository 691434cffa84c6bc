package store

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/wake"
)

// congestionPause is how often a held-back write looks again.
const congestionPause = 5 * time.Millisecond

// quota keeps a member's data within its quota and its disk.
type quota struct{ m *Member }

// admit passes a request that may add to the data. It waits while the state
// is behind with its flushes: were Pebble to stall the apply loop, reads would wait too.
func (q quota) admit(ctx context.Context, request proto.Message) error {
	m, growth := q.m, machine.Growth(request)
	if growth == 0 {
		return nil
	}
	if m.storage.Dir.Full() {
		return rpctypes.ErrGRPCNoSpace
	}
	if isOverdraft(request) {
		return q.admitOverdraft(ctx, request)
	}
	if q.exceededBy(growth) { // Unless this member only lags behind a compaction.
		if err := m.Linearize(ctx); err != nil {
			return err
		}
		q.relieve(ctx)
	}
	if m.storage.Machine.Cluster().Alarmed(pb.AlarmType_NOSPACE) {
		return rpctypes.ErrGRPCNoSpace
	}
	if q.exceededBy(growth) {
		if err := m.Authorize(ctx, request); err != nil { // A stranger's request must not raise the alarm.
			return err
		}
		if _, err := m.propose(asMember(ctx), machine.QuotaReached, &pb.AlarmRequest{MemberID: m.ID()}); err != nil {
			return err
		}
		m.cfg.Logger.Warn("the quota is reached: writes resume once deletion and compaction have made room", "quota", m.cfg.QuotaBytes)
		return rpctypes.ErrGRPCNoSpace
	}
	return q.awaitFlushes(ctx)
}

func (q quota) awaitFlushes(ctx context.Context) error {
	for q.m.storage.KV.Congested() {
		if !wake.Sleep(ctx, congestionPause) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (q quota) exceededBy(growth int64) bool {
	m := q.m
	return m.cfg.QuotaBytes > 0 && m.storage.KV.Size()+growth > m.cfg.QuotaBytes || m.storage.Machine.Cluster().Alarmed(pb.AlarmType_NOSPACE)
}

// reliefDelay lets etcd's own recipe (compact, defragment, disarm) still find the alarm. A write doesn't wait for it.
const reliefDelay = 3 * time.Second

func (q quota) relieveSoon() {
	if m := q.m; m.storage.Machine.Cluster().Alarmed(pb.AlarmType_NOSPACE) {
		m.workers.Go(func() error {
			if wake.Sleep(m.workers.Life, reliefDelay) {
				q.relieve(m.workers.Life)
			}
			return nil
		})
	}
}

// relieve clears the alarms that the quota raised, once a tenth of it is free.
func (q quota) relieve(ctx context.Context) {
	m := q.m
	m.storage.KV.FinishCompaction()
	if limit := m.cfg.QuotaBytes; limit > 0 && m.storage.KV.Size() >= limit-limit/10 {
		return
	}
	if cleared, err := q.disarm(ctx); err != nil {
		m.cfg.Logger.Warn("could not clear the NOSPACE alarm: the next compaction tries again", "error", err)
	} else if cleared {
		m.cfg.Logger.Info("there is room again: writes resume")
	}
}

// disarm clears the alarms that the quota raised, and reports whether there were any.
func (q quota) disarm(ctx context.Context) (cleared bool, err error) {
	m := q.m
	for _, alarm := range m.storage.Machine.Cluster().Alarms {
		if !alarm.Quota {
			continue
		}
		disarm := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.Member, Alarm: alarm.Type}
		if _, err := m.propose(asMember(ctx), machine.Alarm, disarm); err != nil {
			return cleared, err
		}
		cleared = true
	}
	return cleared, nil
}
