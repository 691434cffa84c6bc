package storage

import (
	"context"
	"errors"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/keelson/keelson/internal/store"
)

// A Store reads and writes the keys below one prefix.
type Store struct {
	backend Backend
	prefix  string
	leases  leasePool
	space   *spaceKeeper // nil if compaction is left to others
}

// New returns the Store for a prefix such as "/registry".
func New(backend Backend, prefix string) *Store {
	return &Store{backend: backend, prefix: strings.TrimSuffix(prefix, "/") + "/", leases: leasePool{byTTL: map[time.Duration]sharedLease{}}}
}

// Prefix returns the start of every key, ending in a slash.
func (s *Store) Prefix() string { return s.prefix }

// Revision returns a revision that covers every acknowledged write.
func (s *Store) Revision(ctx context.Context) (int64, error) { return s.backend.Revision(ctx) }

// Follow gives every change below the prefix after a revision.
func (s *Store) Follow(after int64) Feed {
	return s.backend.Follow(Changes{Key: []byte(s.prefix), End: prefixEnd(s.prefix), After: after})
}

// Replay gives the changes after a revision to one key, or to all below one that ends in a slash, each with the value that it replaced.
func (s *Store) Replay(key string, after int64) Feed {
	end := []byte(key + "\x00")
	if strings.HasSuffix(key, "/") {
		end = prefixEnd(key)
	}
	return s.backend.Follow(Changes{Key: []byte(key), End: end, After: after, Previous: true})
}

// Get returns the current value of a whole key, or nil.
func (s *Store) Get(ctx context.Context, key string) (*mvccpb.KeyValue, error) {
	answer, err := s.backend.Range(ctx, &pb.RangeRequest{Key: []byte(key)})
	if err != nil || len(answer.Kvs) == 0 {
		return nil, err
	}
	return answer.Kvs[0], nil
}

// How many keys Scan asks for at once. At first, that is client-go's page of 500, and one more to learn whether the list goes on.
const firstScanPage, scanPage = 500 + 1, 1000

// Scan visits the keys of a folder in order, starting at from, until visit returns false.
// It reads them as of a revision, 0 being the newest, and returns that revision.
func (s *Store) Scan(ctx context.Context, folder, from string, revision int64, visit func(*mvccpb.KeyValue) bool) (at int64, err error) {
	request := &pb.RangeRequest{Key: []byte(from), RangeEnd: prefixEnd(folder), Revision: revision, Limit: firstScanPage}
	for {
		page, err := s.backend.Range(ctx, request)
		if err != nil {
			return 0, err
		}
		if request.Revision == 0 {
			request.Revision = page.Header.Revision
		}
		for _, kv := range page.Kvs {
			if !visit(kv) {
				return request.Revision, nil
			}
		}
		if !page.More {
			return request.Revision, nil
		}
		request.Key, request.Limit = []byte(string(page.Kvs[len(page.Kvs)-1].Key)+"\x00"), scanPage
	}
}

// Count returns how many keys Scan would visit, without reading their values.
func (s *Store) Count(ctx context.Context, folder, from string, revision int64) (int64, error) {
	answer, err := s.backend.Range(ctx, &pb.RangeRequest{Key: []byte(from), RangeEnd: prefixEnd(folder), Revision: revision, CountOnly: true})
	return answer.GetCount(), err
}

// An Outcome says whether a conditional write took place, and the store's revision after it.
type Outcome struct {
	Done     bool
	Revision int64
}

// A Put writes a key if it was last changed at Revision, or with 0 if it doesn't exist.
type Put struct {
	Key      string
	Value    []byte
	Revision int64
	TTL      time.Duration
	// Headroom makes the request that many bytes larger than what it stores.
	Headroom int
	// Deleting says that the write is a step in deleting its object. A Keelson store takes it even at its quota.
	Deleting bool
}

// overdraftTries is more than one because another write may raise the store's alarm just ahead of an overdraft.
const overdraftTries = 3

