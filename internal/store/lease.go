package store

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/machine"
)

// LeaseGrant creates a lease. A TTL too short to outlast an election is raised.
func (m *Member) LeaseGrant(ctx context.Context, r *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	if r.TTL > machine.MaxLeaseTTL {
		return nil, rpctypes.ErrGRPCLeaseTTLTooLarge
	}
	grant := &pb.LeaseGrantRequest{ID: r.ID, TTL: max(r.TTL, int64(math.Ceil(1.5*m.cfg.ElectionTimeout.Seconds())))}
	for grant.ID == 0 {
		grant.ID = rand.Int64()
	}
	return write[*pb.LeaseGrantResponse](ctx, m, machine.LeaseGrant, grant)
}

// LeaseRevoke ends a lease and deletes its keys.
func (m *Member) LeaseRevoke(ctx context.Context, r *pb.LeaseRevokeRequest) (*pb.LeaseRevokeResponse, error) {
	return write[*pb.LeaseRevokeResponse](ctx, m, machine.LeaseRevoke, r)
}

// LeaseRenew restarts a lease's time, at no cost to any disk. As on etcd's keep-alive
// stream, a lease that is gone gets a TTL of 0 and no error. Its keys are then gone too.
func (m *Member) LeaseRenew(ctx context.Context, r *pb.LeaseKeepAliveRequest) (*pb.LeaseKeepAliveResponse, error) {
	return m.BeginLeaseRenew(ctx, r)()
}

// BeginLeaseRenew starts LeaseRenew, and returns the function that waits for its
// answer. Renewals that are begun close together share their round trips.
func (m *Member) BeginLeaseRenew(ctx context.Context, r *pb.LeaseKeepAliveRequest) (wait func() (*pb.LeaseKeepAliveResponse, error)) {
	if err := m.Authorize(ctx, r); err != nil {
		return func() (*pb.LeaseKeepAliveResponse, error) { return nil, err }
	}
	header := m.Header() // Taken first: the lease was alive at this revision.
	renewal := m.lessor.BeginRenewal(machine.LeaseID(r.ID))
	return func() (*pb.LeaseKeepAliveResponse, error) {
		ttl, err := renewal.Wait(ctx)
		if err != nil {
			return nil, err
		}
		if ttl == 0 {
			header = m.Header() // It is gone at this one.
		}
		return &pb.LeaseKeepAliveResponse{Header: header, ID: r.ID, TTL: int64(ttl / time.Second)}, nil
	}
}

// LeaseTimeToLive describes a lease. One that is gone has a TTL of -1.
func (m *Member) LeaseTimeToLive(ctx context.Context, r *pb.LeaseTimeToLiveRequest) (*pb.LeaseTimeToLiveResponse, error) {
	if err := m.Authorize(ctx, r); err != nil {
		return nil, err
	}
	state, err := m.lessor.Describe(ctx, machine.LeaseID(r.ID), r.Keys)
	if err != nil {
		return nil, err
	}
	if err := m.authorizeKeys(ctx, state.Keys); err != nil { // The leader may know of keys that this member has yet to apply.
		return nil, err
	}
	return &pb.LeaseTimeToLiveResponse{Header: m.Header(), ID: r.ID, TTL: state.Left, GrantedTTL: state.TTL, Keys: state.Keys}, nil
}

// LeaseLeases lists the leases, the one that runs out first at the head.
func (m *Member) LeaseLeases(ctx context.Context, r *pb.LeaseLeasesRequest) (*pb.LeaseLeasesResponse, error) {
	if err := m.Linearize(ctx); err != nil {
		return nil, err
	}
	if err := m.Authorize(ctx, r); err != nil {
		return nil, err
	}
	leases, left := m.storage.Machine.Leases(), m.lessor.Remaining()
	slices.SortStableFunc(leases, func(a, b machine.Lease) int { return cmp.Compare(left[a.ID], left[b.ID]) })
	resp := &pb.LeaseLeasesResponse{Header: m.Header()}
	for _, l := range leases {
		resp.Leases = append(resp.Leases, &pb.LeaseStatus{ID: int64(l.ID)})
	}
	return resp, nil
}
