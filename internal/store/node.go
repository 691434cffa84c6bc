package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/invariant"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/raftlog"
)

const (
	maxMessageBytes  = 1 << 20
	maxInflightBytes = 32 << 20 // To one follower.
	maxInflight      = 512
)

// node is Raft and all that must change in one step with it. Use it through Member.step.
type node struct {
	mu   sync.Mutex
	raft *raft.RawNode // Nil once halted.

	term, commit, leader uint64
	campaigning          bool
	lastIndex            uint64
	appliedTerm          uint64
	snapshotIndex        uint64           // Of the last snapshot that Raft accepted.
	cluster              *machine.Cluster // The membership that Raft has been told of.
	appending            int              // Batches of entries on their way to the disk.
	firstLed             time.Time        // When this member first knew a leader.
	leaderChanges        int64

	offered    *staged // The snapshot that Raft is being shown.
	heard      map[uint64]time.Time
	heartbeats map[uint64]time.Time // When the oldest unanswered one left for each follower.
	lastSeenAt map[uint64][]string  // Where each member says that it is, or else where it first was.
	strangers  map[uint64][]string  // Peer URLs of members whose addition is not yet applied here.

	proposals proposals
	reads     reads
}

// standing is a member's place in the cluster at one moment.
type standing struct {
	term, leader uint64
	// established says that an entry of this term has been applied, and so all that earlier leaders committed.
	established bool
	// alone says that this member leads a cluster of one. Then no one else can
	// have acknowledged a write past floor, and reads need not ask Raft.
	alone bool
	floor uint64
	// stuck says that this member follows, and can't keep up because its disk hangs.
	stuck bool

	current context.Context // Ends when a new standing replaces this one.
	end     context.CancelFunc
}

func (m *Member) startNode() error {
	n, hard, applied := &m.node, m.log.HardState(), m.machine.Applied()
	n.term, n.commit, n.appliedTerm, n.cluster = hard.Term, max(hard.Commit, applied.Index), applied.Term, m.machine.Cluster()
	n.lastIndex, _ = m.log.Last()
	n.heard, n.strangers = map[uint64]time.Time{}, map[uint64][]string{}
	n.setCluster(n.cluster)
	n.proposals.waiting = map[uint64]*proposal{}
	for _, member := range m.origin.Members {
		n.strangers[member.ID] = member.PeerURLs
	}
	// Random starts keep an answer meant for an earlier run from being taken for one to this run.
	n.proposals.sequence.Store(rand.Uint64())
	n.reads.sequence = rand.Uint64()
	var err error
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID:                       m.ID(),
		ElectionTick:             int(m.cfg.ElectionTimeout / m.cfg.HeartbeatInterval),
		HeartbeatTick:            1,
		Storage:                  raftStorage{m.log, m.machine, &raftpb.HardState{Term: &hard.Term, Vote: &hard.Vote, Commit: new(n.commit)}},
		Applied:                  applied.Index,
		AsyncStorageWrites:       true,
		MaxSizePerMsg:            maxMessageBytes,
		MaxCommittedSizePerReady: maxApplyBytes,
		MaxInflightMsgs:          maxInflight,
		MaxInflightBytes:         maxInflightBytes,
		CheckQuorum:              true,
		PreVote:                  true,
		StepDownOnRemoval:        true,
		Logger:                   raftLogger{m.logger},
	})
	if err != nil {
		return err
	}
	m.durableTerm.raise(hard.Term)
	m.standing.Store(&standing{end: func() {}})
	m.step(m.campaignIfSole)
	return m.Err()
}

func (m *Member) haltNode() {
	m.node.mu.Lock()
	defer m.node.mu.Unlock()
	m.node.raft = nil
}

// step runs do with the node locked, and then carries out what Raft asks for.
// It does nothing once the member has stopped.
func (m *Member) step(do func(*node)) {
	n := &m.node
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
			m.fail(fmt.Errorf("raft: %w", err))
		}
	}()
	do(n)
	for {
		for n.raft.HasReady() {
			m.handle(n, n.raft.Ready())
		}
		m.updateStanding(n)
		m.flushProposals(n)
		m.flushReads(n)
		if !n.raft.HasReady() {
			n.offered = nil
			return
		}
	}
}

func (m *Member) handle(n *node, rd raft.Ready) {
	if rd.SoftState != nil {
		n.leader, n.campaigning = rd.Lead, rd.RaftState == raft.StateCandidate || rd.RaftState == raft.StatePreCandidate
	}
	if rd.HardState != nil {
		if rd.GetTerm() != n.term {
			n.proposals.dropHeld()
		}
		n.term, n.commit = rd.GetTerm(), rd.GetCommit()
	}
	if rd.SoftState != nil && rd.RaftState == raft.StateLeader {
		if m.requireDurable(n.term, "lead"); m.cfg.Recorder != nil {
			m.cfg.Recorder.Elected(n.term)
		}
	}
	for _, state := range rd.ReadStates {
		n.reads.confirm(state)
	}
	var voteRequests []*raftpb.Message
	for _, msg := range rd.Messages {
		switch {
		case msg.GetTo() == raft.LocalAppendThread:
			m.queueAppend(n, msg)
		case msg.GetTo() == raft.LocalApplyThread:
			m.applies.put(applyJob{message: msg})
		case msg.GetType() == raftpb.MsgVote:
			voteRequests = append(voteRequests, msg)
		default:
			m.deliver(n, msg)
		}
	}
	// Raft would send these at once, and the others' votes alone can elect a candidate. If it then lost power with its
	// term or its last entries still unsynced, it could win the same term again with another log.
	if len(voteRequests) > 0 {
		m.appends.merge(appendJob{responses: voteRequests}, (*appendJob).absorb)
	}
}

