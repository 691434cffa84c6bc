package store

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/machine"
)

// makeRoom admits a request that may add to the data. It waits while the state
// is behind with its flushes: were Pebble to stall the apply loop, reads would wait too.
func (m *Member) makeRoom(ctx context.Context, request proto.Message) error {
	growth := machine.Growth(request)
	if growth == 0 {
		return nil
	}
	if m.dir.Full() {
		return rpctypes.ErrGRPCNoSpace
	}
	if m.outOfQuota(growth) { // Unless this member only lags behind a compaction.
		if err := m.Linearize(ctx); err != nil {
			return err
		}
		m.relieveQuota(ctx)
	}
	if m.machine.Cluster().Alarmed(pb.AlarmType_NOSPACE) {
		return rpctypes.ErrGRPCNoSpace
	}
	if m.outOfQuota(growth) {
		if err := m.Authorize(ctx, request); err != nil { // A stranger's request must not raise the alarm.
			return err
		}
		if _, err := m.propose(unmarked(ctx), machine.QuotaReached, &pb.AlarmRequest{MemberID: m.ID()}); err != nil {
			return err
		}
		m.logger.Warn("the quota is reached: writes resume once deletion and compaction have made room", "quota", m.cfg.QuotaBytes)
		return rpctypes.ErrGRPCNoSpace
	}
	for m.kv.Congested() {
		if !sleep(ctx, congestionPause) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (m *Member) outOfQuota(growth int64) bool {
	return m.cfg.QuotaBytes > 0 && m.kv.Size()+growth > m.cfg.QuotaBytes || m.machine.Cluster().Alarmed(pb.AlarmType_NOSPACE)
}

// reliefDelay lets etcd's own recipe (compact, defragment, disarm) still find the alarm. A write doesn't wait for it.
const reliefDelay = 3 * time.Second

func (m *Member) relieveQuotaSoon() {
	if m.machine.Cluster().Alarmed(pb.AlarmType_NOSPACE) {
		m.workers.Go(func() {
			if sleep(m.life, reliefDelay) {
				m.relieveQuota(m.life)
			}
		})
	}
}

// relieveQuota clears the alarms that the quota raised, once a tenth of it is free.
func (m *Member) relieveQuota(ctx context.Context) {
	if quota := m.cfg.QuotaBytes; quota > 0 && m.kv.Size() >= quota-quota/10 {
		return
	}
	for _, alarm := range m.machine.Cluster().Alarms {
		if !alarm.Quota {
			continue
		}
		disarm := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.Member, Alarm: alarm.Type}
		if _, err := m.propose(unmarked(ctx), machine.Alarm, disarm); err != nil {
			m.logger.Warn("could not clear the NOSPACE alarm: the next compaction tries again", "error", err)
			return
		}
		m.logger.Info("there is room again: writes resume")
	}
}
