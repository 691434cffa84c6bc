package machine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store/mvcc"
)

func newMachine(t *testing.T) *Machine {
	kv := must.Get(mvcc.Open("state", mvcc.Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler), Damaged: func(err error) { t.Error(err) }}))
	t.Cleanup(func() { must.Pass(t, kv.Close()) })
	return must.Get(Open(kv))
}

// apply commits a command as the next entry.
func apply(t *testing.T, m *Machine, c Command, awaited bool) Result {
	t.Helper()
	b := m.Begin()
	result, err := b.Apply(EntryID{m.Applied().Index + 1, 1}, c, awaited)
	must.Pass(t, err)
	_, reveal, err := b.Commit()
	must.Pass(t, err)
	reveal()
	return result
}

// generator draws requests about a few keys, so that they often meet.
type generator struct{ *rand.Rand }

func (g generator) key() []byte   { return fmt.Append(nil, g.IntN(6)) }
func (g generator) value() []byte { return []byte([]string{"", "a", "b", "aa", "ab"}[g.IntN(5)]) }
func (g generator) rarely() bool  { return g.IntN(5) == 0 }

func (g generator) end() []byte { return [][]byte{nil, g.key(), {0}}[g.IntN(3)] }

func (g generator) put() *pb.PutRequest {
	r := &pb.PutRequest{Key: g.key(), PrevKv: g.rarely(), IgnoreValue: g.rarely(), IgnoreLease: g.rarely()}
	if !r.IgnoreValue {
		r.Value = g.value()
	}
	if !r.IgnoreLease {
		r.Lease = g.Int64N(2)
	}
	return r
}

func (g generator) compare() *pb.Compare {
	n := g.Int64N(3)
	c := []*pb.Compare{
		{Target: pb.Compare_VALUE, TargetUnion: &pb.Compare_Value{Value: g.value()}},
		{Target: pb.Compare_VERSION, TargetUnion: &pb.Compare_Version{Version: n}},
		{Target: pb.Compare_CREATE, TargetUnion: &pb.Compare_CreateRevision{CreateRevision: n * 50}},
		{Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: n * 50}},
		{Target: pb.Compare_LEASE, TargetUnion: &pb.Compare_Lease{Lease: n}},
	}[max(g.IntN(8)-3, 0)]
	c.Key, c.RangeEnd, c.Result = g.key(), g.end(), pb.Compare_CompareResult(g.IntN(4))
	return c
}

func (g generator) ops(depth int) (ops []*pb.RequestOp) {
	for range g.IntN(3) {
		switch choice := g.IntN(6); {
		case choice == 0 && depth > 0:
			ops = append(ops, &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: g.txn(depth - 1)}})
		case choice == 1:
			ops = append(ops, &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: g.key(), RangeEnd: g.end(), PrevKv: g.rarely()}}})
		case choice == 2:
			get := &pb.RangeRequest{Key: g.key(), RangeEnd: g.end(), Revision: max(g.Int64N(600)-300, 0)}
			ops = append(ops, &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: get}})
		default:
			ops = append(ops, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: g.put()}})
		}
	}
	return ops
}

func (g generator) txn(depth int) *pb.TxnRequest {
	return &pb.TxnRequest{Compare: []*pb.Compare{g.compare()}, Success: g.ops(depth), Failure: g.ops(depth)}
}

func (g generator) command(revision int64) Command {
	switch g.IntN(20) {
	case 0, 1:
		return Command{Kind: LeaseGrant, Request: &pb.LeaseGrantRequest{ID: 1, TTL: 5}}
	case 2:
		return Command{Kind: LeaseRevoke, Request: &pb.LeaseRevokeRequest{ID: 1}}
	case 3:
		return Command{Kind: Compact, Request: &pb.CompactionRequest{Revision: revision - g.Int64N(20)}}
	}
	for {
		if r := g.txn(2); ValidateTxn(r, 128) == nil {
			return Command{Kind: Txn, Request: r}
		}
	}
}

