package replica

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/invariant"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/raftlog"
	"github.com/keelson/keelson/internal/wake"
)

const (
	maxMessageBytes  = 1 << 20
	maxInflightBytes = 32 << 20 // To one follower.
	maxInflight      = 512
)

// node is Raft and all that must change in one step with it. Use it through Replica.step.
type node struct {
	r    *Replica
	mu   sync.Mutex
	raft *raft.RawNode // Nil once halted.

	leader            uint64
	term, appliedTerm machine.Term
	commit, lastIndex machine.LogIndex
	snapshotIndex     machine.LogIndex // Of the last snapshot that Raft accepted.
	campaigning       bool
	cluster           *machine.Cluster // The membership that Raft has been told of.
	appending         int              // Batches of entries on their way to the disk.
	firstLed          time.Time        // When this member first knew a leader.
	leaderChanges     int64

	offered     *staged // The snapshot that Raft is being shown.
	heard       map[uint64]time.Time
	leaderHeard time.Time
	heartbeats  map[uint64]time.Time // When the oldest unanswered one left for each follower.
	addresses   addressBook

	proposals proposals
	reads     reads
}

func (n *node) start() (err error) {
	cfg, log, state := &n.r.cfg, n.r.storage.Log, n.r.storage.Machine
	hard, applied := log.HardState(), state.Applied()
	last, _ := log.Last()
	n.term, n.appliedTerm = machine.Term(hard.Term), applied.Term
	n.commit, n.lastIndex = max(machine.LogIndex(hard.Commit), applied.Index), machine.LogIndex(last)
	n.heard, n.addresses, n.proposals.waiting = map[uint64]time.Time{}, newAddressBook(cfg.Origin), map[uint64]*proposal{}
	n.setCluster(state.Cluster())
	n.r.appender.durableTerm.Advance(n.term)
	// Random starts keep an answer meant for an earlier run from being taken for one to this run.
	n.proposals.sequence.Store(rand.Uint64())
	n.reads.sequence = rand.Uint64()
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID:                       n.r.ID(),
		ElectionTick:             int(cfg.ElectionTimeout / cfg.HeartbeatInterval),
		HeartbeatTick:            1,
		Storage:                  raftStorage{log, state, &raftpb.HardState{Term: &hard.Term, Vote: &hard.Vote, Commit: new(uint64(n.commit))}},
		Applied:                  uint64(applied.Index),
		AsyncStorageWrites:       true,
		MaxSizePerMsg:            maxMessageBytes,
		MaxCommittedSizePerReady: maxApplyBytes,
		MaxInflightMsgs:          maxInflight,
		MaxInflightBytes:         maxInflightBytes,
		CheckQuorum:              true,
		PreVote:                  true,
		StepDownOnRemoval:        true,
		Logger:                   raftLogger{cfg.Logger},
	})
	return err
}

func (n *node) leads() bool { return n.leader == n.r.ID() }

func (n *node) setCluster(c *machine.Cluster) {
	n.cluster = c
	n.addresses.setCluster(c)
}

// step runs do with the node locked, and then carries out what Raft asks for.
// It does nothing once the member has stopped.
func (r *Replica) step(do func(*node)) {
	n := &r.node
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.raft == nil {
		return
	}
	defer func() {
		// Raft panics when its log can't be read or an invariant breaks. That ends this member, with the reason.
		if p := recover(); p != nil {
			err, ok := p.(error)
			if !ok {
				err = invariant.Broken("%v", p)
			}
			n.raft = nil
			r.workers.Fail(fmt.Errorf("raft: %w", err))
		}
	}()
	do(n)
	for {
		for n.raft.HasReady() {
			n.handle(n.raft.Ready())
		}
		n.publishState()
		n.flushProposals()
		n.flushReads()
		if !n.raft.HasReady() {
			n.offered = nil
			return
		}
	}
}

