package replica

import (
	"testing"
	"testing/synctest"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store/raftlog"
)

// The appender stands still while it installs a snapshot, and waits for the applier to adopt it.
func TestSyncOfCommitIndexYieldsToSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, ended := &New(Config{}, Storage{}, newWorkers(t)).appender, make(chan error, 1)
		go func() { ended <- a.syncCommit(7) }()
		a.snapshotIndex.Advance(6)
		if synctest.Wait(); len(ended) > 0 {
			t.Fatal("a snapshot from before the entry ended the wait")
		}
		a.snapshotIndex.Advance(7)
		must.Pass(t, <-ended)
	})
}

func TestJobsWithoutEntriesKeepTheNewestResponseOfEachKind(t *testing.T) {
	a := &New(Config{}, Storage{}, newWorkers(t)).appender
	response := func(kind raftpb.MessageType, index uint64) []*raftpb.Message {
		return []*raftpb.Message{{Type: &kind, To: new(uint64(2)), Index: &index}}
	}
	a.put(appendJob{entries: []*raftpb.Entry{{}}, responses: response(raftpb.MsgAppResp, 1)})
	a.put(appendJob{hard: raftlog.HardState{Term: 3, Vote: 2}, responses: response(raftpb.MsgVoteResp, 0)})
	for index := range uint64(100) {
		a.put(appendJob{responses: response(raftpb.MsgAppResp, index)})
	}
	jobs := a.jobs.TakeAll()
	if len(jobs) != 2 || len(jobs[0].responses) != 1 {
		t.Fatalf("the queue holds %v", jobs)
	}
	if last := jobs[1]; last.hard.Vote != 2 || len(last.responses) != 2 || last.responses[1].GetIndex() != 99 {
		t.Errorf("the last job is %v", last)
	}
}
