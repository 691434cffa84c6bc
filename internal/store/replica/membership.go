package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/wake"
)

// removalGrace lets a removed member's last answers and messages get out before it stops.
const removalGrace = 500 * time.Millisecond

// Change is the addition, promotion or removal of a member.
type Change struct {
	Kind   machine.Kind   `json:"kind"`
	Member machine.Member `json:"member"`
	Caller auth.Caller    `json:"caller"`
}

// Changed is the cluster after a Change, and an index at which the change is applied.
type Changed struct {
	Index   machine.LogIndex `json:"index"`
	Cluster machine.Cluster  `json:"cluster"`
}

// ChangeMembers runs on the leader, because only it hears from every member. It makes one
// change at a time, and calls prepare between the last one and this, once this one has passed its checks.
func (r *Replica) ChangeMembers(ctx context.Context, c Change, prepare func(context.Context, *State) error) (after Changed, err error) {
	select {
	case r.reconfiguring <- struct{}{}:
		defer func() { <-r.reconfiguring }()
	case <-ctx.Done():
		return after, context.Cause(ctx)
	}
	s, err := r.Leading(ctx)
	if err != nil {
		return after, err
	}
	done := false
	r.step(func(n *node) { done, err = n.checkChange(c) })
	if err == nil && c.Kind == machine.MemberRemove && c.Member.ID == r.ID() {
		r.HandOver() // Spares the others an election timeout. If it works, the term ends and the next leader is asked.
	}
	if err == nil && !done {
		if err = prepare(ctx, s); err == nil {
			_, err = r.ProposeInTerm(ctx, machine.Command{Kind: c.Kind, Term: s.Term, Caller: c.Caller, Request: c.Member.Proto()})
		}
	}
	if errors.Is(err, errVoid) {
		err = rpctypes.ErrGRPCNotLeader
	}
	return Changed{r.Applied(), *r.storage.Machine.Cluster()}, err
}

// checkChange refuses a change that would put quorum at risk. Done says that an earlier try has made it.
func (n *node) checkChange(c Change) (done bool, err error) {
	target, exists := n.cluster.Member(c.Member.ID)
	var voters, started, active, learners int
	for _, member := range n.cluster.Members {
		if member.Learner {
			learners++
		} else if member.ID != target.ID {
			voters++
			if alive := n.active(member.ID); alive {
				started, active = started+1, active+1
			} else if member.Version != 0 {
				started++
			}
		}
	}
	switch {
	case c.Kind == machine.MemberAdd && exists:
		return true, nil
	case n.unsettled() && (c.Kind == machine.MemberAdd || c.Kind == machine.MemberRemove && exists && !target.Learner && n.active(target.ID)):
		return false, rpctypes.ErrGRPCUnhealthy
	case c.Kind == machine.MemberAdd && c.Member.Learner:
		if learners >= n.r.cfg.MaxLearners {
			return false, rpctypes.ErrGRPCTooManyLearners
		}
	case c.Kind == machine.MemberAdd:
		if voters > 1 { // From one to two there is no safe way but through a learner, and etcd allows it.
			voters++
		}
	case !exists:
		return false, rpctypes.ErrGRPCMemberNotFound
	case c.Kind == machine.MemberPromote:
		if !target.Learner {
			return false, rpctypes.ErrGRPCMemberNotLearner
		}
		if !n.caughtUp(target.ID) {
			return false, rpctypes.ErrGRPCLearnerNotReady
		}
		voters, started, active = voters+1, started+1, active+1
	case c.Kind != machine.MemberRemove:
		return false, rpctypes.ErrGRPCNotCapable
	}
	switch quorum := voters/2 + 1; {
	case n.r.cfg.SkipQuorumChecks:
	case started < quorum:
		err = rpctypes.ErrGRPCMemberNotEnoughStarted
	case active < quorum:
		err = rpctypes.ErrGRPCUnhealthy
	}
	return false, err
}

func (n *node) unsettled() bool {
	return !n.r.cfg.SkipQuorumChecks && len(n.cluster.Voters()) > 1 && time.Since(n.firstLed) < n.r.cfg.SettleTime
}

// caughtUp reports whether a member is alive and has synced all but the entries in flight.
func (n *node) caughtUp(id uint64) bool {
	const slack = 1000
	p := n.raft.Status().Progress[id]
	return n.active(id) && p.State == tracker.StateReplicate && p.Match+slack >= uint64(n.commit)
}

// reconfigure tells Raft of a membership that has been applied.
func (n *node) reconfigure(to membership) {
	if to.index <= n.snapshotIndex { // Raft already has a later one.
		return
	}
	for _, change := range confChanges(n.cluster, to.cluster) {
		n.raft.ApplyConfChange(change)
		n.r.cfg.Logger.Info("the membership changed", "change", change.GetType().String(), "member", fmt.Sprintf("%x", change.GetNodeId()))
		if change.GetType() == raftpb.ConfChangeRemoveNode && change.GetNodeId() == n.r.ID() {
			n.leave()
		}
	}
	n.setCluster(to.cluster)
}

// leave stops a member that has been removed.
func (n *node) leave() {
	n.r.workers.Go(func() error {
		wake.Sleep(n.r.workers.Life, removalGrace)
		return peer.ErrRemoved
	})
}