func (n *node) handle(rd raft.Ready) {
	if rd.HardState != nil {
		if machine.Term(rd.GetTerm()) != n.term {
			n.proposals.dropHeld()
		}
		n.term, n.commit = machine.Term(rd.GetTerm()), machine.LogIndex(rd.GetCommit())
	}
	if rd.SoftState != nil {
		n.leader, n.campaigning = rd.Lead, rd.RaftState == raft.StateCandidate || rd.RaftState == raft.StatePreCandidate
		if rd.RaftState == raft.StateLeader {
			if n.requireDurable(n.term, "lead"); n.r.cfg.Recorder != nil {
				n.r.cfg.Recorder.Elected(uint64(n.term))
			}
		}
	}
	for _, state := range rd.ReadStates {
		n.reads.confirm(state)
	}
	var voteRequests []*raftpb.Message
	for _, msg := range rd.Messages {
		switch {
		case msg.GetTo() == raft.LocalAppendThread:
			n.queueAppend(msg)
		case msg.GetTo() == raft.LocalApplyThread:
			n.r.applier.jobs.Put(applyJob{message: msg})
		case msg.GetType() == raftpb.MsgVote:
			voteRequests = append(voteRequests, msg)
		default:
			n.deliver(msg)
		}
	}
	// Raft would send these at once, and the others' votes alone can elect a candidate. If it then lost power with its
	// term or its last entries still unsynced, it could win the same term again with another log.
	if len(voteRequests) > 0 {
		n.r.appender.put(appendJob{responses: voteRequests})
	}
}

// requireDurable stops a member that is about to act in a term that a power cut could make it forget.
func (n *node) requireDurable(term machine.Term, action string) {
	if durable := n.r.appender.durableTerm.Get(); term > durable {
		panic(invariant.Broken("the member would %s in term %d, but its disk has term %d", action, term, durable))
	}
}

func (n *node) queueAppend(msg *raftpb.Message) {
	hard := raftlog.HardState{Term: msg.GetTerm(), Vote: msg.GetVote(), Commit: msg.GetCommit()}
	job := appendJob{hard: hard, entries: msg.Entries, responses: msg.Responses}
	if msg.Snapshot != nil {
		job.snapshot, n.offered.accepted = n.offered, true
		n.snapshotIndex, n.lastIndex = job.snapshot.entry.Index, job.snapshot.entry.Index
		n.setCluster(job.snapshot.cluster)
	}
	if count := len(msg.Entries); count > 0 {
		n.lastIndex = idOf(msg.Entries[count-1]).Index
		n.appending++
	}
	n.r.appender.put(job)
}

func (n *node) deliver(msg *raftpb.Message) {
	switch msg.GetType() {
	case raftpb.MsgVote, raftpb.MsgVoteResp, raftpb.MsgAppResp:
		n.requireDurable(machine.Term(msg.GetTerm()), "vote or acknowledge")
	}
	switch r := n.r; {
	case msg.GetTo() == r.ID():
		_ = n.raft.Step(msg) // It fails only for a member that has been removed meanwhile.
	case r.cfg.Transport == nil:
	case msg.GetType() == raftpb.MsgSnap:
		to := n.addresses.lookUp(msg.GetTo())
		r.workers.Go(func() error { r.sendSnapshot(to, msg); return nil })
	default:
		n.timeHeartbeat(msg)
		n.vouch(msg)
		r.cfg.Transport.Send(n.addresses.lookUp(msg.GetTo()), msg)
	}
}

// campaignIfSole spares a member that is the only voter the wait for an election timeout.
func (n *node) campaignIfSole() {
	if n.leader != raft.None || n.campaigning {
		return
	}
	if voters := n.cluster.Voters(); len(voters) == 1 && voters[0] == n.r.ID() {
		_ = n.raft.Campaign() // It does not fail.
	}
}

// tickLoop is Raft's clock. It stands still while the member is alone.
func (r *Replica) tickLoop() error {
	for life := r.workers.Life; life.Err() == nil; {
		if s := r.State(); s.Alone {
			<-s.Current.Done()
		} else if wake.Sleep(life, r.cfg.HeartbeatInterval) {
			r.step((*node).tick)
		}
	}
	return nil
}

func (n *node) tick() {
	n.reads.tick()
	switch hangs := n.r.DiskHangs(); {
	case hangs && n.leads():
		n.raft.Tick()
		n.yieldToFasterDisk()
	case hangs: // It must not stand for election.
	case n.campaigning && n.term > n.r.appender.durableTerm.Get(): // The election's time starts when the requests for votes leave.
	default:
		n.raft.Tick()
	}
}
