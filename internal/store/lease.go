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

	"github.com/keelson/keelson/internal/store/expiry"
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

// LeaseRenew restarts a lease's time, at no cost to any disk. As on etcd's
// keep-alive stream, a lease that is gone gets a TTL of 0 and no error.
func (m *Member) LeaseRenew(ctx context.Context, r *pb.LeaseKeepAliveRequest) (*pb.LeaseKeepAliveResponse, error) {
	if err := m.Authorize(ctx, r); err != nil {
		return nil, err
	}
	header := m.Header() // Taken first: the lease was alive at this revision.
	ttl, err := askLeader(ctx, m, methodRenew, r.ID, m.renewAsLeader)
	if err != nil {
		return nil, err
	}
	return &pb.LeaseKeepAliveResponse{Header: header, ID: r.ID, TTL: int64(ttl / time.Second)}, nil
}

// LeaseTimeToLive describes a lease. One that is gone has a TTL of -1.
func (m *Member) LeaseTimeToLive(ctx context.Context, r *pb.LeaseTimeToLiveRequest) (*pb.LeaseTimeToLiveResponse, error) {
	if err := m.Authorize(ctx, r); err != nil {
		return nil, err
	}
	state, err := askLeader(ctx, m, methodTimeToLive, leaseQuery{r.ID, r.Keys}, m.describeAsLeader)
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
	leases, left := m.machine.Leases(), m.leases.All()
	slices.SortStableFunc(leases, func(a, b machine.Lease) int { return cmp.Compare(left[a.ID], left[b.ID]) })
	resp := &pb.LeaseLeasesResponse{Header: m.Header()}
	for _, l := range leases {
		resp.Leases = append(resp.Leases, &pb.LeaseStatus{ID: l.ID})
	}
	return resp, nil
}

// renewAsLeader acknowledges a renewal once a quorum has it in memory, so that the next leader is sure to find it.
func (m *Member) renewAsLeader(ctx context.Context, id int64) (time.Duration, error) {
	s, err := m.leadingLeases(ctx)
	if err != nil {
		return 0, err
	}
	ttl := m.leases.Renew(id)
	if ttl == 0 { // A follower may have applied the grant before this member.
		if err := m.confirmLeading(ctx, s); err != nil {
			return 0, err
		}
		if ttl = m.leases.Renew(id); ttl == 0 {
			return 0, nil
		}
	}
	_, err = callQuorum(ctx, m, s, methodRenewed, renewal{s.term, expiry.Remaining{id: ttl}, m.machine.LeaseGranted(id)}, func([]struct{}) bool { return true })
	return ttl, err
}

type leaseQuery struct {
	ID   int64 `json:"id"`
	Keys bool  `json:"keys"`
}

type leaseState struct {
	Left int64    `json:"left"`
	TTL  int64    `json:"ttl"`
	Keys [][]byte `json:"keys"`
}

func (m *Member) describeAsLeader(ctx context.Context, q leaseQuery) (leaseState, error) {
	s, err := m.leadingLeases(ctx)
	if err == nil {
		err = m.confirmLeading(ctx, s)
	}
	left, ttl, ok := m.leases.Left(q.ID)
	if err != nil || !ok {
		return leaseState{Left: -1}, err
	}
	state := leaseState{Left: int64(left / time.Second), TTL: int64(ttl / time.Second)}
	if q.Keys {
		state.Keys = m.machine.LeaseKeys(q.ID)
	}
	return state, nil
}
