package replica

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/invariant"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/raftlog"
	"github.com/keelson/keelson/internal/store/watch"
	"github.com/keelson/keelson/internal/store/worker"
)

func newWorkers(t *testing.T) *worker.Group {
	workers := worker.NewGroup(func(err error) error { return err })
	t.Cleanup(func() { workers.Stop(nil) })
	return workers
}

// openFounder returns member 1 of a new cluster of three. None of its goroutines runs.
func openFounder(t *testing.T) *Replica {
	workers, logger := newWorkers(t), slog.New(slog.DiscardHandler)
	origin := datadir.Origin{Cluster: 9, Member: 1, How: datadir.Founded, Members: []machine.Member{{ID: 1}, {ID: 2}, {ID: 3}}}
	s := Storage{Dir: must.Get(datadir.Open(workers.Life, datadir.Options{Path: "/data", FS: vfs.NewMem(), Logger: logger, SegmentBytes: 16 << 20, Damaged: workers.Fail}))}
	var err error
	s.Log, _, err = s.Dir.OpenLog(func() (datadir.Origin, error) { return origin, nil })
	must.Pass(t, err)
	s.KV, s.Machine, err = s.Dir.OpenState(s.Log, origin)
	must.Pass(t, err)
	s.Hub = watch.NewHub(s.KV)
	t.Cleanup(func() { must.Pass(t, errors.Join(s.KV.Close(), s.Log.Close(), s.Dir.Close())) })
	r := New(Config{Origin: origin, Logger: logger, HeartbeatInterval: time.Second, ElectionTimeout: 10 * time.Second}, s, workers)
	must.Pass(t, r.Replay())
	must.Pass(t, r.node.start())
	return r
}

func entryAt(index, term uint64, kind machine.Kind, request proto.Message) *raftpb.Entry {
	e := must.Get(entryFor(machine.Command{Kind: kind, Term: machine.Term(term), Request: request}))
	e.Index, e.Term = &index, &term
	return e
}

// A put that keeps its value is a tiny entry and a large write.
func TestSmallEntriesThatWriteMuchAreSplitIntoBatches(t *testing.T) {
	const valueBytes, puts = 1 << 20, 20
	r := openFounder(t)
	var entries []*raftpb.Entry
	request := &pb.PutRequest{Key: []byte("k"), Value: make([]byte, valueBytes)}
	for i := range uint64(puts + 1) {
		if i == puts {
			request = &pb.PutRequest{Key: []byte("last")}
		}
		entries, request = append(entries, entryAt(2+i, 2, machine.Put, request)), &pb.PutRequest{Key: []byte("k"), IgnoreValue: true}
	}
	var revealedBeforeLast int64
	r.storage.Hub.Subscribe(watch.Options{Key: []byte("last"), Notify: func() { revealedBeforeLast = int64(r.storage.KV.Revision()) }})
	must.Get(r.applier.execute(entries))
	if want := int64(1 + maxBatchBytes/valueBytes); revealedBeforeLast != want {
		t.Errorf("the last batch began after revision %d, want %d", revealedBeforeLast, want)
	}
}

func TestBrokenInvariantsAreCaught(t *testing.T) {
	entry := func(index, term uint64) []*raftpb.Entry {
		return []*raftpb.Entry{entryAt(index, term, machine.Put, &pb.PutRequest{Key: []byte("k")})}
	}
	apply := func(index, term uint64) func(*Replica) error {
		return func(r *Replica) error { _, err := r.applier.execute(entry(index, term)); return err }
	}
	write := func(hard raftlog.HardState, entries []*raftpb.Entry) func(*Replica) error {
		return func(r *Replica) error { return r.storage.Log.Append(hard, entries) }
	}
	sound := raftlog.HardState{Term: 2, Vote: 3, Commit: 2}
	for name, breakIt := range map[string]func(*Replica) error{
		"an entry is skipped":         apply(4, 2),
		"an entry is applied twice":   apply(2, 2),
		"the applied term falls":      apply(3, 1),
		"the term falls":              write(raftlog.HardState{Term: 1, Commit: 2}, nil),
		"a second vote":               write(raftlog.HardState{Term: 2, Vote: 2, Commit: 2}, nil),
		"a commit beyond the log":     write(raftlog.HardState{Term: 2, Vote: 3, Commit: 3}, nil),
		"a committed entry changes":   write(sound, entry(2, 2)),
		"a gap in the log":            write(sound, entry(4, 2)),
		"an entry from a future term": write(sound, entry(3, 3)),
		"a vote before its sync": func(r *Replica) error {
			r.step(func(n *node) { n.deliver(&raftpb.Message{Type: raftpb.MsgVote.Enum(), Term: new(uint64(3))}) })
			return context.Cause(r.workers.Life)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := openFounder(t)
			must.Pass(t, errors.Join(write(sound, entry(2, 2))(r), apply(2, 2)(r)))
			if err := breakIt(r); !errors.Is(err, invariant.ErrBroken) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAWaitingCommandIsTheOneInItsEntry(t *testing.T) {
	for _, keep := range []bool{false, true} {
		r := openFounder(t)
		r.cfg.KeepRequests = keep
		put := &pb.PutRequest{Key: []byte("k"), Value: []byte{}, PrevKv: true}
		for kind, request := range map[machine.Kind]proto.Message{
			machine.Put:         put,
			machine.Txn:         &pb.TxnRequest{Compare: []*pb.Compare{{Key: []byte("k")}}, Failure: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: put}}}},
			machine.DeleteRange: &pb.DeleteRangeRequest{Key: []byte("k"), RangeEnd: []byte{0}},
			machine.LeaseGrant:  &pb.LeaseGrantRequest{ID: 1, TTL: 5},
		} {
			sent := machine.Command{Kind: kind, Proposer: r.ID(), Sequence: uint64(kind), Term: 2, Caller: auth.Caller{Client: true, User: "u", Revision: 3}, Request: request}
			e := must.Get(entryFor(sent))
			r.node.proposals.waiting[sent.Sequence] = r.newProposal(sent, e)
			got, awaited, err := r.applier.commandIn(e)
			must.Pass(t, err)
			want := must.Get(machine.Decode(e.Data))
			if kept := got.Request == request; !awaited || kept != (keep && kind != machine.LeaseGrant) || !proto.Equal(got.Request, want.Request) {
				t.Errorf("kind %d: got %v, awaited: %v, kept: %v", kind, got.Request, awaited, kept)
			}
			if got.Request, want.Request = nil, nil; got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
			sent.Proposer++
			if got, awaited, _ := r.applier.commandIn(must.Get(entryFor(sent))); awaited || got.Request == request {
				t.Errorf("kind %d: another member's command was taken for the one that waits", kind)
			}
		}
	}
}
