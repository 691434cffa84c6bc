package store

import (
	"slices"
	"strconv"
	"time"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/memory"
)

// Report describes this member for `keelson status`.
func (m *Member) Report() health.Report {
	s := m.Status()
	live := min(s.Size, m.storage.KV.LiveSize())
	report := health.Report{Members: []health.Member{{
		Name: m.cfg.Name, ID: strconv.FormatUint(m.ID(), 16),
		Cluster: strconv.FormatUint(m.ClusterID(), 16), Instance: m.instance, Version: health.Release,
		Live: live, History: s.Size - live, AutoCompacts: m.cfg.KeepHistoryFor > 0 || m.cfg.KeepRevisions > 0, Corrupt: m.Suspected(),
		Leader: s.Leader == m.ID(), HasLeader: s.Leader != 0, Learner: s.Learner,
		Revision: s.Revision, Applied: s.AppliedIndex, Size: s.Size, Quota: s.Quota,
		LastSync: s.LastSync, PendingSync: s.PendingSync, DiskFull: m.storage.Dir.Full(),
		Idle: time.Since(m.replica.Syncs().Ended()) > health.IdleAfter, ShortOfMemory: memory.Now().Pressure > memory.Ample,
	}}}
	for _, alarm := range s.Alarms {
		if name := alarm.Alarm.String(); !slices.Contains(report.Alarms, name) {
			report.Alarms = append(report.Alarms, name)
		}
	}
	return report
}
