package replica

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/trace"
)

const (
	// Past these, a write is refused at once with "too many requests".
	maxWaitingProposals = 20_000
	maxProposalBytes    = 256 << 20
)

// errVoid says that a command's term ended without it. It has not been applied and never will be.
var errVoid = errors.New("the command's term has ended")

type outcome struct {
	machine.Result
	void     bool
	applying time.Duration // How long its batch took to apply.
}

type proposal struct {
	term    machine.Term
	size    int
	command machine.Command // Zero unless it can be applied as it is.
	outcome outcome
	done    chan struct{}
}

func (r *Replica) newProposal(c machine.Command, e *raftpb.Entry) *proposal {
	p := &proposal{term: c.Term, size: len(e.Data), done: make(chan struct{})}
	if r.cfg.KeepRequests && changesOnlyKeys(c.Kind) {
		p.command = c
		p.command.Version = machine.Version // As Encode has written it.
	}
	return p
}

// proposals are the commands that are on their way through Raft.
type proposals struct {
	sequence atomic.Uint64 // The only field that needs no lock.
	waiting  map[uint64]*proposal
	// waitingBytes counts the waiting proposals wherever they are: held, on their way to the leader, or not yet applied.
	waitingBytes int
	held         []*raftpb.Entry // Not yet given to Raft.
	heldBytes    int
}

func (p *proposals) hold(e *raftpb.Entry) bool {
	if p.heldBytes+len(e.Data) > maxProposalBytes {
		return false
	}
	p.held, p.heldBytes = append(p.held, e), p.heldBytes+len(e.Data)
	return true
}

func (p *proposals) dropHeld() { p.held, p.heldBytes = nil, 0 }

// add takes a proposal of this member's own, unless too many are waiting.
func (p *proposals) add(sequence uint64, waiter *proposal, e *raftpb.Entry) bool {
	if len(p.waiting) >= maxWaitingProposals || p.waitingBytes+waiter.size > maxProposalBytes || !p.hold(e) {
		return false
	}
	p.waiting[sequence], p.waitingBytes = waiter, p.waitingBytes+waiter.size
	return true
}

func (p *proposals) remove(sequence uint64) *proposal {
	waiter := p.waiting[sequence]
	if waiter != nil {
		delete(p.waiting, sequence)
		p.waitingBytes -= waiter.size
	}
	return waiter
}

// waiterFor returns the proposal of this member's that still waits for an encoded command, if one does. At a replay none does.
func (r *Replica) waiterFor(command []byte) *proposal {
	proposer, sequence := machine.SenderOf(command)
	if proposer != r.ID() {
		return nil
	}
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	return r.node.proposals.waiting[sequence]
}

func (p *proposals) settle(sequence uint64, o outcome) {
	if waiter := p.remove(sequence); waiter != nil {
		waiter.outcome = o
		close(waiter.done)
	}
}

func (p *proposals) settleBefore(term machine.Term, o outcome) {
	for sequence, waiter := range p.waiting {
		if waiter.term < term {
			p.settle(sequence, o)
		}
	}
}

// flushProposals gives Raft the held entries. A leader holds them while its own
// sync is pending: they could not be synced sooner, and then share one message to each follower.
func (n *node) flushProposals() {
	p := &n.proposals
	if n.leader == raft.None || n.leads() && n.appending > 0 {
		return
	}
	for len(p.held) > 0 {
		count, size := 0, 0
		for ; count < len(p.held) && size < maxMessageBytes; count++ {
			size += len(p.held[count].Data)
		}
		if n.raft.Step(&raftpb.Message{Type: raftpb.MsgProp.Enum(), From: new(n.r.ID()), Entries: p.held[:count:count]}) != nil {
			return // Leadership is moving. If it stays after all, a later step tries again.
		}
		p.held, p.heldBytes = p.held[count:], p.heldBytes-size
	}
	p.dropHeld()
}

// Propose replicates a command, and returns its response once this member has applied it. It fills in c.Term.
// If a change of leader loses the command, it is proposed again, and it never applies twice.
func (r *Replica) Propose(ctx context.Context, c machine.Command) (proto.Message, error) {
	for {
		s, err := r.awaitState(ctx, hasLeader)
		if err != nil {
			return nil, err
		}
		c.Term = s.Term
		if response, err := r.ProposeInTerm(ctx, c); !errors.Is(err, errVoid) {
			return response, err
		}
	}
}

// ProposeInTerm is Propose for a command that counts only if it is committed in c.Term.
func (r *Replica) ProposeInTerm(ctx context.Context, c machine.Command) (proto.Message, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	c.Proposer, c.Sequence = r.ID(), r.node.proposals.sequence.Add(1)
	entry, err := entryFor(c)
	if err != nil {
		return nil, err
	}
	waiter := r.newProposal(c, entry)
	err = rpctypes.ErrGRPCStopped
	var applying time.Duration
	syncedBefore := r.Syncs().elapsed()
	defer func() {
		trace.EndStep(ctx, trace.Raft, trace.Step{Name: trace.Apply, Took: applying}, trace.Step{Name: trace.Sync, Took: r.Syncs().elapsed() - syncedBefore})
	}()
	r.step(func(n *node) {
		switch {
		case n.term != c.Term:
			err = errVoid
		case !n.proposals.add(c.Sequence, waiter, entry):
			err = rpctypes.ErrGRPCRequestTooManyRequests
		default:
			err = nil
		}
	})
	if err != nil {
		return nil, err
	}
	if err := r.workers.Await(ctx, waiter.done); err != nil {
		r.step(func(n *node) { n.proposals.remove(c.Sequence) })
		return nil, err
	}
	if applying = waiter.outcome.applying; waiter.outcome.void {
		return nil, errVoid
	}
	return waiter.outcome.Response, waiter.outcome.Refusal
}

// entryFor gives a change of the voters or learners the type for that, so that Raft allows
// only one at a time. What changes is decided when the command is applied.
func entryFor(c machine.Command) (*raftpb.Entry, error) {
	data, err := c.Encode()
	if err != nil || !reconfigures(c.Kind) {
		return &raftpb.Entry{Data: data}, err
	}
	data, err = proto.Marshal(&raftpb.ConfChange{Type: raftpb.ConfChangeUpdateNode.Enum(), Context: data})
	return &raftpb.Entry{Type: raftpb.EntryConfChange.Enum(), Data: data}, err
}

func changesOnlyKeys(kind machine.Kind) bool {
	return kind == machine.Put || kind == machine.DeleteRange || kind == machine.Txn
}

func reconfigures(kind machine.Kind) bool {
	return kind == machine.MemberAdd || kind == machine.MemberRemove || kind == machine.MemberPromote || kind == machine.MemberAlone
}
