package store

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/keelson/keelson/internal/store/mvcc"
)

const (
	// The log is kept for a follower that is behind: a little for one that is
	// away, and much for one that is catching up. Past that it gets a snapshot.
	segmentsForAbsent = 4
	segmentsForActive = 64

	revisionCompactionInterval = 5 * time.Minute
)

// cutLoop deletes old segments of the log, each time a new one begins.
func (m *Member) cutLoop() error {
	for m.await(m.life, m.rotated) == nil {
		boundaries := m.log.Boundaries()
		if len(boundaries) == 0 {
			continue
		}
		if m.awaitMark(m.life, &m.applied, boundaries[len(boundaries)-1]) != nil {
			break
		}
		index := m.applied.get()
		if err := m.flushState(); err != nil {
			return err
		}
		if !m.dir.Full() { // Else a follower that is behind can have a snapshot.
			index = min(index, m.neededByFollowers(boundaries))
		}
		if err := m.log.Cut(index); err != nil {
			return err
		}
	}
	return nil
}

// neededByFollowers returns the index after which the log is to be kept for other members.
func (m *Member) neededByFollowers(boundaries []uint64) (index uint64) {
	keeping := func(segments int) uint64 {
		if i := len(boundaries) - 1 - segments; i >= 0 {
			return boundaries[i]
		}
		return 0
	}
	m.step(func(n *node) {
		if n.leader != m.ID() {
			index = keeping(1) // It may come to lead a follower that is just behind.
			return
		}
		index = keeping(0)
		n.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
			allowed := segmentsForAbsent
			if m.active(n, id) {
				allowed = segmentsForActive
			}
			index = min(index, max(p.Match, p.PendingSnapshot, keeping(allowed)))
		})
	})
	return index
}

// sweepLoop gives back the space of each compaction.
func (m *Member) sweepLoop() error {
	for {
		full := m.dir.Full()
		switch err := m.sweep(m.life, full); {
		case errors.Is(err, mvcc.ErrPostponed):
			m.compacted.Raise() // The disk spaces the tries.
		case err != nil && m.life.Err() == nil:
			m.logger.Warn("could not give compacted space back", "error", err)
		}
		if full { // With puts refused, the segment would never fill.
			m.appends.put(appendJob{rotate: true})
		}
		if m.await(m.life, m.compacted) != nil {
			return nil
		}
		if m.standing.Load().leader == m.ID() {
			m.relieveQuotaSoon()
		}
	}
}

func (m *Member) sweep(ctx context.Context, thorough bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	err := m.kv.Sweep(ctx, thorough)
	if errors.Is(err, mvcc.ErrClosed) {
		return rpctypes.ErrGRPCStopped
	}
	return err
}

// compactLoop is automatic compaction. Every member takes notes, so that a new leader can carry on.
func (m *Member) compactLoop() error {
	const samplesPerPeriod = 10
	interval := revisionCompactionInterval
	if keep := m.cfg.KeepHistoryFor; keep > 0 {
		interval = min(max(keep, time.Second), time.Hour) / samplesPerPeriod
	}
	type sample struct {
		at       time.Time
		revision int64
	}
	samples := []sample{{time.Now(), m.kv.Revision()}}
	for sleep(m.life, interval) {
		var target int64
		if m.cfg.KeepRevisions > 0 {
			target = m.kv.Revision() - m.cfg.KeepRevisions
		} else {
			samples = append(samples, sample{time.Now(), m.kv.Revision()})
			for len(samples) > 0 && time.Since(samples[0].at) >= m.cfg.KeepHistoryFor {
				target, samples = samples[0].revision, samples[1:]
			}
		}
		if target <= m.kv.Compacted() || m.standing.Load().leader != m.ID() {
			continue
		}
		if _, err := m.Compact(m.life, &pb.CompactionRequest{Revision: target}); err != nil && m.life.Err() == nil {
			m.logger.Warn("automatic compaction failed", "revision", target, "error", err)
		}
	}
	return nil
}
