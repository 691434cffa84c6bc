package store

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/memory"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
)

// About how much memory it takes to read a key and to delete one, beside two copies of any value that is read.
const (
	bytesToRead   = 250
	bytesToDelete = 500
	// A request that needs less than smallRequest is never refused for its size, so that room can always be made.
	smallRequest = 4 << 20
)

var errRangeTooLarge = status.Error(codes.ResourceExhausted, "the range doesn't fit in this member's memory: read or delete it in smaller parts, or raise the memory limit")

// Shed returns the error with which a member whose memory is in that state refuses a request, or nil.
//
// When memory is short it takes no new key, and when that is critical no put at all. Neither stops what the
// quota lets through to make room. Whatever the pressure, it refuses to read or delete more keys at once than would fit.
func (m *Member) Shed(ctx context.Context, request proto.Message, mem memory.State) error {
	if mem.Limit == 0 {
		return nil
	}
	var refusal error
	switch grows := mem.Pressure > memory.Ample && machine.Growth(request) > 0 && !isOverdraft(request); {
	case grows && (mem.Pressure == memory.Critical || m.addsKey(request)):
		refusal = rpctypes.ErrGRPCRequestTooManyRequests
	case !m.fits(request, mem):
		refusal = errRangeTooLarge
	default:
		return nil
	}
	if err := m.Authorize(ctx, request); err != nil { // A stranger must not learn which keys there are.
		return err
	}
	return refusal
}

func (m *Member) addsKey(request proto.Message) bool {
	switch r := request.(type) {
	case *pb.PutRequest:
		kv := m.storage.KV
		_, count, err := kv.Range(mvcc.Query{Span: mvcc.SpanOf(r.Key, nil), Revision: kv.Revision(), CountOnly: true})
		return err == nil && count == 0
	case *pb.TxnRequest:
		return slices.ContainsFunc(requestsIn(r), m.addsKey)
	}
	return false
}

func (m *Member) fits(request proto.Message, mem memory.State) bool {
	kv := m.storage.KV
	if mem.Fits(2*kv.LiveSize() + bytesToDelete*kv.Keys()) { // So the usual member needn't look at the request.
		return true
	}
	need := m.need(request)
	return need < smallRequest || mem.Fits(need)
}

// need estimates from the index how much memory the ranges of a request take.
func (m *Member) need(request proto.Message) (bytes int64) {
	switch r := request.(type) {
	case *pb.RangeRequest:
		filtered := r.MinModRevision|r.MaxModRevision|r.MinCreateRevision|r.MaxCreateRevision != 0 // It may well return little.
		if len(r.RangeEnd) > 0 && !r.CountOnly && !filtered {
			return m.weigh(mvcc.SpanOf(r.Key, r.RangeEnd), r.Limit, bytesToRead, !r.KeysOnly)
		}
	case *pb.DeleteRangeRequest:
		if len(r.RangeEnd) > 0 {
			return m.weigh(mvcc.SpanOf(r.Key, r.RangeEnd), 0, bytesToDelete, r.PrevKv)
		}
	case *pb.TxnRequest:
		for _, part := range requestsIn(r) {
			bytes += m.need(part)
		}
	}
	return bytes
}

func (m *Member) weigh(span mvcc.Span, limit, perKey int64, withValues bool) (bytes int64) {
	kv, keys := m.storage.KV, int64(0)
	// After an error the weight is 0, and the request meets that error itself.
	_, _, _ = kv.Range(mvcc.Query{Span: span, Revision: kv.Revision(), KeysOnly: true, Limit: 1, Match: func(key mvcc.Meta) bool {
		if bytes += perKey; withValues {
			bytes += 2 * key.ValueSize
		}
		keys++
		return keys == limit
	}})
	return bytes
}

// requestsIn returns the operations of both branches.
func requestsIn(txn *pb.TxnRequest) (requests []proto.Message) {
	for _, op := range slices.Concat(txn.Success, txn.Failure) {
		for _, r := range [...]proto.Message{op.GetRequestRange(), op.GetRequestPut(), op.GetRequestDeleteRange(), op.GetRequestTxn()} {
			if r.ProtoReflect().IsValid() {
				requests = append(requests, r)
			}
		}
	}
	return requests
}
