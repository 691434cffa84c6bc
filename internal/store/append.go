package store

import (
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/raftlog"
)

// A sync costs more CPU than the writes that share it. So while a crowd is writing, a leader's syncs begin at least syncSpacing apart.
const (
	crowd       = 4
	syncSpacing = 3 * time.Millisecond
)

// appendLoop is the only goroutine that writes the log. All that has queued up during one sync shares the next.
func (m *Member) appendLoop() error {
	hard := m.log.HardState()
	for m.life.Err() == nil {
		jobs := m.appends.takeAll()
		if len(jobs) == 0 {
			if err := m.watched(func() error { return m.log.Seal(hard.Commit) }); err != nil {
				return err
			}
			_ = m.await(m.life, m.appends.ready) // The loop's condition sees a stop.
		}
		for len(jobs) > 0 {
			count, err := m.appendSome(&hard, jobs)
			if jobs = jobs[count:]; err != nil {
				m.discardStaged(jobs, nil)
				return err
			}
		}
	}
	return m.log.Seal(hard.Commit)
}

// appendSome does the first jobs with at most one sync, and returns how many. A snapshot starts a new group.
func (m *Member) appendSome(hard *raftlog.HardState, jobs []appendJob) (count int, err error) {
	var entries []*raftpb.Entry
	var batches int
	var mustSync, mustRotate bool
	for ; count < len(jobs) && (count == 0 || jobs[count].snapshot == nil); count++ {
		job := jobs[count]
		if job.hard.Term != 0 {
			*hard = job.hard
		}
		if job.snapshot != nil {
			if err := m.installSnapshot(*hard, job.snapshot); err != nil {
				return count + 1, err
			}
		}
		if len(job.entries) > 0 {
			entries = append(entries, job.entries...)
			batches++
		}
		mustSync, mustRotate = mustSync || job.synced != nil, mustRotate || job.rotate
	}
	var previousTerm uint64
	if m.cfg.Recorder != nil && len(entries) > 0 {
		previousTerm, _ = m.log.Term(entries[0].GetIndex() - 1) // Append refuses entries that follow none.
	}
	if written := m.log.HardState(); mustSync || batches > 0 || hard.Term != written.Term || hard.Vote != written.Vote {
		if err := m.timed(func() error { return m.log.Append(*hard, entries) }); err != nil {
			return count, err
		}
	}
	if hard.Term > m.durableTerm.get() {
		m.durableTerm.raise(hard.Term)
	}
	if m.cfg.Recorder != nil && len(entries) > 0 {
		m.cfg.Recorder.Appended(previousTerm, entries)
	}
	pause := syncSpacing - time.Duration(m.lastSync.Load())
	pacing := len(entries) >= crowd && pause > 0 && m.standing.Load().leader == m.ID()
	m.step(func(n *node) {
		if !pacing {
			n.appending -= batches
		}
		for _, job := range jobs[:count] {
			if job.synced != nil {
				close(job.synced)
			}
			for _, response := range job.responses {
				m.deliver(n, response)
			}
		}
	})
	if pacing { // These writes are on their way to being answered, while the next ones gather.
		time.Sleep(pause)
		m.step(func(n *node) { n.appending -= batches })
	}
	if !mustRotate && !m.log.Full() {
		return count, nil
	}
	defer m.rotated.Raise()
	return count, m.watched(m.log.Rotate)
}

// watched lets the rest of the member see for how long a write of the log has been pending. Any write can hang, not only a sync.
func (m *Member) watched(write func() error) error {
	m.syncBegan.Store(new(time.Now()))
	defer m.syncBegan.Store(nil)
	return write()
}

func (m *Member) timed(write func() error) error {
	began := time.Now()
	err := m.watched(write)
	took := time.Since(began)
	m.lastSync.Store(int64(took))
	m.syncEnded.Store(began.Add(took).UnixNano())
	m.syncTotal.Add(int64(took))
	if m.cfg.Observer != nil {
		m.cfg.Observer.Synced(took)
	}
	return err
}

// syncPending returns for how long the log has been waiting for the disk.
func (m *Member) syncPending() time.Duration {
	if began := m.syncBegan.Load(); began != nil {
		return time.Since(*began)
	}
	return 0
}

// syncClock runs only while the log waits for the disk.
func (m *Member) syncClock() time.Duration {
	return time.Duration(m.syncTotal.Load()) + m.syncPending()
}

func (m *Member) diskHangs() bool { return m.syncPending() > m.cfg.ElectionTimeout }

// syncCommit makes the commit index durable, up to an entry that has been handed out for applying.
func (m *Member) syncCommit(index uint64) error {
	synced := make(chan struct{})
	m.appends.put(appendJob{synced: synced})
	// A snapshot ahead in the queue waits for the apply loop, which calls this. Its record covers the entry too.
	for risen := m.recorded.below(index); risen != nil; risen = m.recorded.below(index) {
		select {
		case <-synced:
			return nil
		case <-m.life.Done():
			return m.await(m.life, synced)
		case <-risen:
		}
	}
	return nil
}
