package etcdapi

import (
	"context"
	"errors"
	"io"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/wake"
)

type leaseService struct {
	pb.UnsafeLeaseServer
	*Server
}

func (s leaseService) LeaseGrant(ctx context.Context, r *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	return s.member.LeaseGrant(ctx, r)
}

func (s leaseService) LeaseRevoke(ctx context.Context, r *pb.LeaseRevokeRequest) (*pb.LeaseRevokeResponse, error) {
	return s.member.LeaseRevoke(ctx, r)
}

func (s leaseService) LeaseTimeToLive(ctx context.Context, r *pb.LeaseTimeToLiveRequest) (*pb.LeaseTimeToLiveResponse, error) {
	return s.member.LeaseTimeToLive(ctx, r)
}

func (s leaseService) LeaseLeases(ctx context.Context, r *pb.LeaseLeasesRequest) (*pb.LeaseLeasesResponse, error) {
	return s.member.LeaseLeases(ctx, r)
}

// maxPendingRenewals is how many renewals of one stream may be unanswered. Past that, the stream isn't read.
const maxPendingRenewals = 16 << 10

// pendingRenewal waits for the next answer on a stream. It returns io.EOF once the client has finished sending.
type pendingRenewal func() (*pb.LeaseKeepAliveResponse, error)

// LeaseKeepAlive begins each renewal as it arrives, and answers in order. A client keeps
// all its leases on one stream, and one round trip for each would let most of them expire.
func (s leaseService) LeaseKeepAlive(stream pb.Lease_LeaseKeepAliveServer) error {
	ctx := stream.Context()
	pending, places := wake.NewQueue[pendingRenewal](), make(chan struct{}, maxPendingRenewals)
	go s.beginRenewals(stream, pending, places)
	for {
		select {
		case <-pending.Ready:
		case <-ctx.Done():
			return ctx.Err()
		}
		for _, wait := range pending.TakeAll() {
			resp, err := wait()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if err := stream.Send(resp); err != nil {
				return err
			}
			<-places
		}
	}
}

// beginRenewals has a goroutine of its own, since no context of ours can interrupt Recv.
func (s leaseService) beginRenewals(stream pb.Lease_LeaseKeepAliveServer, pending *wake.Queue[pendingRenewal], places chan<- struct{}) {
	for ctx := stream.Context(); ctx.Err() == nil; {
		r, err := stream.Recv()
		if err != nil {
			pending.Put(func() (*pb.LeaseKeepAliveResponse, error) { return nil, err })
			return
		}
		select {
		case places <- struct{}{}:
			pending.Put(s.member.BeginLeaseRenew(ctx, r))
		case <-ctx.Done():
		}
	}
}
