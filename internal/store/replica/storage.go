package replica

import (
	"context"
	"fmt"
	"log/slog"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/raftlog"
)

// raftStorage shows the log and the state to Raft.
type raftStorage struct {
	*raftlog.Log
	machine *machine.Machine
	initial *raftpb.HardState
}

func (s raftStorage) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	return s.initial, confState(s.machine.Cluster()), nil
}

func (s raftStorage) FirstIndex() (uint64, error) { return s.Base().Index + 1, nil }

func (s raftStorage) LastIndex() (uint64, error) {
	index, _ := s.Last()
	return index, nil
}

// Snapshot is only Raft's cue. What is sent is the state at the time of sending, which is no older.
func (s raftStorage) Snapshot() (*raftpb.Snapshot, error) {
	return snapshotAt(s.machine.Applied(), s.machine.Cluster()), nil
}

func snapshotAt(entry machine.EntryID, c *machine.Cluster) *raftpb.Snapshot {
	return &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{Index: new(uint64(entry.Index)), Term: new(uint64(entry.Term)), ConfState: confState(c)}}
}

func confState(c *machine.Cluster) *raftpb.ConfState {
	state := &raftpb.ConfState{Voters: c.Voters(), AutoLeave: new(false)}
	for _, member := range c.Members {
		if member.Learner {
			state.Learners = append(state.Learners, member.ID)
		}
	}
	return state
}

// confChanges returns what Raft must be told to get from one membership to the next.
func confChanges(from, to *machine.Cluster) (changes []*raftpb.ConfChange) {
	for _, member := range to.Members {
		if old, was := from.Member(member.ID); !was && member.Learner {
			changes = append(changes, &raftpb.ConfChange{Type: raftpb.ConfChangeAddLearnerNode.Enum(), NodeId: &member.ID})
		} else if !was || old.Learner != member.Learner {
			changes = append(changes, &raftpb.ConfChange{Type: raftpb.ConfChangeAddNode.Enum(), NodeId: &member.ID})
		}
	}
	for _, member := range from.Members {
		if _, stays := to.Member(member.ID); !stays {
			changes = append(changes, &raftpb.ConfChange{Type: raftpb.ConfChangeRemoveNode.Enum(), NodeId: &member.ID})
		}
	}
	return changes
}

// raftLogger passes Raft's account of each election on as debug messages.
type raftLogger struct{ log *slog.Logger }

func (l raftLogger) printf(level slog.Level, format string, v []any) {
	if l.log.Enabled(context.Background(), level) {
		l.log.Log(context.Background(), level, "raft: "+fmt.Sprintf(format, v...))
	}
}

func (l raftLogger) Debug(...any)                     {}
func (l raftLogger) Debugf(string, ...any)            {}
func (l raftLogger) Info(v ...any)                    { l.Infof("%s", fmt.Sprint(v...)) }
func (l raftLogger) Infof(format string, v ...any)    { l.printf(slog.LevelDebug, format, v) }
func (l raftLogger) Warning(v ...any)                 { l.Warningf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Warningf(format string, v ...any) { l.printf(slog.LevelWarn, format, v) }
func (l raftLogger) Error(v ...any)                   { l.Errorf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Errorf(format string, v ...any)   { l.printf(slog.LevelError, format, v) }
func (l raftLogger) Fatal(v ...any)                   { l.Panic(v...) }
func (l raftLogger) Fatalf(format string, v ...any)   { l.Panicf(format, v...) }
func (l raftLogger) Panic(v ...any)                   { panic(fmt.Sprint(v...)) }
func (l raftLogger) Panicf(format string, v ...any)   { panic(fmt.Sprintf(format, v...)) }
