package snapshot

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/snapshot/bolt"
	"github.com/keelson/keelson/internal/store/machine"
)

// Auth is a snapshot's users, roles and settings of authentication: its records by bucket and key.
type Auth map[string]map[string][]byte

// Auth reads the users and roles.
func (f *File) Auth() (Auth, error) {
	auth := Auth{}
	for _, bucket := range []string{authBucket, rolesBucket, usersBucket} {
		auth[bucket] = map[string][]byte{}
		err := f.db.Each(bucket, func(key, value []byte) error {
			auth[bucket][string(key)] = slices.Clone(value)
			return nil
		})
		if err != nil {
			return nil, f.unusable(err)
		}
	}
	return auth, nil
}

// Leases returns each lease's TTL in seconds, by its ID.
func (f *File) Leases() (map[int64]int64, error) {
	leases := map[int64]int64{}
	return leases, f.db.Each(leaseBucket, func(_, value []byte) error {
		lease, err := decodeLease(value)
		leases[int64(lease.ID)] = lease.TTL
		return err
	})
}

// Versions visits all versions in order of revision. A deletion has Version 0. visit may keep kv.
func (f *File) Versions(visit func(kv *mvccpb.KeyValue) error) error { return f.versions(visit) }

// Content is a store at one revision, without its history.
type Content struct {
	Revision int64
	// Keys visits the keys in order of ModRevision. It is called twice.
	Keys   func(visit func(*mvccpb.KeyValue) error) error
	Leases map[int64]int64
	Auth   Auth
}

// Write writes the content as a snapshot.
func (c Content) Write(to io.Writer) error {
	fills := map[string]func(putter) error{
		keyBucket:   c.putKeys,
		leaseBucket: c.putLeases,
		metaBucket:  func(put putter) error { return putPosition(put, []uint64{1}, 1, 1, c.Revision) },
	}
	for _, bucket := range []string{authBucket, rolesBucket, usersBucket} {
		fills[bucket] = func(put putter) error { return putSorted(put, c.Auth[bucket]) }
	}
	plan, err := bolt.Measure(layOut(fills))
	if err != nil {
		return err
	}
	return writeSummed(to, plan)
}

func (c Content) putKeys(put putter) error {
	return putVersions(context.Background(), put, c.Revision, func(visit func(*mvccpb.KeyValue, int64) error) error {
		var revision, step int64
		return c.Keys(func(kv *mvccpb.KeyValue) error {
			if step++; kv.ModRevision != revision {
				revision, step = kv.ModRevision, 0
			}
			return visit(kv, step)
		})
	})
}

func (c Content) putLeases(put putter) error {
	records := map[string][]byte{}
	for id, ttl := range c.Leases {
		key, value, err := encodeLease(machine.Lease{ID: machine.LeaseID(id), TTL: ttl})
		if err != nil {
			return err
		}
		records[string(key)] = value
	}
	return putSorted(put, records)
}

func putSorted(put putter, records map[string][]byte) (err error) {
	for _, key := range slices.Sorted(maps.Keys(records)) {
		err = errors.Join(err, put([]byte(key), records[key]))
	}
	return err
}
