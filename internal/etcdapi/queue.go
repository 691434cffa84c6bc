package etcdapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/watch"
)

// sessionTTL is that of the lease that a caller gets if it brings none, in seconds.
const sessionTTL = 60

// leaveAtStop is how long a member that stops tries to take a waiter out of its queue. It may have no quorum.
const leaveAtStop = 1500 * time.Millisecond

var errSessionExpired = errors.New("mutex: session is expired")

// queue is what locks and elections are made of: a key for each lease under one name, served
// in order of creation. clientv3's concurrency package lays it out alike, so the two exclude each other.
type queue struct {
	*Server
	prefix, end []byte
}

func (s *Server) queue(name []byte) queue {
	return queue{s, slices.Concat(name, []byte{'/'}), slices.Concat(name, []byte{'/' + 1})}
}

// reachHead joins the queue and waits until all who came earlier have left.
func (q queue) reachHead(ctx context.Context, lease int64, value []byte) (place *mvccpb.KeyValue, header *pb.ResponseHeader, err error) {
	// Joining is seen through, so that a caller who goes meanwhile is sure to be taken out again.
	place, joined, err := q.join(context.WithoutCancel(ctx), lease, value)
	if err != nil {
		return nil, nil, err
	}
	holds := !joined // One who asks again may be at the head, and must stay there.
	err = q.whileServing(ctx, q.member.Following, func(ctx context.Context) (err error) {
		header, err = q.awaitTurn(ctx, place, func() { holds = false })
		return err
	})
	stopped := errors.Is(err, rpctypes.ErrGRPCStopped)
	if err != nil && !holds && (stopped || ctx.Err() != nil) { // The caller has gone or is sent away, and must not hold up the others.
		leaving := context.WithoutCancel(ctx)
		if stopped {
			var cancel context.CancelFunc
			leaving, cancel = context.WithTimeout(leaving, leaveAtStop)
			defer cancel()
		}
		_, _ = q.ifStillHeld(leaving, place.Key, place.CreateRevision, deleteOp(place.Key)) // Else its lease ends it.
	}
	return place, header, err
}

// join returns the lease's key, which keeps its place if it has one.
func (q queue) join(ctx context.Context, lease int64, value []byte) (place *mvccpb.KeyValue, isNew bool, err error) {
	if lease == 0 {
		granted, err := q.member.LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: sessionTTL})
		if err != nil {
			return nil, false, err
		}
		lease = granted.ID
	}
	key := fmt.Appendf(nil, "%s%x", q.prefix, lease)
	put := putOp(&pb.PutRequest{Key: key, Value: value, Lease: lease})
	read := &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: key}}}
	holdsValue := &pb.Compare{Key: key, Target: pb.Compare_VALUE, TargetUnion: &pb.Compare_Value{Value: value}}
	resp, err := q.member.Txn(ctx, &pb.TxnRequest{Compare: []*pb.Compare{holdsValue}, Success: []*pb.RequestOp{read}, Failure: []*pb.RequestOp{put, read}})
	if err != nil {
		return nil, false, err
	}
	place = resp.Responses[len(resp.Responses)-1].GetResponseRange().Kvs[0]
	return place, !resp.Succeeded && place.Version == 1, nil
}

func (q queue) awaitTurn(ctx context.Context, place *mvccpb.KeyValue, waits func()) (*pb.ResponseHeader, error) {
	for {
		resp, err := q.member.Range(ctx, &pb.RangeRequest{
			Key: q.prefix, RangeEnd: q.end, KeysOnly: true, MaxCreateRevision: place.CreateRevision,
			SortTarget: pb.RangeRequest_CREATE, SortOrder: pb.RangeRequest_DESCEND, Limit: 2,
		})
		switch {
		case err != nil:
			return nil, err
		case len(resp.Kvs) == 0 || resp.Kvs[0].CreateRevision != place.CreateRevision:
			return nil, errSessionExpired
		case len(resp.Kvs) == 1:
			return resp.Header, nil
		}
		waits()
		ahead := watch.Options{Key: resp.Kvs[1].Key, Start: resp.Header.Revision + 1, NoPut: true}
		if _, err := q.awaitEvents(ctx, ahead); err != nil {
			return nil, err
		}
	}
}

// head returns the first in the queue, if any, at a revision or, for 0, now.
func (q queue) head(ctx context.Context, revision int64) (*pb.RangeResponse, error) {
	return q.member.Range(ctx, &pb.RangeRequest{
		Key: q.prefix, RangeEnd: q.end, Revision: revision, SortTarget: pb.RangeRequest_CREATE, SortOrder: pb.RangeRequest_ASCEND, Limit: 1,
	})
}

// awaitEvents returns the first events that o selects, or none if they have been compacted.
func (s *Server) awaitEvents(ctx context.Context, o watch.Options) ([]*watch.Event, error) {
	subscription := s.member.Watch(o)
	defer subscription.Close()
	batch, err := subscription.Next(ctx)
	if _, compacted := errors.AsType[*watch.CompactedError](err); compacted {
		return nil, nil
	}
	return batch.Events, err
}

// ifStillHeld runs op if key is the one that was created at a revision.
func (s *Server) ifStillHeld(ctx context.Context, key []byte, created int64, op *pb.RequestOp) (*pb.TxnResponse, error) {
	same := &pb.Compare{Key: key, Target: pb.Compare_CREATE, TargetUnion: &pb.Compare_CreateRevision{CreateRevision: created}}
	return s.member.Txn(ctx, &pb.TxnRequest{Compare: []*pb.Compare{same}, Success: []*pb.RequestOp{op}})
}

func putOp(r *pb.PutRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: r}}
}

func deleteOp(key []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: key}}}
}
