package replica

import (
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/invariant"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/wake"
)

const (
	// maxApplyBytes bounds the entries that are applied at a time.
	maxApplyBytes = 4 << 20
	// maxBatchBytes ends a batch early. An entry can write far more than its own size, as a put that keeps its value does.
	maxBatchBytes = 16 << 20
)

// applier is the only goroutine that changes the state.
type applier struct {
	r        *Replica
	jobs     *wake.Queue[applyJob]
	listener Listener                        // Nil during the replay.
	applied  wake.Progress[machine.LogIndex] // Up to here, readers see the log.
}

// applyJob is a MsgStorageApply, or a snapshot that the log has recorded.
type applyJob struct {
	message  *raftpb.Message
	snapshot *staged
}

// effects are what applied entries mean to the rest of the member.
type effects struct {
	answers     []answer
	memberships []membership
	requests    []proto.Message // For the listener, once their batch is committed.
}

type answer struct {
	sequence uint64
	result   machine.Result
}

type membership struct {
	index   machine.LogIndex
	cluster *machine.Cluster
}

func idOf(e *raftpb.Entry) machine.EntryID {
	return machine.EntryID{Index: machine.LogIndex(e.GetIndex()), Term: machine.Term(e.GetTerm())}
}

func (a *applier) run() error {
	for a.r.workers.Woken(a.jobs.Ready) {
		jobs := a.jobs.TakeAll()
		for i, job := range jobs {
			var err error
			if job.snapshot != nil {
				err = a.adopt(job.snapshot)
			} else {
				err = a.apply(job.message)
			}
			if err != nil {
				a.r.discardStaged(nil, jobs[i+1:])
				return err
			}
		}
	}
	return nil
}

func (a *applier) apply(msg *raftpb.Message) error {
	r := a.r
	if slices.ContainsFunc(msg.Entries, func(e *raftpb.Entry) bool { return e.GetType() != raftpb.EntryNormal }) {
		if err := r.appender.syncCommit(idOf(msg.Entries[len(msg.Entries)-1]).Index); err != nil {
			return err
		}
	}
	if r.cfg.Recorder != nil {
		r.cfg.Recorder.Committed(uint64(r.Stats().Term), msg.Entries)
	}
	began := time.Now()
	fx, err := a.execute(msg.Entries)
	if err != nil {
		return err
	}
	applied, applying := r.storage.Machine.Applied(), time.Since(began)
	a.applied.Advance(applied.Index)
	if r.cfg.Observer != nil {
		r.cfg.Observer.Applied(applying)
	}
	r.step(func(n *node) {
		for _, change := range fx.memberships {
			n.reconfigure(change)
		}
		for _, response := range msg.Responses {
			n.deliver(response)
		}
		for _, answer := range fx.answers {
			n.proposals.settle(answer.sequence, outcome{Result: answer.result, applying: applying})
		}
		if applied.Term > n.appliedTerm {
			n.appliedTerm = applied.Term
			n.proposals.settleBefore(applied.Term, outcome{void: true})
		}
		n.campaignIfSole()
	})
	if r.State().Alone {
		r.storage.Log.Release(uint64(applied.Index))
	}
	return nil
}

// execute applies entries in as few batches as it can, and shows each to readers and watchers.
func (a *applier) execute(entries []*raftpb.Entry) (fx effects, err error) {
	state := a.r.storage.Machine
	b, previous := state.Begin(), state.Applied()
	for _, e := range entries {
		id := idOf(e)
		if id.Index != previous.Index+1 || id.Term < previous.Term {
			return fx, invariant.Broken("entry %d of term %d would be applied after entry %d of term %d", id.Index, id.Term, previous.Index, previous.Term)
		}
		if previous = id; b.Writer().Staged() > maxBatchBytes {
			if err := a.commit(b, &fx); err != nil {
				return fx, err
			}
			b = state.Begin()
		}
		if err := a.executeOne(b, e, &fx); err != nil {
			return fx, fmt.Errorf("apply entry %d: %w", id.Index, err)
		}
	}
	err = a.commit(b, &fx)
	return fx, err
}

func (a *applier) commit(b *machine.Batch, fx *effects) error {
	changes, reveal, err := b.Commit()
	if err != nil {
		return err
	}
	if current := a.r.storage.KV.Revision(); len(changes) > 0 && changes[0].ModRevision != int64(current)+1 {
		return invariant.Broken("revision %d would follow revision %d", changes[0].ModRevision, current)
	}
	a.r.storage.Hub.Publish(changes, reveal)
	for _, request := range fx.requests {
		a.listener.Applied(request)
	}
	fx.requests = nil
	return nil
}

func (a *applier) executeOne(b *machine.Batch, e *raftpb.Entry, fx *effects) error {
	id := idOf(e)
	b.Skip(id)
	if len(e.Data) == 0 {
		return nil
	}
	c, awaited, err := a.commandIn(e)
	if err != nil || c.Term != id.Term {
		return err
	}
	before := b.Cluster()
	result, err := b.Apply(id, c, awaited)
	if err != nil {
		return err
	}
	if awaited {
		fx.answers = append(fx.answers, answer{c.Sequence, result})
	}
	if after := b.Cluster(); after != before {
		fx.memberships = append(fx.memberships, membership{id.Index, after})
	}
	if a.listener != nil && result.Refusal == nil && !changesOnlyKeys(c.Kind) {
		fx.requests = append(fx.requests, c.Request)
	}
	return nil
}

// commandIn returns an entry's command, and whether a request to this member waits for it. That request may spare it the decoding.
func (a *applier) commandIn(e *raftpb.Entry) (c machine.Command, awaited bool, err error) {
	data := e.Data
	if e.GetType() != raftpb.EntryNormal {
		var change raftpb.ConfChange
		if err := proto.Unmarshal(e.Data, &change); err != nil {
			return c, false, err
		}
		data = change.Context
	}
	waiter := a.r.waiterFor(data)
	if waiter != nil && waiter.command.Request != nil {
		return waiter.command, true, nil
	}
	c, err = machine.Decode(data)
	return c, waiter != nil, err
}
