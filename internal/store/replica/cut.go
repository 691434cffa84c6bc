package replica

import (
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/keelson/keelson/internal/store/machine"
)

// The log is kept for a follower that is behind: a little for one that is
// away, and much for one that is catching up. Past that it gets a snapshot.
const (
	segmentsForAbsent = 4
	segmentsForActive = 64
)

// RotateLog begins a new segment soon, so that the old ones can be deleted.
func (r *Replica) RotateLog() { r.appender.put(appendJob{rotate: true}) }

// cutLoop deletes old segments of the log, each time a new one begins. It cuts only below what the state has flushed.
func (r *Replica) cutLoop() error {
	for r.workers.Woken(r.appender.rotated) {
		boundaries := r.storage.Log.Boundaries()
		if len(boundaries) == 0 {
			continue
		}
		if r.AwaitApplied(r.workers.Life, machine.LogIndex(boundaries[len(boundaries)-1])) != nil {
			break
		}
		index := uint64(r.Applied())
		if err := r.flushState(); err != nil {
			return err
		}
		if !r.storage.Dir.Full() { // Else a follower that is behind can have a snapshot.
			var needed uint64
			r.step(func(n *node) { needed = n.neededByFollowers(boundaries) })
			index = min(index, needed)
		}
		if err := r.storage.Log.Cut(index); err != nil {
			return err
		}
	}
	return nil
}

// flushState starts over if a snapshot replaces the state, since a closed state never ends its flush.
func (r *Replica) flushState() error {
	for {
		snapshot := r.appender.snapshotIndex.Get()
		replaced := r.appender.snapshotIndex.Below(snapshot + 1)
		if replaced == nil {
			continue
		}
		if err := r.AwaitApplied(r.workers.Life, snapshot); err != nil {
			return err
		}
		flushed, err := r.storage.KV.Flush()
		if err != nil {
			return err
		}
		select {
		case <-replaced:
		case <-flushed:
			return nil
		case <-r.workers.Life.Done():
			return rpctypes.ErrGRPCStopped
		}
	}
}

// neededByFollowers returns the index after which the log is to be kept for other members.
func (n *node) neededByFollowers(boundaries []uint64) uint64 {
	keeping := func(segments int) uint64 {
		if i := len(boundaries) - 1 - segments; i >= 0 {
			return boundaries[i]
		}
		return 0
	}
	if !n.leads() {
		return keeping(1) // It may come to lead a follower that is just behind.
	}
	index := keeping(0)
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		allowed := segmentsForAbsent
		if n.active(id) {
			allowed = segmentsForActive
		}
		index = min(index, max(p.Match, p.PendingSnapshot, keeping(allowed)))
	})
	return index
}
