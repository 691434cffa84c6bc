package replica

import (
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/raftlog"
)

// Replay applies what is known to be committed and that the state had not flushed.
func (r *Replica) Replay() error {
	log, state := r.storage.Log, r.storage.Machine
	for commit := log.HardState().Commit; uint64(state.Applied().Index) < commit; {
		entries, err := log.Entries(uint64(state.Applied().Index)+1, commit+1, maxApplyBytes)
		if err != nil {
			return err
		}
		if _, err := r.applier.execute(entries); err != nil {
			return err
		}
	}
	r.applier.applied.Advance(state.Applied().Index)
	return nil
}

// ForceAlone comes before Replay. It commits the whole log, and after it an entry that drops all members but
// self. The commit index on disk may lag, so cutting the log there could lose acknowledged writes.
func (r *Replica) ForceAlone(self *pb.Member) error {
	log := r.storage.Log
	last, _ := log.Last()
	if last == 0 {
		return fmt.Errorf("%s holds no data to make a new cluster from", r.cfg.Dir)
	}
	term := log.HardState().Term + 1
	data, err := machine.Command{Kind: machine.MemberAlone, Term: machine.Term(term), Request: self}.Encode()
	if err != nil {
		return err
	}
	r.cfg.Logger.Warn("forcing a new cluster of this member alone")
	return log.Append(raftlog.HardState{Term: term, Commit: last + 1}, []*raftpb.Entry{{Index: new(last + 1), Term: &term, Data: data}})
}
