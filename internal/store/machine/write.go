package machine

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/mvcc"
)

func (b *Batch) put(r *pb.PutRequest) (*pb.PutResponse, error) {
	if err := b.checkPut(r); err != nil {
		return nil, err
	}
	return b.doPut(r)
}

func (b *Batch) checkPut(r *pb.PutRequest) error {
	if r.Lease != 0 && b.leases[LeaseID(r.Lease)] == nil {
		return rpctypes.ErrGRPCLeaseNotFound
	}
	if !r.IgnoreValue && !r.IgnoreLease {
		return nil
	}
	kvs, err := current(b.w, r.Key, nil, false)
	if err == nil && len(kvs) == 0 {
		return rpctypes.ErrGRPCKeyNotFound
	}
	return err
}

func (b *Batch) doPut(r *pb.PutRequest) (*pb.PutResponse, error) {
	var prev *mvccpb.KeyValue
	wantsPrev := r.PrevKv && b.awaited
	if wantsPrev || r.IgnoreValue || r.IgnoreLease {
		kvs, err := current(b.w, r.Key, nil, wantsPrev || r.IgnoreValue)
		if err != nil {
			return nil, err
		}
		if len(kvs) > 0 {
			prev = kvs[0]
		}
	}
	value, lease := r.Value, r.Lease
	if r.IgnoreValue {
		value = prev.GetValue()
	}
	if r.IgnoreLease {
		lease = prev.GetLease()
	}
	b.moveKey(r.Key, LeaseID(b.w.Put(r.Key, value, lease)), LeaseID(lease))
	resp := &pb.PutResponse{Header: b.header()}
	if wantsPrev {
		resp.PrevKv = prev
	}
	return resp, nil
}

// deletePage is how many keys a deletion looks up at a time, so that it doesn't hold a second copy of them all.
const deletePage = 1024

func (b *Batch) deleteRange(r *pb.DeleteRangeRequest) (*pb.DeleteRangeResponse, error) {
	resp, wantsPrev := &pb.DeleteRangeResponse{}, r.PrevKv && b.awaited
	q := mvcc.Query{Span: mvcc.SpanOf(r.Key, r.RangeEnd), Limit: deletePage, KeysOnly: !wantsPrev}
	for {
		q.Revision = b.w.Revision()
		kvs, _, err := b.w.Range(q)
		if err != nil {
			return nil, err
		}
		for _, kv := range kvs {
			b.w.Delete(kv.Key)
			b.moveKey(kv.Key, LeaseID(kv.Lease), 0)
		}
		if resp.Deleted += int64(len(kvs)); wantsPrev {
			resp.PrevKvs = append(resp.PrevKvs, kvs...)
		}
		if len(kvs) < deletePage {
			resp.Header = b.header()
			return resp, nil
		}
		q.Span.From = string(kvs[len(kvs)-1].Key) + "\x00"
	}
}

func (b *Batch) compact(r *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	return &pb.CompactionResponse{Header: b.header()}, b.w.Compact(mvcc.Revision(r.Revision))
}

func (b *Batch) raiseRevision(r *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	b.w.SkipTo(mvcc.Revision(r.Revision))
	return b.compact(r)
}
