package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
)

// maxStrangers bounds how many unknown members' addresses are remembered.
const maxStrangers = 64

// peerHandler is a member as other members see it.
type peerHandler struct{ *Member }

func (h peerHandler) Admit(from peer.Address) error {
	switch {
	case from.Cluster == 0: // It has yet to join, and may only ask for the roster.
		return nil
	case from.Cluster != h.ClusterID():
		return peer.ErrOtherCluster
	case slices.Contains(h.machine.Cluster().Removed, from.ID):
		return peer.ErrRemoved
	}
	return nil
}

func (h peerHandler) Unreachable(id uint64, err error) {
	if errors.Is(err, peer.ErrRemoved) {
		h.step(func(*node) { h.leave() })
		return
	}
	if h.cfg.Observer != nil {
		h.cfg.Observer.SendFailed(id)
	}
	h.step(func(n *node) {
		delete(n.heard, id)
		delete(n.heartbeats, id)
		n.raft.ReportUnreachable(id)
	})
}

// checkNotRemoved asks for a learner that starts and hears of no leader. It calls no election, so no refusal would tell it of its removal.
func (m *Member) checkNotRemoved() error {
	for m.IsLearner() && sleep(m.life, m.cfg.ElectionTimeout) && m.standing.Load().leader == 0 {
		ctx, cancel := m.bounded(m.life)
		others := m.others()
		replies := callEach[roster](ctx, m, others, methodRoster, struct{}{})
		removed := slices.ContainsFunc(others, func(peer.Address) bool { return errors.Is((<-replies).err, peer.ErrRemoved) })
		if cancel(); removed {
			return ErrRemoved
		}
	}
	return nil
}

func (h peerHandler) Receive(from peer.Address, msg *raftpb.Message) error {
	if err := h.checkMessage(from, msg); err != nil {
		return err
	}
	if msg.GetType() == raftpb.MsgSnap {
		return errors.New("a snapshot came without its data")
	}
	h.step(func(n *node) { h.receive(n, from, msg) })
	return nil
}

// checkMessage refuses what would break Raft or, once committed, every member's state machine.
func (m *Member) checkMessage(from peer.Address, msg *raftpb.Message) error {
	if from.Cluster != m.ClusterID() {
		return peer.ErrOtherCluster
	}
	if err := (peerHandler{m}).Admit(from); err != nil {
		return err
	}
	sender, kind := msg.GetFrom(), msg.GetType()
	if msg.GetTo() != m.ID() || sender == raft.None || sender == m.ID() || raft.IsLocalMsgTarget(sender) || raft.IsLocalMsg(kind) {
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

func (m *Member) receive(n *node, from peer.Address, msg *raftpb.Message) {
	if _, known := n.cluster.Member(from.ID); known {
		n.heard[from.ID], n.lastSeenAt[from.ID] = time.Now(), from.URLs
		m.timeHeartbeat(n, msg)
	} else {
		if len(n.strangers) >= maxStrangers {
			clear(n.strangers)
		}
		n.strangers[from.ID] = from.URLs
	}
	switch kind := msg.GetType(); {
	case kind == raftpb.MsgProp:
		for _, e := range msg.Entries {
			if n.leader == m.ID() { // Else the proposer tries again in the next term.
				n.proposals.hold(e)
			}
		}
	case kind == raftpb.MsgReadIndex && !m.mayConfirmReads(n): // The reader asks again.
	case kind == raftpb.MsgTimeoutNow && m.diskHangs():
	case kind == raftpb.MsgHeartbeat && msg.GetTerm() >= n.term && msg.GetCommit() > n.lastIndex:
		m.fail(m.errAmnesia(m.ID()))
	default:
		_ = n.raft.Step(msg) // It refuses only answers from members that it does not know.
	}
}

// active reports whether a member has been heard from lately.
func (m *Member) active(n *node, id uint64) bool {
	return id == m.ID() || time.Since(n.heard[id]) < m.cfg.ElectionTimeout
}

func (h peerHandler) Answer(ctx context.Context, from peer.Address, method string, body io.Reader) ([]byte, error) {
	m := h.Member
	if method == methodRoster {
		return serve(ctx, body, func(context.Context, struct{}) (roster, error) {
			return roster{m.ClusterID(), *m.machine.Cluster()}, nil
		})
	}
	if from.Cluster != m.ClusterID() {
		return nil, peer.ErrOtherCluster
	}
	if method == methodSnapshot {
		return nil, m.receiveSnapshot(ctx, from, body)
	}
	ctx, cancel := m.bounded(ctx)
	defer cancel()
	switch method {
	case methodHash:
		return serve(ctx, body, m.hashAt)
	case methodReconfigure:
		return serve(ctx, body, m.reconfigureAsLeader)
	case methodRenew:
		return serve(ctx, body, m.renewAsLeader)
	case methodTimeToLive:
		return serve(ctx, body, m.describeAsLeader)
	case methodRenewed:
		return serve(ctx, body, m.hearRenewal)
	case methodKnownLeases:
		return serve(ctx, body, m.tellLeases)
	case methodLeaderLeases:
		return serve(ctx, body, m.leasesAsLeader)
	}
	return nil, fmt.Errorf("unknown call %q", method)
}
