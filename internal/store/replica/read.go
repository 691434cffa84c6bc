package replica

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/invariant"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/trace"
)

// readRetryTicks is how long a round waits before its request or the answer is taken for lost.
const readRetryTicks = 3

// readRound is one question to the leader, shared by all reads that began before it was asked.
type readRound struct {
	token []byte
	floor machine.LogIndex // What this member had applied when it asked.
	index machine.LogIndex // The commit index, set before done closes.
	done  chan struct{}
}

// reads has at most one round in flight. Reads that arrive meanwhile gather in the next.
type reads struct {
	sequence    uint64
	asked, next *readRound
	sent        bool
	age         int
}

func (r *reads) resend() { r.sent = false }

func (r *reads) tick() {
	if r.age++; r.age >= readRetryTicks {
		r.resend()
	}
}

func (r *reads) confirm(state raft.ReadState) {
	if r.asked != nil && bytes.Equal(state.RequestCtx, r.asked.token) {
		if r.asked.index = machine.LogIndex(state.Index); r.asked.index < r.asked.floor {
			panic(invariant.Broken("the leader has committed up to %d, but this member had applied %d", state.Index, r.asked.floor))
		}
		close(r.asked.done)
		r.asked = nil
	}
}

func (n *node) flushReads() {
	r := &n.reads
	if r.asked == nil && r.next != nil {
		r.sequence++
		r.asked, r.next, r.sent = r.next, nil, false
		r.asked.token, r.asked.floor = binary.BigEndian.AppendUint64(nil, r.sequence), n.r.Applied()
	}
	if r.asked != nil && !r.sent && n.leader != raft.None && n.mayConfirmReads() {
		r.sent, r.age = true, 0
		n.raft.ReadIndex(r.asked.token)
	}
}

// mayConfirmReads covers a gap in Raft: a sole voter confirms reads even before
// it has committed in its term, when its commit index may be an old one from disk.
func (n *node) mayConfirmReads() bool {
	return !n.leads() || n.appliedTerm == n.term || len(n.cluster.Voters()) > 1
}

// vouch adds this member's term to its question for the commit index, in a field that Raft doesn't read there.
func (n *node) vouch(msg *raftpb.Message) {
	if msg.GetType() == raftpb.MsgReadIndex && msg.GetFrom() == n.r.ID() { // Not one that it only passes on.
		msg.LogTerm = new(uint64(n.term))
	}
}

// confirmsItself reports whether a follower's question for the commit index proves that this member still leads.
//
// Raft would send heartbeats, to learn that a quorum was still in this term at some time after the read began: a later leader
// can then not have been elected before it. The question already says so of the follower, since it was sent after its
// reads began. With up to three voters, that follower and the leader are a quorum, and two messages do the work of six.
func (n *node) confirmsItself(question *raftpb.Message) bool {
	if !n.leads() || n.appliedTerm != n.term || machine.Term(question.GetLogTerm()) != n.term {
		return false
	}
	voters := n.cluster.Voters()
	return len(voters) <= 3 && slices.Contains(voters, n.r.ID()) && slices.Contains(voters, question.GetFrom())
}

func (n *node) answerRead(question *raftpb.Message) {
	n.deliver(&raftpb.Message{
		Type: raftpb.MsgReadIndexResp.Enum(), From: new(n.r.ID()), To: question.From,
		Term: new(uint64(n.term)), Index: new(uint64(n.commit)), Entries: question.Entries,
	})
}

// Linearize returns once this member has applied every write that was acknowledged, anywhere, before the call.
func (r *Replica) Linearize(ctx context.Context) error {
	if s := r.State(); s.Alone && r.Applied() >= s.commit {
		return r.workers.Running()
	}
	ctx, cancel := r.Bounded(ctx)
	defer cancel()
	defer trace.EndStep(ctx, trace.Raft)
	var round *readRound
	r.step(func(n *node) {
		if n.reads.next == nil {
			n.reads.next = &readRound{done: make(chan struct{})}
		}
		round = n.reads.next
	})
	if round == nil {
		return r.workers.Running()
	}
	if err := r.workers.Await(ctx, round.done); err != nil {
		return err
	}
	return r.AwaitApplied(ctx, round.index)
}
