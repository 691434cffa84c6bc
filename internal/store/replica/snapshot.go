package replica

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
	"github.com/keelson/keelson/internal/wake"
)

// TransferPatience is how long a snapshot's receiver may take nothing, its final flush included.
const TransferPatience = 2 * time.Minute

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

func (r *Replica) sendSnapshot(to peer.Address, cue *raftpb.Message) {
	began, outcome := time.Now(), raft.SnapshotFinish
	if err := r.streamSnapshot(to, cue); err != nil {
		outcome = raft.SnapshotFailure
		r.cfg.Logger.Warn("could not send a snapshot", "to", fmt.Sprintf("%x", to.ID), "error", err)
		wake.Sleep(r.workers.Life, r.cfg.ElectionTimeout) // Raft tries again as soon as it is told.
	} else {
		r.cfg.Logger.Info("sent a snapshot", "to", fmt.Sprintf("%x", to.ID), "took", time.Since(began))
	}
	r.step(func(n *node) { n.raft.ReportSnapshot(to.ID, outcome) })
}

func (r *Replica) streamSnapshot(to peer.Address, cue *raftpb.Message) error {
	if r.storage.Machine.Cluster().Blames(r.ID()) { // Its data must not spread. Another leader's can.
		r.HandOver()
		return rpctypes.ErrGRPCCorrupt
	}
	view, err := r.storage.KV.View()
	if err != nil {
		return err
	}
	defer view.Close()
	ctx, cancel := context.WithCancel(r.workers.Life)
	defer cancel()
	stalled := time.AfterFunc(TransferPatience, cancel)
	defer stalled.Stop()

	body, w := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, err := protodelim.MarshalTo(w, &raftpb.Message{Type: cue.Type, From: cue.From, To: cue.To, Term: cue.Term})
		if err == nil {
			err = view.CopyTo(watchedWriter{w, stalled})
		}
		w.CloseWithError(err)
	}()
	_, err = r.cfg.Transport.Call(ctx, to, peer.MethodSnapshot, body)
	body.CloseWithError(io.ErrClosedPipe)
	<-written
	return err
}

// watchedWriter puts a timer off with each write.
type watchedWriter struct {
	io.Writer
	stalled *time.Timer
}

func (w watchedWriter) Write(p []byte) (int, error) {
	w.stalled.Reset(TransferPatience)
	return w.Writer.Write(p)
}

// ReceiveSnapshot serves the call that sendSnapshot makes. It returns once the snapshot is installed.
func (r *Replica) ReceiveSnapshot(ctx context.Context, from peer.Address, body io.Reader) error {
	select {
	case r.receiving <- struct{}{}:
		defer func() { <-r.receiving }()
	default:
		return errors.New("another snapshot is being received")
	}
	content, msg := bufio.NewReader(body), &raftpb.Message{}
	if err := (protodelim.UnmarshalOptions{MaxSize: peer.MaxCallBytes}).UnmarshalFrom(content, msg); err != nil {
		return err
	}
	if err := errors.Join(r.checkMessage(from, msg), r.workers.Running(), ctx.Err()); err != nil {
		return err
	}
	s, err := r.stage(content)
	if err != nil {
		return err
	}
	msg.Type, msg.Snapshot = raftpb.MsgSnap.Enum(), snapshotAt(s.entry, s.cluster)
	r.step(func(n *node) {
		if s.entry.Term <= machine.Term(msg.GetTerm()) { // Else the sender was deposed before it took its view.
			n.offered = s
			n.receive(from, msg)
		}
	})
	if !s.accepted { // Raft has no use for it.
		return errors.Join(s.kv.Close(), r.storage.Dir.RemoveState(s.generation))
	}
	return r.workers.Await(r.workers.Life, s.adopted)
}

func (r *Replica) stage(content io.Reader) (s *staged, err error) {
	s = &staged{generation: r.storage.Log.Base().Generation + 1, adopted: make(chan struct{})}
	if s.kv, err = r.storage.Dir.ReceiveState(s.generation, content); err != nil {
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
		return nil, errors.Join(err, s.kv.Close(), r.storage.Dir.RemoveState(s.generation))
	}
	return s, nil
}

// install makes the log start again after a snapshot, and waits for the applier to adopt it.
// Only then may Raft hear that it is durable, since Raft takes that to mean that it is applied too.
func (a *appender) install(s *staged) error {
	base := raftlog.Base{Index: uint64(s.entry.Index), Term: uint64(s.entry.Term), Generation: s.generation}
	hard := raftlog.HardState{Term: a.hard.Term, Vote: a.hard.Vote, Commit: base.Index}
	if err := a.timer.watch(func() error { return a.r.storage.Log.Reset(hard, base) }); err != nil {
		return errors.Join(err, s.kv.Close())
	}
	a.snapshotIndex.Advance(s.entry.Index)
	a.r.applier.jobs.Put(applyJob{snapshot: s})
	return a.r.workers.Await(a.r.workers.Life, s.adopted)
}

// adopt swaps the running member's state for a snapshot that the log has recorded.
func (a *applier) adopt(s *staged) error {
	r := a.r
	if applied := r.Applied(); s.entry.Index < applied || s.kv.Revision() < r.storage.KV.Revision() {
		err := invariant.Broken("a snapshot at entry %d and revision %d would replace the state at entry %d and revision %d", s.entry.Index, s.kv.Revision(), applied, r.storage.KV.Revision())
		return errors.Join(err, s.kv.Close())
	}
	old := s.generation - 1
	r.storage.Hub.Jump(func() {
		r.storage.KV.Adopt(s.kv, func(err error) {
			if err := errors.Join(err, r.storage.Dir.RemoveState(old)); err != nil {
				r.cfg.Logger.Warn("could not remove the old state: the next start will", "generation", old, "error", err)
			}
		})
	})
	if err := r.storage.Machine.Reload(); err != nil {
		return err
	}
	a.listener.Replaced()
	a.applied.Advance(s.entry.Index)
	r.step(func(n *node) {
		n.appliedTerm = s.entry.Term
		// The snapshot may or may not include these.
		n.proposals.settleBefore(s.entry.Term+1, outcome{Result: machine.Result{Refusal: rpctypes.ErrGRPCTimeout}})
	})
	r.cfg.Logger.Info("installed a snapshot", "index", uint64(s.entry.Index), "revision", int64(r.storage.KV.Revision()))
	close(s.adopted)
	return nil
}

// discardStaged closes the snapshots of jobs that will never be done.
func (r *Replica) discardStaged(appends []appendJob, applies []applyJob) {
	for _, job := range appends {
		applies = append(applies, applyJob{snapshot: job.snapshot})
	}
	for _, job := range applies {
		if job.snapshot == nil {
			continue
		}
		if err := job.snapshot.kv.Close(); err != nil {
			r.cfg.Logger.Warn("could not close a received snapshot", "error", err)
		}
	}
}
