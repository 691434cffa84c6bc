package store

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/wake"
)

const revisionCompactionInterval = 5 * time.Minute

// upkeep is a member's chores in the background: compaction, giving space back, the ballast and the progress file.
type upkeep struct {
	m               *Member
	compacted       wake.Signal
	progressWritten chan struct{} // Closed when the progress file has been written for the last time.
}

func newUpkeep(m *Member) *upkeep {
	return &upkeep{m: m, compacted: wake.New(), progressWritten: make(chan struct{})}
}

func (u *upkeep) start() {
	m := u.m
	m.workers.Go(u.sweepLoop)
	if m.cfg.KeepHistoryFor > 0 || m.cfg.KeepRevisions > 0 {
		m.workers.Go(u.compactLoop)
	}
	m.workers.Go(func() error {
		// Leadership is handed over once for each time that the disk fills: if every disk is full, a leader is still needed for deletions.
		m.storage.Dir.KeepBallast(m.HandOver)
		return nil
	})
	go u.progressLoop()
}

// progressLoop is none of the workers: a stop waits only briefly for it, and no error of its own ends the member.
func (u *upkeep) progressLoop() {
	defer close(u.progressWritten)
	m := u.m
	m.storage.Dir.RecordProgress(m.replica.Applied, func(index machine.LogIndex) { _ = m.replica.AwaitApplied(m.workers.Life, index+1) })
}

func (u *upkeep) awaitLastProgress() {
	select {
	case <-u.progressWritten:
	case <-time.After(datadir.ProgressInterval):
	}
}

// sweepLoop gives back the space of each compaction.
func (u *upkeep) sweepLoop() error {
	for m := u.m; ; {
		full := m.storage.Dir.Full()
		switch err := u.sweep(m.workers.Life, full); {
		case errors.Is(err, mvcc.ErrPostponed):
			u.compacted.Raise() // The disk spaces the tries.
		case err != nil && m.workers.Life.Err() == nil:
			m.cfg.Logger.Warn("could not give compacted space back", "error", err)
		}
		if full { // With puts refused, the segment would never fill.
			m.replica.RotateLog()
		}
		if !m.workers.Woken(u.compacted) {
			return nil
		}
		if m.replica.Leads() {
			m.quota.relieveSoon()
		}
	}
}

func (u *upkeep) sweep(ctx context.Context, thorough bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(u.m.workers.Life, cancel)()
	err := u.m.storage.KV.Sweep(ctx, thorough)
	if errors.Is(err, mvcc.ErrClosed) {
		return rpctypes.ErrGRPCStopped
	}
	return err
}

// compactLoop is automatic compaction. Every member takes notes, so that a new leader can carry on.
func (u *upkeep) compactLoop() error {
	const samplesPerPeriod = 10
	m, interval := u.m, revisionCompactionInterval
	if keep := m.cfg.KeepHistoryFor; keep > 0 {
		interval = min(max(keep, time.Second), time.Hour) / samplesPerPeriod
	}
	type sample struct {
		at       time.Time
		revision mvcc.Revision
	}
	samples := []sample{{time.Now(), m.storage.KV.Revision()}}
	for wake.Sleep(m.workers.Life, interval) {
		var target mvcc.Revision
		if m.cfg.KeepRevisions > 0 {
			target = m.storage.KV.Revision() - mvcc.Revision(m.cfg.KeepRevisions)
		} else {
			samples = append(samples, sample{time.Now(), m.storage.KV.Revision()})
			for len(samples) > 0 && time.Since(samples[0].at) >= m.cfg.KeepHistoryFor {
				target, samples = samples[0].revision, samples[1:]
			}
		}
		if target <= m.storage.KV.Compacted() || !m.replica.Leads() {
			continue
		}
		if _, err := m.Compact(m.workers.Life, &pb.CompactionRequest{Revision: int64(target)}); err != nil && m.workers.Life.Err() == nil {
			m.cfg.Logger.Warn("automatic compaction failed", "revision", int64(target), "error", err)
		}
	}
	return nil
}
