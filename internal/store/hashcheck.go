package store

import (
	"context"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/replica"
	"github.com/keelson/keelson/internal/wake"
)

// firstHashCheck comes soon after a start, since members differ most often by having been restored from different files.
const firstHashCheck = time.Minute

// hashQuery asks for a hash at a revision, once the entry that made it is applied.
type hashQuery struct {
	Index    machine.LogIndex `json:"index"`
	Revision mvcc.Revision    `json:"revision"`
}

func (h peerHandler) hashAt(ctx context.Context, q hashQuery) (mvcc.Digest, error) {
	m := h.m
	if err := m.replica.AwaitApplied(ctx, q.Index); err != nil {
		return mvcc.Digest{}, err
	}
	// A member that is short of the revision has diverged. Its digest says so.
	return m.storage.Machine.Hash(min(q.Revision, m.storage.KV.Revision()))
}

func (m *Member) hashCheckLoop() error {
	for wait := min(firstHashCheck, m.cfg.HashCheckInterval); wait > 0 && wake.Sleep(m.workers.Life, wait); wait = m.cfg.HashCheckInterval {
		if !m.replica.Leads() {
			continue
		}
		if err := m.CheckHashes(m.workers.Life); err != nil && m.workers.Life.Err() == nil {
			m.cfg.Logger.Warn("could not compare the members' hashes", "error", err)
		}
	}
	return nil
}

// CheckHashes compares this member's history with that of all others that
// answer, and raises CORRUPT for those that differ from the majority. Without a
// majority the alarm is for member 0, the cluster as a whole.
func (m *Member) CheckHashes(ctx context.Context) error {
	others := m.replica.Others()
	if len(others) == 0 {
		return nil
	}
	q := hashQuery{Revision: m.storage.KV.Revision()}
	q.Index = m.storage.Machine.Applied().Index // Read second, so that it includes the revision.
	asking, cancel := context.WithTimeout(ctx, replica.TransferPatience)
	defer cancel()
	replies := peer.CallEach[mvcc.Digest](asking, m.cfg.Transport, others, peer.MethodHash, q)
	own, err := m.storage.Machine.Hash(q.Revision)
	if err != nil {
		return err
	}
	camps := map[mvcc.Digest][]uint64{own: {m.ID()}}
	for range others {
		if r := <-replies; r.Err == nil && r.Answer.Compacted == own.Compacted {
			camps[r.Answer] = append(camps[r.Answer], r.From)
		}
	}
	for _, id := range dissenters(camps, len(others)+1) {
		m.cfg.Logger.Error("a member's data differs from the others': remove it, and add it again with an empty data directory", "member", fmt.Sprintf("%x", id), "revision", int64(q.Revision))
		if _, err := m.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: id, Alarm: pb.AlarmType_CORRUPT}); err != nil {
			return err
		}
	}
	return nil
}

func dissenters(camps map[mvcc.Digest][]uint64, members int) (ids []uint64) {
	if len(camps) == 1 {
		return nil
	}
	majority := false
	for _, camp := range camps {
		if len(camp) > members/2 {
			majority = true
		} else {
			ids = append(ids, camp...)
		}
	}
	if !majority {
		return []uint64{0}
	}
	return ids
}
