package replica

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/wake"
)

// Leading waits until this member's leadership is established, and fails if it does not lead.
func (r *Replica) Leading(ctx context.Context) (*State, error) {
	s, err := r.awaitState(ctx, func(s *State) bool { return s.Leader != r.ID() || s.Established })
	if err != nil {
		return nil, err
	}
	if s.Leader != r.ID() {
		return nil, rpctypes.ErrGRPCNotLeader
	}
	return s, r.workers.Running()
}

// ConfirmLeading checks with a quorum that s's term lasts, and catches up with what it has committed.
func (r *Replica) ConfirmLeading(ctx context.Context, s *State) error {
	if err := r.Linearize(ctx); err != nil {
		return err
	}
	if r.State().Term != s.Term {
		return rpctypes.ErrGRPCNotLeader
	}
	return nil
}

// successor returns the active voter that has synced the most, if any, and whether it is ahead of this member.
func (n *node) successor() (id uint64, ahead bool) {
	var own, best uint64
	n.raft.WithProgress(func(candidate uint64, _ raft.ProgressType, p tracker.Progress) {
		if candidate == n.r.ID() {
			own = p.Match
		} else if !p.IsLearner && n.active(candidate) && p.Match > best {
			id, best = candidate, p.Match
		}
	})
	return id, best > own
}

// yieldToFasterDisk is for a leader whose disk hangs. It still sends heartbeats,
// so no one would replace it. If all disks are slow, a change would only do harm.
func (n *node) yieldToFasterDisk() {
	if id, ahead := n.successor(); ahead && n.raft.BasicStatus().LeadTransferee == raft.None {
		n.r.cfg.Logger.Warn("the disk hangs: handing leadership over", "pending", n.r.Syncs().Pending(), "to", fmt.Sprintf("%x", id))
		n.raft.TransferLeader(id)
	}
}

// HandOver passes leadership to the fittest follower, and waits up to an
// election timeout for it to take over. It does nothing on a member that does not lead.
func (r *Replica) HandOver() {
	var id uint64
	r.step(func(n *node) {
		if n.leads() {
			id, _ = n.successor()
		}
	})
	if id == raft.None {
		return
	}
	ctx, cancel := context.WithTimeout(r.workers.Life, r.cfg.ElectionTimeout)
	defer cancel()
	if err := r.Transfer(ctx, id); err != nil {
		r.cfg.Logger.Warn("could not hand leadership over", "error", err)
	}
}

// Transfer makes a voter the leader, and waits until it is.
func (r *Replica) Transfer(ctx context.Context, to uint64) error {
	r.step(func(n *node) { n.raft.TransferLeader(to) })
	_, err := r.awaitState(ctx, func(s *State) bool { return s.Leader == to })
	return err
}

// AskLeader gets an answer from the leader, whichever member that is or becomes, within the request
// timeout. It calls local if this member leads and else remote, again and again until a leader answers or refuses.
func AskLeader[Q, A any](ctx context.Context, r *Replica, request Q, local func(context.Context, Q) (A, error), remote func(context.Context, peer.Address, Q) (A, error)) (answer A, err error) {
	ctx, cancel := r.Bounded(ctx)
	defer cancel()
	for {
		s, err := r.awaitState(ctx, hasLeader)
		if err != nil {
			return answer, err
		}
		if s.Leader == r.ID() {
			answer, err = local(ctx, request)
		} else {
			call, end := context.WithCancel(ctx)
			go func() { // The old leader may never answer.
				_, _ = r.awaitState(call, func(now *State) bool { return now.Term != s.Term && hasLeader(now) })
				end()
			}()
			answer, err = remote(call, r.AddressOf(s.Leader), request)
			end()
		}
		if err == nil || machine.IsRefusal(err) && !errors.Is(err, rpctypes.ErrGRPCNotLeader) && !errors.Is(err, rpctypes.ErrGRPCStopped) {
			return answer, err
		}
		if !wake.Sleep(ctx, r.cfg.HeartbeatInterval/2) {
			return answer, context.Cause(ctx)
		}
		if err := r.workers.Running(); err != nil {
			return answer, err
		}
	}
}

// CallLeader is AskLeader for a method that every member serves with asLeader.
func CallLeader[Q, A any](ctx context.Context, r *Replica, method string, request Q, asLeader func(context.Context, Q) (A, error)) (A, error) {
	return AskLeader(ctx, r, request, asLeader, func(ctx context.Context, leader peer.Address, request Q) (A, error) {
		return peer.Call[A](ctx, r.cfg.Transport, leader, method, request)
	})
}
