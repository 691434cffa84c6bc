package replica

import (
	"context"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/keelson/keelson/internal/store/machine"
)

// State is a member's place in the cluster. A value never changes: a new one replaces it.
type State struct {
	Term   machine.Term
	Leader uint64 // 0 if none is known.
	// Established says that an entry of this term has been applied, and so all that earlier leaders committed.
	Established bool
	// Alone says that this member leads a cluster of one. Then no one else can
	// have acknowledged a write past commit, and reads need not ask Raft.
	Alone bool
	// Stuck says that this member follows, and can't keep up because its disk hangs.
	Stuck bool
	// Current ends when a new State replaces this one, or the member stops.
	Current context.Context

	commit machine.LogIndex // When this State began.
	end    context.CancelFunc
}

// State returns the current one.
func (r *Replica) State() *State { return r.state.Load() }

// Leads reports whether this member takes itself for the leader.
func (r *Replica) Leads() bool { return r.State().Leader == r.ID() }

func (n *node) publishState() {
	r, old := n.r, n.r.State()
	established := n.leader != raft.None && n.appliedTerm == n.term
	alone := established && n.leads() && len(n.cluster.Members) == 1
	stuck := !n.leads() && r.DiskHangs()
	if old.Current != nil && old.Term == n.term && old.Leader == n.leader && old.Established == established && old.Alone == alone && old.Stuck == stuck {
		return
	}
	s := &State{Term: n.term, Leader: n.leader, Established: established, Alone: alone, Stuck: stuck, commit: n.commit}
	s.Current, s.end = context.WithCancel(r.workers.Life)
	r.state.Store(s)
	old.end()
	n.reads.resend()
	if s.Leader != old.Leader && s.Leader != raft.None {
		if n.leaderChanges++; n.leaderChanges == 1 {
			n.firstLed = time.Now()
		}
	}
	if s.Leader != old.Leader && len(n.cluster.Members) > 1 {
		r.cfg.Logger.Info("the leader changed", "leader", fmt.Sprintf("%x", s.Leader), "term", uint64(s.Term))
	}
}

// awaitState returns the first State that is wanted.
func (r *Replica) awaitState(ctx context.Context, wanted func(*State) bool) (*State, error) {
	s := r.State()
	for ; !wanted(s); s = r.State() {
		if err := r.workers.Await(ctx, s.Current.Done()); err != nil {
			return nil, err
		}
		if err := r.workers.Running(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func hasLeader(s *State) bool { return s.Leader != raft.None }
