package store

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/store/watch"
	"github.com/keelson/keelson/internal/trace"
)

type response interface {
	proto.Message
	GetHeader() *pb.ResponseHeader
}

// propose replicates a command and returns its response once this member has applied it.
func (m *Member) propose(ctx context.Context, kind machine.Kind, request proto.Message) (proto.Message, error) {
	if proto.Size(request) > m.cfg.MaxRequestBytes {
		return nil, rpctypes.ErrGRPCRequestTooLarge
	}
	ctx, cancel := m.replica.Bounded(ctx)
	defer cancel()
	caller, err := callerIn(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.quota.admit(ctx, request); err != nil {
		return nil, err
	}
	return m.replica.Propose(ctx, machine.Command{Kind: kind, Caller: caller, Request: request})
}

// write is propose for a command whose response is an R.
func write[R response](ctx context.Context, m *Member, kind machine.Kind, request proto.Message) (resp R, err error) {
	message, err := m.propose(ctx, kind, request)
	if err != nil {
		return resp, err
	}
	resp = message.(R)
	m.stamp(resp.GetHeader())
	return resp, nil
}

// query runs a read of the keys.
func query[Q proto.Message, R response](ctx context.Context, m *Member, serializable bool, run func(Q) (R, error), request Q) (resp R, err error) {
	if serializable {
		err = m.workers.Running()
	} else {
		err = m.Linearize(ctx)
	}
	if err != nil {
		return resp, err
	}
	if m.Suspected() {
		return resp, rpctypes.ErrGRPCCorrupt
	}
	if err := m.Authorize(ctx, request); err != nil {
		return resp, err
	}
	defer trace.EndStep(ctx, trace.Keys)
	if resp, err = run(request); err == nil {
		m.stamp(resp.GetHeader())
	}
	return resp, err
}

// Linearize returns once this member has applied every write that was acknowledged, anywhere, before the call.
func (m *Member) Linearize(ctx context.Context) error { return m.replica.Linearize(ctx) }

// Revision returns the current revision, linearizably. On a lone member it costs a few atomic loads.
func (m *Member) Revision(ctx context.Context) (int64, error) {
	if err := m.Linearize(ctx); err != nil {
		return 0, err
	}
	return int64(m.storage.KV.Revision()), nil
}

// Range reads keys.
func (m *Member) Range(ctx context.Context, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	return m.RangeInto(ctx, r, nil)
}

// RangeInto is Range with the values in the caller's memory.
func (m *Member) RangeInto(ctx context.Context, r *pb.RangeRequest, room mvcc.Room) (*pb.RangeResponse, error) {
	if err := machine.ValidateRange(r); err != nil {
		return nil, err
	}
	return query(ctx, m, r.Serializable, func(r *pb.RangeRequest) (*pb.RangeResponse, error) { return m.storage.Machine.Range(r, room) }, r)
}

// Put sets a key.
func (m *Member) Put(ctx context.Context, r *pb.PutRequest) (*pb.PutResponse, error) {
	if err := machine.ValidatePut(r); err != nil {
		return nil, err
	}
	return write[*pb.PutResponse](ctx, m, machine.Put, r)
}

// DeleteRange removes keys.
func (m *Member) DeleteRange(ctx context.Context, r *pb.DeleteRangeRequest) (*pb.DeleteRangeResponse, error) {
	if err := machine.ValidateDeleteRange(r); err != nil {
		return nil, err
	}
	return write[*pb.DeleteRangeResponse](ctx, m, machine.DeleteRange, r)
}

// Txn runs a transaction. One that can only read does not go through the log.
func (m *Member) Txn(ctx context.Context, r *pb.TxnRequest) (*pb.TxnResponse, error) {
	if err := machine.ValidateTxn(r, m.cfg.MaxTxnOps); err != nil {
		return nil, err
	}
	if machine.ReadOnly(r) {
		return query(ctx, m, machine.Serializable(r), m.storage.Machine.ReadTxn, r)
	}
	return write[*pb.TxnResponse](ctx, m, machine.Txn, r)
}

// Compact forgets history before a revision. The space comes back in the background, unless r.Physical asks to wait.
func (m *Member) Compact(ctx context.Context, r *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	resp, err := write[*pb.CompactionResponse](ctx, m, machine.Compact, r)
	if err != nil {
		return nil, err
	}
	if m.storage.KV.FinishCompaction(); r.Physical {
		err = m.upkeep.sweep(ctx, false)
	}
	return resp, err
}

// Watch subscribes to this member's changes. When the member stops, Next returns ErrGRPCStopped.
func (m *Member) Watch(o watch.Options) *watch.Subscription { return m.storage.Hub.Subscribe(o) }
