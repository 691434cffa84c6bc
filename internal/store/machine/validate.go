package machine

import (
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// ValidateRange refuses a request that is wrong whatever the store holds.
func ValidateRange(r *pb.RangeRequest) error {
	switch {
	case len(r.GetKey()) == 0:
		return rpctypes.ErrGRPCEmptyKey
	case r.SortOrder < 0 || r.SortOrder > pb.RangeRequest_DESCEND || r.SortTarget < 0 || r.SortTarget > pb.RangeRequest_VALUE:
		return rpctypes.ErrGRPCInvalidSortOption
	}
	return nil
}

// ValidatePut refuses a request that is wrong whatever the store holds.
func ValidatePut(r *pb.PutRequest) error {
	switch {
	case len(r.GetKey()) == 0:
		return rpctypes.ErrGRPCEmptyKey
	case r.IgnoreValue && len(r.Value) > 0:
		return rpctypes.ErrGRPCValueProvided
	case r.IgnoreLease && r.Lease != 0:
		return rpctypes.ErrGRPCLeaseProvided
	}
	return nil
}

// ValidateDeleteRange refuses a request that is wrong whatever the store holds.
func ValidateDeleteRange(r *pb.DeleteRangeRequest) error {
	if len(r.GetKey()) == 0 {
		return rpctypes.ErrGRPCEmptyKey
	}
	return nil
}

// ValidateTxn refuses a request that is wrong whatever the store holds.
func ValidateTxn(r *pb.TxnRequest, maxOps int) error {
	if err := validateOps(r, maxOps); err != nil {
		return err
	}
	for _, ops := range [...][]*pb.RequestOp{r.Success, r.Failure} {
		if len(ops) == 0 || len(ops) == 1 && ops[0].GetRequestTxn() == nil {
			continue
		}
		if _, err := footprintOf(ops); err != nil {
			return err
		}
	}
	return nil
}

func validateOps(r *pb.TxnRequest, allowed int) error {
	if allowed -= max(len(r.GetCompare()), len(r.GetSuccess()), len(r.GetFailure())); allowed < 0 {
		return rpctypes.ErrGRPCTooManyOps
	}
	for _, c := range r.GetCompare() {
		if len(c.GetKey()) == 0 {
			return rpctypes.ErrGRPCEmptyKey
		}
	}
	for _, o := range slices.Concat(r.GetSuccess(), r.GetFailure()) {
		err := rpctypes.ErrGRPCKeyNotFound // etcd's answer to an empty operation.
		switch o := o.GetRequest().(type) {
		case *pb.RequestOp_RequestRange:
			err = ValidateRange(o.RequestRange)
		case *pb.RequestOp_RequestPut:
			err = ValidatePut(o.RequestPut)
		case *pb.RequestOp_RequestDeleteRange:
			err = ValidateDeleteRange(o.RequestDeleteRange)
		case *pb.RequestOp_RequestTxn:
			err = validateOps(o.RequestTxn, allowed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// footprint is what a list of operations may write.
type footprint struct {
	puts    map[string]bool
	deletes []mvcc.Span
}

// footprintOf refuses operations that may put a key twice, or put and delete it.
// Like etcd, it overlooks a deletion that has no upper end, and one in a nested
// transaction that follows the nested transaction with the put.
func footprintOf(ops []*pb.RequestOp) (footprint, error) {
	f := footprint{puts: map[string]bool{}}
	for _, o := range ops {
		if d := o.GetRequestDeleteRange(); d != nil && string(d.RangeEnd) != "\x00" {
			f.deletes = append(f.deletes, mvcc.SpanOf(d.Key, d.RangeEnd))
		}
	}
	for _, o := range ops {
		if t := o.GetRequestTxn(); t != nil {
			if err := f.addTxn(t); err != nil {
				return f, err
			}
		}
	}
	for _, o := range ops {
		if p := o.GetRequestPut(); p != nil {
			if err := f.addPut(string(p.Key)); err != nil {
				return f, err
			}
		}
	}
	return f, nil
}

func (f *footprint) addTxn(t *pb.TxnRequest) error {
	success, err := footprintOf(t.Success)
	if err != nil {
		return err
	}
	failure, err := footprintOf(t.Failure)
	if err != nil {
		return err
	}
	maps.Copy(success.puts, failure.puts) // Only one branch runs, so both may put the same key.
	for key := range success.puts {
		if err := f.addPut(key); err != nil {
			return err
		}
	}
	f.deletes = append(append(f.deletes, success.deletes...), failure.deletes...)
	return nil
}

func (f *footprint) addPut(key string) error {
	if f.puts[key] || slices.ContainsFunc(f.deletes, func(s mvcc.Span) bool { return s.Contains(key) }) {
		return rpctypes.ErrGRPCDuplicateKey
	}
	f.puts[key] = true
	return nil
}
