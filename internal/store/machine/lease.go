package machine

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// MaxLeaseTTL is etcd's, in seconds.
const MaxLeaseTTL = 9_000_000_000

// LeaseID names a lease. On a key, 0 means none.
type LeaseID int64

// Lease is what is replicated of a lease. When it runs out is not: the machine has no clock.
type Lease struct {
	ID      LeaseID
	TTL     int64
	granted LogIndex // The index of the entry that made it.
}

type lease struct {
	Lease
	keys map[string]struct{}
}

func (l *lease) attach(key string) {
	if l.keys == nil {
		l.keys = map[string]struct{}{}
	}
	l.keys[key] = struct{}{}
}

func (l *lease) sortedKeys() (keys [][]byte) {
	for _, key := range slices.Sorted(maps.Keys(l.keys)) {
		keys = append(keys, []byte(key))
	}
	return keys
}

func encodeInt[T ~int64](n T) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// LeasesIn visits the leases of a view.
func LeasesIn(view *mvcc.View, visit func(Lease) error) error {
	return view.Records(leaseTable, func(id, data []byte) error {
		if len(id) != 8 || len(data) != 16 {
			return errors.New("malformed record of a lease")
		}
		return visit(Lease{LeaseID(binary.BigEndian.Uint64(id)), int64(binary.BigEndian.Uint64(data)), LogIndex(binary.BigEndian.Uint64(data[8:]))})
	})
}

// Leases returns all leases in order of ID.
func (m *Machine) Leases() []Lease {
	m.mu.RLock()
	all := make([]Lease, 0, len(m.leases))
	for _, l := range m.leases {
		all = append(all, l.Lease)
	}
	m.mu.RUnlock()
	slices.SortFunc(all, func(a, b Lease) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// LeaseGranted returns the index of the entry that made a lease, or 0 if it is gone.
func (m *Machine) LeaseGranted(id LeaseID) LogIndex {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if l := m.leases[id]; l != nil {
		return l.granted
	}
	return 0
}

// LeaseKeys returns the keys attached to a lease, in order.
func (m *Machine) LeaseKeys(id LeaseID) [][]byte {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if l := m.leases[id]; l != nil {
		return l.sortedKeys()
	}
	return nil
}

// AddLease creates a lease.
func (b *Batch) AddLease(l Lease) {
	l.granted = b.entry.Index
	b.w.SetRecord(leaseTable, encodeInt(l.ID), binary.BigEndian.AppendUint64(encodeInt(l.TTL), uint64(l.granted)))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leases[l.ID] = &lease{Lease: l}
}

func (b *Batch) leaseGrant(r *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	if b.leases[LeaseID(r.ID)] != nil {
		return nil, rpctypes.ErrGRPCLeaseExist
	}
	b.AddLease(Lease{ID: LeaseID(r.ID), TTL: r.TTL})
	return &pb.LeaseGrantResponse{Header: b.header(), ID: r.ID, TTL: r.TTL}, nil
}

func (b *Batch) leaseRevoke(r *pb.LeaseRevokeRequest) (*pb.LeaseRevokeResponse, error) {
	l := b.leases[LeaseID(r.ID)]
	if l == nil {
		return nil, rpctypes.ErrGRPCLeaseNotFound
	}
	for _, key := range l.sortedKeys() {
		b.w.Delete(key)
	}
	b.w.DeleteRecord(leaseTable, encodeInt(r.ID))
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.leases, LeaseID(r.ID))
	return &pb.LeaseRevokeResponse{Header: b.header()}, nil
}

// leaseExpire spares a lease that was granted anew, under the same ID, while the command was on its way.
func (b *Batch) leaseExpire(r *pb.LeaseRevokeRequest) (*pb.LeaseRevokeResponse, error) {
	if l := b.leases[LeaseID(r.ID)]; l != nil && l.granted > b.command.AsOf {
		return nil, rpctypes.ErrGRPCLeaseNotFound
	}
	return b.leaseRevoke(r)
}

func (b *Batch) moveKey(key []byte, from, to LeaseID) {
	if from == to {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := b.leases[from]; l != nil {
		delete(l.keys, string(key))
	}
	if l := b.leases[to]; l != nil {
		l.attach(string(key))
	}
}