func TestStateDoesNotDependOnWhoWaitsForTheAnswer(t *testing.T) {
	g, proposer, follower := generator{rand.New(rand.NewPCG(1, 1))}, newMachine(t), newMachine(t)
	refused := 0
	for range 2000 {
		c := g.command(int64(proposer.kv.Revision()))
		answered, unanswered := apply(t, proposer, c, true), apply(t, follower, c, false)
		if !errors.Is(answered.Refusal, unanswered.Refusal) || unanswered.Response != nil || (answered.Response == nil) == (answered.Refusal == nil) {
			t.Fatalf("%v came to %v where it was awaited, and else to %v", c.Request, answered, unanswered)
		}
		if a, b := must.Get(proposer.Hash(0)), must.Get(follower.Hash(0)); a != b {
			t.Fatalf("after %v the states are %v and %v", c.Request, a, b)
		}
		if answered.Refusal != nil {
			refused++
		}
	}
	if refused < 100 || refused > 1500 {
		t.Errorf("%d commands were refused, so that one of the two paths is hardly tested", refused)
	}
}

// holdsSlowly reads all keys of a comparison with their values.
func holdsSlowly(m *Machine, c *pb.Compare) bool {
	kvs := must.Get(m.Range(&pb.RangeRequest{Key: c.Key, RangeEnd: c.RangeEnd}, nil)).Kvs
	if len(kvs) == 0 && c.Target == pb.Compare_VALUE {
		return false
	} else if len(kvs) == 0 {
		kvs = []*mvccpb.KeyValue{{}}
	}
	for _, kv := range kvs {
		order := map[pb.Compare_CompareTarget]int{
			pb.Compare_VALUE:   bytes.Compare(kv.Value, c.GetValue()),
			pb.Compare_VERSION: cmp.Compare(kv.Version, c.GetVersion()),
			pb.Compare_CREATE:  cmp.Compare(kv.CreateRevision, c.GetCreateRevision()),
			pb.Compare_MOD:     cmp.Compare(kv.ModRevision, c.GetModRevision()),
			pb.Compare_LEASE:   cmp.Compare(kv.Lease, c.GetLease()),
		}[c.Target]
		if !satisfies(c, order) {
			return false
		}
	}
	return true
}

func TestComparisonsAgreeWithReadingEveryKey(t *testing.T) {
	g, m := generator{rand.New(rand.NewPCG(2, 2))}, newMachine(t)
	for range 500 {
		apply(t, m, g.command(int64(m.kv.Revision())), false)
		for range 10 {
			c := g.compare()
			if got := must.Get(m.ReadTxn(&pb.TxnRequest{Compare: []*pb.Compare{c}})).Succeeded; got != holdsSlowly(m, c) {
				t.Fatalf("%v is %v", c, got)
			}
		}
	}
}

func TestExpirySparesALeaseThatWasGrantedAnew(t *testing.T) {
	m := newMachine(t)
	grant, revoke := Command{Kind: LeaseGrant, Request: &pb.LeaseGrantRequest{ID: 7, TTL: 5}}, &pb.LeaseRevokeRequest{ID: 7}
	apply(t, m, grant, false)
	late := Command{Kind: LeaseExpire, AsOf: m.Applied().Index, Request: revoke}
	apply(t, m, Command{Kind: LeaseRevoke, Request: revoke}, false)
	apply(t, m, grant, false)
	apply(t, m, Command{Kind: Put, Request: &pb.PutRequest{Key: []byte("k"), Lease: 7}}, false)
	if refusal := apply(t, m, late, false).Refusal; !errors.Is(refusal, rpctypes.ErrGRPCLeaseNotFound) {
		t.Fatalf("the late expiry came to %v", refusal)
	}

	must.Pass(t, m.Reload()) // The lease's keys and the entry that made it outlive a restart.
	if apply(t, m, late, false).Refusal == nil {
		t.Fatal("after a reload, the late expiry succeeded")
	}
	late.AsOf = m.Applied().Index
	must.Pass(t, apply(t, m, late, false).Refusal)
	if got := must.Get(m.Range(&pb.RangeRequest{Key: []byte("k")}, nil)); !proto.Equal(got, &pb.RangeResponse{Header: &pb.ResponseHeader{Revision: 3}}) {
		t.Errorf("after the expiry, a read gives %v", got)
	}
}