// requireDurable stops a member that is about to act in a term that a power cut could make it forget. Only a step may call it.
func (m *Member) requireDurable(term uint64, action string) {
	if durable := m.durableTerm.get(); term > durable {
		panic(invariant.Broken("the member would %s in term %d, but its disk has term %d", action, term, durable))
	}
}

func (m *Member) queueAppend(n *node, msg *raftpb.Message) {
	hard := raftlog.HardState{Term: msg.GetTerm(), Vote: msg.GetVote(), Commit: msg.GetCommit()}
	job := appendJob{hard: hard, entries: msg.Entries, responses: msg.Responses}
	if msg.Snapshot != nil {
		job.snapshot, n.offered.accepted = n.offered, true
		n.snapshotIndex, n.lastIndex = job.snapshot.entry.Index, job.snapshot.entry.Index
		n.setCluster(job.snapshot.cluster)
	}
	if count := len(msg.Entries); count > 0 {
		n.lastIndex = msg.Entries[count-1].GetIndex()
		n.appending++
	}
	m.appends.merge(job, (*appendJob).absorb)
}

func (m *Member) deliver(n *node, msg *raftpb.Message) {
	switch msg.GetType() {
	case raftpb.MsgVote, raftpb.MsgVoteResp, raftpb.MsgAppResp:
		m.requireDurable(msg.GetTerm(), "vote or acknowledge")
	}
	switch {
	case msg.GetTo() == m.ID():
		_ = n.raft.Step(msg) // It fails only for a member that has been removed meanwhile.
	case m.cfg.Transport == nil:
	case msg.GetType() == raftpb.MsgSnap:
		to := m.addressOf(n, msg.GetTo())
		m.workers.Go(func() { m.sendSnapshot(to, msg) })
	default:
		m.timeHeartbeat(n, msg)
		m.cfg.Transport.Send(m.addressOf(n, msg.GetTo()), msg)
	}
}

func (m *Member) updateStanding(n *node) {
	old := m.standing.Load()
	established := n.leader != raft.None && n.appliedTerm == n.term
	alone := established && n.leader == m.ID() && len(n.cluster.Members) == 1
	stuck := n.leader != m.ID() && m.diskHangs()
	if old.current != nil && old.term == n.term && old.leader == n.leader && old.established == established && old.alone == alone && old.stuck == stuck {
		return
	}
	s := &standing{term: n.term, leader: n.leader, established: established, alone: alone, floor: n.commit, stuck: stuck}
	s.current, s.end = context.WithCancel(m.life)
	m.standing.Store(s)
	old.end()
	n.reads.resend()
	if s.leader != old.leader && s.leader != raft.None {
		if n.leaderChanges++; n.leaderChanges == 1 {
			n.firstLed = time.Now()
		}
	}
	if s.leader != old.leader && len(n.cluster.Members) > 1 {
		m.logger.Info("the leader changed", "leader", fmt.Sprintf("%x", s.leader), "term", s.term)
	}
}

// campaignIfSole spares a member that is the only voter the wait for an election timeout.
func (m *Member) campaignIfSole(n *node) {
	if n.leader != raft.None || n.campaigning {
		return
	}
	if voters := n.cluster.Voters(); len(voters) == 1 && voters[0] == m.ID() {
		_ = n.raft.Campaign() // It does not fail.
	}
}

// tickLoop is Raft's clock. It stands still while the member is alone.
func (m *Member) tickLoop() error {
	for m.life.Err() == nil {
		if s := m.standing.Load(); s.alone {
			<-s.current.Done()
		} else if sleep(m.life, m.cfg.HeartbeatInterval) {
			m.step(m.tick)
		}
	}
	return nil
}

func (m *Member) tick(n *node) {
	n.reads.tick()
	switch hangs := m.diskHangs(); {
	case hangs && n.leader == m.ID():
		n.raft.Tick()
		m.yieldToFasterDisk(n)
	case hangs: // It must not stand for election.
	case n.campaigning && n.term > m.durableTerm.get(): // The election's time starts when the requests for votes leave.
	default:
		n.raft.Tick()
	}
}

// awaitLeader returns the first standing that has a leader.
func (m *Member) awaitLeader(ctx context.Context) (*standing, error) {
	for {
		s := m.standing.Load()
		if s.leader != raft.None {
			return s, nil
		}
		if err := m.awaitChange(ctx, s); err != nil {
			return nil, err
		}
	}
}

// awaitChange waits until s has been replaced.
func (m *Member) awaitChange(ctx context.Context, s *standing) error {
	if err := m.await(ctx, s.current.Done()); err != nil {
		return err
	}
	return m.running()
}

// Leader returns the leader's ID, or 0 if none is known, and a channel that closes when that may have changed.
func (m *Member) Leader() (id uint64, changed <-chan struct{}) {
	s := m.standing.Load()
	return s.leader, s.current.Done()
}

// Following is Leader for those who wait for changes: it is 0 also while the disk keeps this member from the leader's.
func (m *Member) Following() (leader uint64, changed <-chan struct{}) {
	s := m.standing.Load()
	if s.stuck {
		return raft.None, s.current.Done()
	}
	return s.leader, s.current.Done()
}
