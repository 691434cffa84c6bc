package replica

import (
	"time"

	"go.etcd.io/raft/v3/raftpb"
)

// An Observer is told what a member measures. Its methods must be quick, and must not call the member.
type Observer interface {
	// Synced is one write and sync of the log.
	Synced(time.Duration)
	// Applied is one batch of entries.
	Applied(time.Duration)
	// RoundTrip is a heartbeat's way to a follower and back.
	RoundTrip(member uint64, took time.Duration)
	SendFailed(member uint64)
}

// A Recorder is told of the steps on which Raft's safety rests. Its methods must not call the member.
type Recorder interface {
	Elected(term uint64)
	// Appended entries are durable. The first follows an entry of previousTerm, and each replaces any at or after its index.
	Appended(previousTerm uint64, entries []*raftpb.Entry)
	// Committed entries are about to be applied, by a member that is in term.
	Committed(term uint64, entries []*raftpb.Entry)
}

// timeHeartbeat sees each message that goes to a member or comes from one.
func (n *node) timeHeartbeat(msg *raftpb.Message) {
	if n.r.cfg.Observer == nil {
		return
	}
	switch msg.GetType() {
	case raftpb.MsgHeartbeat:
		if n.heartbeats == nil {
			n.heartbeats = map[uint64]time.Time{}
		}
		// One that has gone unanswered for an election timeout is taken for lost.
		if time.Since(n.heartbeats[msg.GetTo()]) > n.r.cfg.ElectionTimeout {
			n.heartbeats[msg.GetTo()] = time.Now()
		}
	case raftpb.MsgHeartbeatResp:
		if sent, waiting := n.heartbeats[msg.GetFrom()]; waiting {
			delete(n.heartbeats, msg.GetFrom())
			n.r.cfg.Observer.RoundTrip(msg.GetFrom(), time.Since(sent))
		}
	}
}
