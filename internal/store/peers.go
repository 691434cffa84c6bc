package store

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/replica"
	"github.com/keelson/keelson/internal/wake"
)

// peerHandler is a member as other members see it. Raft's messages go straight to the replica.
type peerHandler struct {
	*replica.Replica
	m *Member
}

func (h peerHandler) Answer(ctx context.Context, from peer.Address, method string, body io.Reader) ([]byte, error) {
	m := h.m
	if method == peer.MethodRoster {
		return peer.Answer(ctx, body, func(context.Context, struct{}) (roster, error) {
			return roster{m.ClusterID(), *m.storage.Machine.Cluster()}, nil
		})
	}
	if from.Cluster != m.ClusterID() {
		return nil, peer.ErrOtherCluster
	}
	if method == peer.MethodSnapshot {
		return nil, h.ReceiveSnapshot(ctx, from, body)
	}
	ctx, cancel := h.Bounded(ctx)
	defer cancel()
	switch method {
	case peer.MethodHash:
		return peer.Answer(ctx, body, h.hashAt)
	case peer.MethodReconfigure:
		return peer.Answer(ctx, body, m.changeMembersAsLeader)
	}
	return m.lessor.Answer(ctx, method, body)
}

// ownAddress is what this member tells the others of itself.
func (h peerHandler) ownAddress() peer.Address {
	m := h.m
	urls := m.cfg.PeerURLs
	if self, known := m.storage.Machine.Cluster().Member(m.ID()); known && m.cfg.PeerURLsByDefault {
		urls = self.PeerURLs
	}
	return peer.Address{Cluster: m.ClusterID(), ID: m.ID(), URLs: urls}
}

// checkNotRemoved asks for a learner that starts and hears of no leader. It calls no election, so no refusal would tell it of its removal.
func (h peerHandler) checkNotRemoved() error {
	for m := h.m; m.IsLearner() && wake.Sleep(m.workers.Life, m.cfg.ElectionTimeout) && h.State().Leader == 0; {
		ctx, cancel := h.Bounded(m.workers.Life)
		others := h.Others()
		replies := peer.CallEach[roster](ctx, m.cfg.Transport, others, peer.MethodRoster, struct{}{})
		removed := slices.ContainsFunc(others, func(peer.Address) bool { return errors.Is((<-replies).Err, peer.ErrRemoved) })
		if cancel(); removed {
			return ErrRemoved
		}
	}
	return nil
}
