package machine

import (
	"cmp"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// ReadOnly reports whether no branch of a transaction can write.
func ReadOnly(r *pb.TxnRequest) bool {
	return onlyRanges(r, func(*pb.RangeRequest) bool { return true })
}

// Serializable reports whether a transaction has only serializable ranges.
func Serializable(r *pb.TxnRequest) bool { return onlyRanges(r, (*pb.RangeRequest).GetSerializable) }

func onlyRanges(r *pb.TxnRequest, accept func(*pb.RangeRequest) bool) bool {
	for _, ops := range [...][]*pb.RequestOp{r.Success, r.Failure} {
		for _, o := range ops {
			if get := o.GetRequestRange(); get == nil || !accept(get) {
				return false
			}
		}
	}
	return true
}

// ReadTxn answers a ReadOnly transaction from this member's state, as it is.
func (m *Machine) ReadTxn(r *pb.TxnRequest) (*pb.TxnResponse, error) {
	return read(m, nil, func(keys keySpace) (*pb.TxnResponse, error) { return transaction{keys: keys}.run(r) })
}

func (b *Batch) txn(r *pb.TxnRequest) (*pb.TxnResponse, error) {
	return transaction{keys: b.w, batch: b}.run(r)
}

type transaction struct {
	keys  keySpace
	batch *Batch // Nil if read-only.
}

// branch is the way that a transaction takes.
type branch struct {
	succeeded bool
	ops       []*pb.RequestOp
	nested    []branch // One for each transaction among ops.
}

func (t transaction) run(r *pb.TxnRequest) (*pb.TxnResponse, error) {
	way, err := t.choose(r)
	if err != nil {
		return nil, err
	}
	resp, err := t.execute(way)
	if err != nil {
		return nil, err
	}
	resp.Header.Revision = int64(t.keys.Revision())
	return resp, nil
}

// choose decides every comparison, nested ones too, and finds any reason for a
// refusal, all on the state before the transaction.
func (t transaction) choose(r *pb.TxnRequest) (branch, error) {
	way := branch{succeeded: true, ops: r.Success}
	for _, c := range r.Compare {
		ok, err := holds(t.keys, c)
		if err != nil {
			return way, err
		}
		if !ok {
			way = branch{ops: r.Failure}
			break
		}
	}
	for _, o := range way.ops {
		var err error
		switch o := o.Request.(type) {
		case *pb.RequestOp_RequestRange:
			err = t.checkRevision(mvcc.Revision(o.RequestRange.Revision))
		case *pb.RequestOp_RequestPut:
			err = t.batch.checkPut(o.RequestPut)
		case *pb.RequestOp_RequestTxn:
			var nested branch
			nested, err = t.choose(o.RequestTxn)
			way.nested = append(way.nested, nested)
		}
		if err != nil {
			return way, err
		}
	}
	return way, nil
}

func (t transaction) checkRevision(rev mvcc.Revision) error {
	switch {
	case rev == 0:
		return nil
	case rev > t.keys.Revision():
		return mvcc.ErrFuture
	case rev < cmp.Or(t.keys.Compacted(), -1): // As in etcd, even a negative one can be compacted.
		return mvcc.ErrCompacted
	}
	return nil
}

func (t transaction) execute(way branch) (*pb.TxnResponse, error) {
	resp := &pb.TxnResponse{Header: &pb.ResponseHeader{}, Succeeded: way.succeeded, Responses: make([]*pb.ResponseOp, len(way.ops))}
	for i, o := range way.ops {
		var err error
		answer := &pb.ResponseOp{}
		switch o := o.Request.(type) {
		case *pb.RequestOp_RequestRange:
			a := &pb.ResponseOp_ResponseRange{}
			if t.batch == nil || t.batch.awaited { // choose has found any reason to refuse it.
				a.ResponseRange, err = answerRange(t.keys, o.RequestRange)
			}
			answer.Response = a
		case *pb.RequestOp_RequestPut:
			a := &pb.ResponseOp_ResponsePut{}
			a.ResponsePut, err = t.batch.doPut(o.RequestPut)
			answer.Response = a
		case *pb.RequestOp_RequestDeleteRange:
			a := &pb.ResponseOp_ResponseDeleteRange{}
			a.ResponseDeleteRange, err = t.batch.deleteRange(o.RequestDeleteRange)
			answer.Response = a
		case *pb.RequestOp_RequestTxn:
			a := &pb.ResponseOp_ResponseTxn{}
			a.ResponseTxn, err = t.execute(way.nested[0])
			answer.Response, way.nested = a, way.nested[1:]
		}
		if err != nil {
			return nil, err
		}
		resp.Responses[i] = answer
	}
	return resp, nil
}
