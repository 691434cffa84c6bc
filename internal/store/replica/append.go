package replica

import (
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/raftlog"
	"github.com/keelson/keelson/internal/wake"
)

// A sync costs more CPU than the writes that share it. So while a crowd is writing, a leader's syncs begin at least syncSpacing apart.
const (
	crowd       = 4
	syncSpacing = 3 * time.Millisecond
)

// appender is the only goroutine that writes the log. All that has queued up during one sync shares the next.
type appender struct {
	r     *Replica
	jobs  *wake.Queue[appendJob]
	hard  raftlog.HardState // The newest that a job has brought. Its commit index may not be written yet.
	timer SyncTimer

	durableTerm   wake.Progress[machine.Term]     // The term that a restart would find.
	snapshotIndex wake.Progress[machine.LogIndex] // Of the last snapshot that the log has recorded.
	rotated       wake.Signal
}

func (a *appender) put(job appendJob) { a.jobs.Merge(job, (*appendJob).absorb) }

func (a *appender) run() error {
	log := a.r.storage.Log
	seal := func() error { return log.Seal(a.hard.Commit) }
	for a.hard = log.HardState(); a.r.workers.Life.Err() == nil; {
		jobs := a.jobs.TakeAll()
		if len(jobs) == 0 {
			if err := a.timer.watch(seal); err != nil {
				return err
			}
			a.r.workers.Woken(a.jobs.Ready)
		}
		for len(jobs) > 0 {
			count, err := a.appendSome(jobs)
			if jobs = jobs[count:]; err != nil {
				a.r.discardStaged(jobs, nil)
				return err
			}
		}
	}
	return seal()
}

// appendSome does the first jobs with at most one sync, and returns how many. A snapshot starts a new group.
func (a *appender) appendSome(jobs []appendJob) (count int, err error) {
	var entries []*raftpb.Entry
	var batches int
	var mustSync, mustRotate bool
	for ; count < len(jobs) && (count == 0 || jobs[count].snapshot == nil); count++ {
		job := jobs[count]
		if job.hard.Term != 0 {
			a.hard = job.hard
		}
		if job.snapshot != nil {
			if err := a.install(job.snapshot); err != nil {
				return count + 1, err
			}
		}
		if len(job.entries) > 0 {
			entries = append(entries, job.entries...)
			batches++
		}
		mustSync, mustRotate = mustSync || job.synced != nil, mustRotate || job.rotate
	}
	log := a.r.storage.Log
	if written := log.HardState(); mustSync || batches > 0 || a.hard.Term != written.Term || a.hard.Vote != written.Vote {
		if err := a.write(entries); err != nil {
			return count, err
		}
	}
	a.durableTerm.Advance(machine.Term(a.hard.Term))
	a.respond(jobs[:count], batches, len(entries) >= crowd)
	if !mustRotate && !log.Full() {
		return count, nil
	}
	defer a.rotated.Raise()
	return count, a.timer.watch(log.Rotate)
}

func (a *appender) write(entries []*raftpb.Entry) error {
	cfg, log := &a.r.cfg, a.r.storage.Log
	recording := cfg.Recorder != nil && len(entries) > 0
	var previousTerm uint64
	if recording {
		previousTerm, _ = log.Term(entries[0].GetIndex() - 1) // Append refuses entries that follow none.
	}
	if err := a.timer.measure(func() error { return log.Append(a.hard, entries) }); err != nil {
		return err
	}
	if cfg.Observer != nil {
		cfg.Observer.Synced(a.timer.Last())
	}
	if recording {
		cfg.Recorder.Appended(previousTerm, entries)
	}
	return nil
}

// respond releases what waited for jobs that are now durable.
func (a *appender) respond(jobs []appendJob, batches int, crowded bool) {
	pause := syncSpacing - a.timer.Last()
	pacing := crowded && pause > 0 && a.r.Leads()
	a.r.step(func(n *node) {
		if !pacing {
			n.appending -= batches
		}
		for _, job := range jobs {
			if job.synced != nil {
				close(job.synced)
			}
			for _, response := range job.responses {
				n.deliver(response)
			}
		}
	})
	if pacing { // These writes are on their way to being answered, while the next ones gather.
		time.Sleep(pause)
		a.r.step(func(n *node) { n.appending -= batches })
	}
}

// syncCommit returns once a restart would know that the entry at index is committed. The applier calls it.
//
// The commit index is usually written without a sync, because a member that forgets it is told again. A change of
// membership is different. A member that has acted on one must not wake from a power cut believing in the
// membership before, or it could count a quorum that no longer overlaps the others'.
//
// So the applier queues a sync, and waits. But a snapshot may be ahead of that sync in the queue, and the appender
// then stands still until the applier has adopted the snapshot: each would wait for the other for ever. The way out
// is that the log records a snapshot before the appender begins to wait. That record is synced, and commits all
// up to the snapshot, which includes every entry that was handed to the applier before. It is as good as the sync.
func (a *appender) syncCommit(index machine.LogIndex) error {
	synced := make(chan struct{})
	a.put(appendJob{synced: synced})
	for risen := a.snapshotIndex.Below(index); risen != nil; risen = a.snapshotIndex.Below(index) {
		select {
		case <-synced:
			return nil
		case <-a.r.workers.Life.Done():
			return rpctypes.ErrGRPCStopped
		case <-risen:
		}
	}
	return nil
}