// Put sends a write, once there is room for it as far as compaction can make any.
func (s *Store) Put(ctx context.Context, p Put) (Outcome, error) {
	if s.space != nil {
		const overhead = 64 // of a version, in the store's count
		s.space.spend(ctx, int64(len(p.Key)+len(p.Value)+overhead))
	}
	outcome, err := s.put(ctx, p)
	if IsFull(err) && s.space != nil {
		s.Relieve(ctx)
		outcome, err = s.put(ctx, p)
	}
	for try := 0; p.Deleting && IsFull(err) && try < overdraftTries; try++ {
		s.Relieve(ctx)
		outcome, err = s.put(ctx, p, store.Overdraft([]byte(p.Key)))
	}
	return outcome, err
}

func (s *Store) put(ctx context.Context, p Put, conditions ...*pb.Compare) (Outcome, error) {
	put := &pb.PutRequest{Key: []byte(p.Key), Value: p.Value}
	txn := ifAt(put.Key, p.Revision, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: put}})
	txn.Compare = append(txn.Compare, conditions...)
	if p.Headroom > 0 {
		// A store doesn't tell its limit, so the headroom travels along: as the end of a range that holds only this key.
		padding := &pb.RangeRequest{Key: put.Key, RangeEnd: append([]byte(p.Key), make([]byte, p.Headroom)...), CountOnly: true}
		txn.Failure = []*pb.RequestOp{{Request: &pb.RequestOp_RequestRange{RequestRange: padding}}}
	}
	for retried := false; ; retried = true {
		if p.TTL > 0 {
			var err error
			if put.Lease, err = s.leases.take(ctx, s.backend, p.TTL); err != nil {
				return Outcome{}, err
			}
		}
		outcome, err := s.send(ctx, txn)
		if retried || !is(err, rpctypes.ErrLeaseNotFound) {
			return outcome, err
		}
		s.leases.forget(put.Lease)
	}
}

// Delete removes a key if it was last changed at the given revision.
func (s *Store) Delete(ctx context.Context, key string, revision int64) (Outcome, error) {
	del := &pb.DeleteRangeRequest{Key: []byte(key)}
	return s.send(ctx, ifAt(del.Key, revision, &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: del}}))
}

func ifAt(key []byte, revision int64, op *pb.RequestOp) *pb.TxnRequest {
	return &pb.TxnRequest{
		Compare: []*pb.Compare{{Key: key, Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}},
		Success: []*pb.RequestOp{op},
	}
}

func (s *Store) send(ctx context.Context, txn *pb.TxnRequest) (Outcome, error) {
	answer, err := s.backend.Txn(ctx, txn)
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{Done: answer.Succeeded, Revision: answer.Header.Revision}, nil
}

// prefixEnd returns the first key after a folder, whose name ends in a slash.
func prefixEnd(folder string) []byte {
	end := []byte(folder)
	end[len(end)-1]++
	return end
}

// IsCompacted reports whether a read failed because its revision is gone.
func IsCompacted(err error) bool { return is(err, rpctypes.ErrCompacted) }

// IsFull reports whether the store refused a write for want of space.
func IsFull(err error) bool { return is(err, rpctypes.ErrNoSpace) }

// IsBusy reports whether the store refused a write because it has too many in progress, or too little memory.
func IsBusy(err error) bool { return is(err, rpctypes.ErrTooManyRequests) }

// IsRefusal reports whether a write that failed is known not to have taken place. After any other error it may have.
func IsRefusal(err error) bool {
	return IsTooLarge(err) || IsFull(err) || IsBusy(err) || errors.Is(err, ErrUnavailable)
}

// IsTooLarge reports whether the store refused a write for its size.
func IsTooLarge(err error) bool {
	// Far past the limit, gRPC refuses the message before the store sees it.
	return is(err, rpctypes.ErrRequestTooLarge) || status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max")
}

// is matches both forms of an etcd error: a member's gRPC status, and the client's own type.
func is(err, target error) bool { return err != nil && errors.Is(rpctypes.Error(err), target) }
