package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/keelson/keelson/internal/store/invariant"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/raftlog"
)

// transferPatience is how long a snapshot's receiver may take nothing, its final flush included.
const transferPatience = 2 * time.Minute

// staged is a received snapshot. It is installed in steps, and a crash between any two is harmless:
//
//  1. It is written to a state directory of the next generation, and flushed.
//  2. The log starts again after it, and names that generation. A restart now opens the new state.
//  3. The running member swaps states, and removes the old one.
//  4. Raft acknowledges it.
type staged struct {
	kv         *mvcc.Store
	generation uint64
	entry      machine.EntryID
	cluster    *machine.Cluster
	accepted   bool // By Raft, within the step that offered it.
	adopted    chan struct{}
}

func (m *Member) sendSnapshot(to peer.Address, cue *raftpb.Message) {
	began, outcome := time.Now(), raft.SnapshotFinish
	if err := m.streamSnapshot(to, cue); err != nil {
		outcome = raft.SnapshotFailure
		m.logger.Warn("could not send a snapshot", "to", fmt.Sprintf("%x", to.ID), "error", err)
		sleep(m.life, m.cfg.ElectionTimeout) // Raft tries again as soon as it is told.
	} else {
		m.logger.Info("sent a snapshot", "to", fmt.Sprintf("%x", to.ID), "took", time.Since(began))
	}
	m.step(func(n *node) { n.raft.ReportSnapshot(to.ID, outcome) })
}

func (m *Member) streamSnapshot(to peer.Address, cue *raftpb.Message) error {
	if m.machine.Cluster().Blames(m.ID()) { // Its data must not spread. Another leader's can.
		m.HandOver()
		return rpctypes.ErrGRPCCorrupt
	}
	view, err := m.kv.View()
	if err != nil {
		return err
	}
	defer view.Close()
	ctx, cancel := context.WithCancel(m.life)
	defer cancel()
	stalled := time.AfterFunc(transferPatience, cancel)
	defer stalled.Stop()

	r, w := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, err := protodelim.MarshalTo(w, &raftpb.Message{Type: cue.Type, From: cue.From, To: cue.To, Term: cue.Term})
		if err == nil {
			err = view.CopyTo(watchedWriter{w, stalled})
		}
		w.CloseWithError(err)
	}()
	_, err = m.cfg.Transport.Call(ctx, to, methodSnapshot, r)
	r.CloseWithError(io.ErrClosedPipe)
	<-written
	return err
}

// watchedWriter puts a timer off with each write.
type watchedWriter struct {
	io.Writer
	stalled *time.Timer
}

func (w watchedWriter) Write(p []byte) (int, error) {
	w.stalled.Reset(transferPatience)
	return w.Writer.Write(p)
}

func (m *Member) receiveSnapshot(ctx context.Context, from peer.Address, body io.Reader) error {
	select {
	case m.receiving <- struct{}{}:
		defer func() { <-m.receiving }()
	default:
		return errors.New("another snapshot is being received")
	}
	r, msg := bufio.NewReader(body), &raftpb.Message{}
	if err := (protodelim.UnmarshalOptions{MaxSize: maxCallBytes}).UnmarshalFrom(r, msg); err != nil {
		return err
	}
	if err := errors.Join(m.checkMessage(from, msg), m.running(), ctx.Err()); err != nil {
		return err
	}
	s, err := m.stage(r)
	if err != nil {
		return err
	}
	msg.Type, msg.Snapshot = raftpb.MsgSnap.Enum(), snapshotAt(s.entry, s.cluster)
	m.step(func(n *node) {
		if s.entry.Term <= msg.GetTerm() { // Else the sender was deposed before it took its view.
			n.offered = s
			m.receive(n, from, msg)
		}
	})
	if !s.accepted { // Raft has no use for it.
		return errors.Join(s.kv.Close(), m.dir.RemoveState(s.generation))
	}
	return m.await(m.life, s.adopted)
}

func (m *Member) stage(r io.Reader) (s *staged, err error) {
	s = &staged{generation: m.log.Base().Generation + 1, adopted: make(chan struct{})}
	if s.kv, err = m.dir.ReceiveState(s.generation, r); err != nil {
		return nil, err
	}
	view, err := s.kv.View()
	if err == nil {
		s.entry, s.cluster, err = machine.Describe(view)
		view.Close()
	}
	if err == nil && s.cluster.Version > machine.Version {
		err = fmt.Errorf("the cluster is at version %d and this release supports %d", s.cluster.Version, machine.Version)
	}
	if err != nil {
		return nil, errors.Join(err, s.kv.Close(), m.dir.RemoveState(s.generation))
	}
	return s, nil
}

// installSnapshot runs on the append loop.
func (m *Member) installSnapshot(hard raftlog.HardState, s *staged) error {
	hard.Commit = s.entry.Index
	base := raftlog.Base{Index: s.entry.Index, Term: s.entry.Term, Generation: s.generation}
	if err := m.watched(func() error { return m.log.Reset(hard, base) }); err != nil {
		return errors.Join(err, s.kv.Close())
	}
	m.recorded.raise(s.entry.Index)
	m.applies.put(applyJob{snapshot: s})
	return m.await(m.life, s.adopted)
}

// adoptSnapshot runs on the apply loop.
func (m *Member) adoptSnapshot(s *staged) error {
	if applied := m.applied.get(); s.entry.Index < applied || s.kv.Revision() < m.kv.Revision() {
		err := invariant.Broken("a snapshot at entry %d and revision %d would replace the state at entry %d and revision %d", s.entry.Index, s.kv.Revision(), applied, m.kv.Revision())
		return errors.Join(err, s.kv.Close())
	}
	old := s.generation - 1
	m.hub.Jump(func() {
		m.kv.Adopt(s.kv, func(err error) {
			if err := errors.Join(err, m.dir.RemoveState(old)); err != nil {
				m.logger.Warn("could not remove the old state: the next start will", "generation", old, "error", err)
			}
		})
	})
	if err := m.machine.Reload(); err != nil {
		return err
	}
	m.sessions.EndAll() // The snapshot may hide a change of password.
	m.guessLeases()
	m.applied.raise(s.entry.Index)
	m.compacted.Raise()
	m.step(func(n *node) {
		n.appliedTerm = s.entry.Term
		// The snapshot may or may not include these.
		n.proposals.settleBefore(s.entry.Term+1, outcome{Result: machine.Result{Refusal: rpctypes.ErrGRPCTimeout}})
	})
	m.logger.Info("installed a snapshot", "index", s.entry.Index, "revision", m.kv.Revision())
	close(s.adopted)
	return nil
}

// discardStaged closes the snapshots of jobs that will never be done.
func (m *Member) discardStaged(appends []appendJob, applies []applyJob) {
	for _, job := range appends {
		applies = append(applies, applyJob{snapshot: job.snapshot})
	}
	for _, job := range applies {
		if job.snapshot == nil {
			continue
		}
		if err := job.snapshot.kv.Close(); err != nil {
			m.logger.Warn("could not close a received snapshot", "error", err)
		}
	}
}
