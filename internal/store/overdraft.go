package store

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"
)

// overdraftVersion is a version that no key has, and that no client compares with by chance.
const overdraftVersion = -0x6f76657264726166

// Overdraft returns a comparison that always holds, and that lets its transaction take the store up to a tenth past its quota.
//
// Deleting a Kubernetes object often begins with a put: of a timestamp, or of the object without a finalizer. Were that
// refused at the quota, such objects could never make room. A store that doesn't know this version takes it for a plain comparison.
func Overdraft(key []byte) *pb.Compare {
	return &pb.Compare{Key: key, Target: pb.Compare_VERSION, Result: pb.Compare_NOT_EQUAL, TargetUnion: &pb.Compare_Version{Version: overdraftVersion}}
}

func isOverdraft(request proto.Message) bool {
	txn, _ := request.(*pb.TxnRequest)
	return slices.ContainsFunc(txn.GetCompare(), func(c *pb.Compare) bool { return c.GetVersion() == overdraftVersion })
}

// admitOverdraft clears the quota's alarm, since every member refuses a put under it. The next ordinary
// write that doesn't fit raises it again. An alarm that was raised by hand stays, and refuses the request.
func (q quota) admitOverdraft(ctx context.Context, request proto.Message) error {
	m := q.m
	if err := m.Linearize(ctx); err != nil {
		return err
	}
	if err := m.Authorize(ctx, request); err != nil { // A stranger's request must not clear the alarm.
		return err
	}
	if q.overdrawn() {
		if m.storage.KV.FinishCompaction(); q.overdrawn() {
			return rpctypes.ErrGRPCNoSpace
		}
	}
	if _, err := q.disarm(ctx); err != nil {
		return err
	}
	return q.awaitFlushes(ctx)
}

func (q quota) overdrawn() bool {
	limit := q.m.cfg.QuotaBytes
	return limit > 0 && q.m.storage.KV.Size()-limit > limit/10
}
