package replica

import (
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/raftlog"
)

// appendJob is something to make durable, and what may happen once it and all jobs before it are.
type appendJob struct {
	hard      raftlog.HardState // Zero if it has not changed.
	entries   []*raftpb.Entry
	snapshot  *staged
	responses []*raftpb.Message
	synced    chan struct{} // To be closed when all before it is on disk, the commit index too.
	rotate    bool
}

// absorb folds the next job into j if neither has more than a hard state and responses, and reports whether it did.
//
// Raft's flow control bounds the entries that wait for the disk, but not jobs like these: a follower that is behind
// is asked where its log ends after every heartbeat, and so after every read. Raft tolerates lost messages, so
// it is enough to keep the newest response of each type for each member.
func (j *appendJob) absorb(next appendJob) bool {
	if !j.isBare() || !next.isBare() {
		return false
	}
	if next.hard.Term != 0 {
		j.hard = next.hard
	}
	for _, response := range next.responses {
		j.responses = append(slices.DeleteFunc(j.responses, func(old *raftpb.Message) bool {
			return old.GetType() == response.GetType() && old.GetTo() == response.GetTo()
		}), response)
	}
	return true
}

func (j *appendJob) isBare() bool {
	return len(j.entries) == 0 && j.snapshot == nil && j.synced == nil && !j.rotate
}
