package storage

import (
	"context"
	"maps"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// Keys written close together share a lease, so that an Event costs one write and not two.
const (
	maxLeaseReuse = time.Minute
	maxLeaseKeys  = 1000 // so that one expiry is a small write
)

type leasePool struct {
	mu    sync.Mutex
	byTTL map[time.Duration]sharedLease
}

type sharedLease struct {
	id    int64
	until time.Time // when it stops taking keys
	keys  int
}

// take returns a lease that lasts for ttl at least, and at most 5% longer.
func (p *leasePool) take(ctx context.Context, backend Backend, ttl time.Duration) (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	lease := p.byTTL[ttl]
	if now.After(lease.until) || lease.keys >= maxLeaseKeys {
		reuse := min(maxLeaseReuse, ttl/20)
		seconds := int64((ttl + reuse + time.Second - 1) / time.Second)
		granted, err := backend.LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: seconds})
		if err != nil {
			return 0, err
		}
		lease = sharedLease{id: granted.ID, until: now.Add(reuse)}
	}
	lease.keys++
	p.byTTL[ttl] = lease
	return lease.id, nil
}

// forget drops a lease that someone revoked, or that a restored store never had.
func (p *leasePool) forget(id int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.byTTL, func(_ time.Duration, lease sharedLease) bool { return lease.id == id })
}
