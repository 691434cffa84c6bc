package replica

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
)

// Admit is peer.Handler's.
func (r *Replica) Admit(from peer.Address) error {
	switch {
	case from.Cluster == 0: // It has yet to join, and may only ask for the roster.
		return nil
	case from.Cluster != r.cfg.Origin.Cluster:
		return peer.ErrOtherCluster
	case slices.Contains(r.storage.Machine.Cluster().Removed, from.ID):
		return peer.ErrRemoved
	}
	return nil
}

// Unreachable is peer.Handler's.
func (r *Replica) Unreachable(id uint64, err error) {
	if errors.Is(err, peer.ErrRemoved) {
		r.step((*node).leave)
		return
	}
	if r.cfg.Observer != nil {
		r.cfg.Observer.SendFailed(id)
	}
	r.step(func(n *node) {
		delete(n.heard, id)
		delete(n.heartbeats, id)
		n.raft.ReportUnreachable(id)
	})
}

// Receive is peer.Handler's.
func (r *Replica) Receive(from peer.Address, msg *raftpb.Message) error {
	if err := r.checkMessage(from, msg); err != nil {
		return err
	}
	if msg.GetType() == raftpb.MsgSnap {
		return errors.New("a snapshot came without its data")
	}
	r.step(func(n *node) { n.receive(from, msg) })
	return nil
}

// checkMessage refuses what would break Raft or, once committed, every member's state machine.
func (r *Replica) checkMessage(from peer.Address, msg *raftpb.Message) error {
	if from.Cluster != r.cfg.Origin.Cluster {
		return peer.ErrOtherCluster
	}
	if err := r.Admit(from); err != nil {
		return err
	}
	sender, kind := msg.GetFrom(), msg.GetType()
	if msg.GetTo() != r.ID() || sender == raft.None || sender == r.ID() || raft.IsLocalMsgTarget(sender) || raft.IsLocalMsg(kind) {
		return fmt.Errorf("a stray %v from %x to %x", kind, sender, msg.GetTo())
	}
	if kind == raftpb.MsgReadIndex && len(msg.Entries) != 1 {
		return errors.New("a read without its token")
	}
	for i, e := range msg.Entries {
		switch kind {
		case raftpb.MsgApp:
			if e.GetIndex() != msg.GetIndex()+1+uint64(i) {
				return errors.New("entries out of order")
			}
		case raftpb.MsgProp:
			if c, err := machine.Decode(e.GetData()); err != nil || reconfigures(c.Kind) || e.GetType() != raftpb.EntryNormal {
				return errors.New("a malformed proposal")
			}
		}
	}
	return nil
}

func (n *node) receive(from peer.Address, msg *raftpb.Message) {
	kind := msg.GetType()
	fromLeader := kind == raftpb.MsgHeartbeat && machine.Term(msg.GetTerm()) >= n.term
	if n.addresses.note(from) {
		if n.heard[from.ID] = time.Now(); fromLeader {
			n.leaderHeard = n.heard[from.ID]
		}
		n.timeHeartbeat(msg)
	}
	switch {
	case kind == raftpb.MsgProp:
		for _, e := range msg.Entries {
			if n.leads() { // Else the proposer tries again in the next term.
				n.proposals.hold(e)
			}
		}
	case kind == raftpb.MsgReadIndex && !n.mayConfirmReads(): // The reader asks again.
	case kind == raftpb.MsgReadIndex && n.confirmsItself(msg):
		n.answerRead(msg)
	case kind == raftpb.MsgTimeoutNow && n.r.DiskHangs():
	case fromLeader && machine.LogIndex(msg.GetCommit()) > n.lastIndex:
		n.r.workers.Fail(LostDataError(n.r.ID(), n.r.cfg.Dir))
	default:
		_ = n.raft.Step(msg) // It refuses only answers from members that it does not know.
	}
}

// active reports whether a member has been heard from lately.
func (n *node) active(id uint64) bool {
	return id == n.r.ID() || time.Since(n.heard[id]) < n.r.cfg.ElectionTimeout
}

// Contact is the last sign that the cluster worked.
type Contact struct {
	Term  machine.Term
	Leads bool
	// At is when a leader had last heard from a quorum, and when a follower last had a heartbeat.
	At time.Time
}

// Contact returns the last one. Its time may be zero, or earlier than before.
func (r *Replica) Contact() (c Contact) {
	r.step(func(n *node) {
		if c = (Contact{n.term, n.leads(), n.leaderHeard}); !c.Leads {
			return
		}
		var heard []time.Time
		for _, id := range n.cluster.Voters() {
			if id == r.ID() {
				heard = append(heard, time.Now())
			} else {
				heard = append(heard, n.heard[id])
			}
		}
		slices.SortFunc(heard, time.Time.Compare)
		c.At = heard[(len(heard)-1)/2]
	})
	return c
}
