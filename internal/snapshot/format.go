// Package snapshot saves and restores backups in etcd's format: a bbolt database, and then its SHA-256.
//
//   - It writes the layout of etcd 3.5, which 3.4 to 3.7 all restore, and reads those of 3.4 to 3.7.
//   - Keys with their history, leases, users and roles travel. Members and alarms don't.
//   - A file or a data directory gets its name only when it is whole and on the disk.
//   - Values are streamed. Memory grows only with the number of keys and versions.
package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/machine"
)

// etcd's buckets.
const (
	authBucket  = "auth"
	rolesBucket = "authRoles"
	usersBucket = "authUsers"
	keyBucket   = "key"
	leaseBucket = "lease"
	metaBucket  = "meta"
)

// The keys of authBucket and metaBucket.
const (
	authEnabledKey      = "authEnabled"
	authRevisionKey     = "authRevision"
	confStateKey        = "confState"
	consistentIndexKey  = "consistent_index"
	finishedCompactKey  = "finishedCompactRev"
	scheduledCompactKey = "scheduledCompactRev"
	storageVersionKey   = "storageVersion"
	termKey             = "term"
)

const (
	// A key of keyBucket is a revision, '_', the step within it, and for a deletion 't'.
	positionLen     = 8 + 1 + 8
	tombstoneSuffix = 't'
	// maxRevision leaves room to count on, after any bump.
	maxRevision = 1 << 61
)

// Progress is told how many of how many bytes are done. It may be nil.
type Progress func(done, total int64)

func (p Progress) report(done, total int64) {
	if p != nil {
		p(done, total)
	}
}

func encodeNumber(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func encodePosition(revision, step int64) []byte { return appendPosition(nil, revision, step) }

func appendPosition(b []byte, revision, step int64) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(revision))
	return binary.BigEndian.AppendUint64(append(b, '_'), uint64(step))
}

func decodePosition(b []byte) (revision int64, deletion bool, err error) {
	deletion = len(b) == positionLen+1 && b[positionLen] == tombstoneSuffix
	if len(b) != positionLen && !deletion || b[8] != '_' || binary.BigEndian.Uint64(b) > maxRevision {
		return 0, false, fmt.Errorf("%x is not a revision", b)
	}
	return int64(binary.BigEndian.Uint64(b)), deletion, nil
}

// encodeVersion takes a version as the store has it, where a deletion has Version 0, and reuses the room of key and value.
// It writes what proto.Marshal would, without its reflection, which would be most of what a snapshot of small values costs.
func encodeVersion(key, value []byte, kv *mvccpb.KeyValue, step int64) (_, _ []byte) {
	key, value = appendPosition(key[:0], kv.ModRevision, step), appendBytesField(value[:0], 1, kv.Key)
	if kv.Version == 0 {
		return append(key, tombstoneSuffix), value
	}
	value = appendIntField(value, 2, kv.CreateRevision)
	value = appendIntField(value, 3, kv.ModRevision)
	value = appendIntField(value, 4, kv.Version)
	return key, appendIntField(appendBytesField(value, 5, kv.Value), 6, kv.Lease)
}

func appendBytesField(b []byte, field protowire.Number, data []byte) []byte {
	if len(data) == 0 {
		return b
	}
	return protowire.AppendBytes(protowire.AppendTag(b, field, protowire.BytesType), data)
}

func appendIntField(b []byte, field protowire.Number, n int64) []byte {
	if n == 0 {
		return b
	}
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), uint64(n))
}

// decodeVersion reverses encodeVersion. An entry that only raises the revision comes back without a Key.
func decodeVersion(key, value []byte) (*mvccpb.KeyValue, error) {
	revision, deletion, err := decodePosition(key)
	if err != nil {
		return nil, err
	}
	kv := &mvccpb.KeyValue{}
	if err := proto.Unmarshal(value, kv); err != nil {
		return nil, fmt.Errorf("revision %d: %w", revision, err)
	}
	switch {
	case deletion || len(value) == 0:
		return &mvccpb.KeyValue{Key: kv.Key, ModRevision: revision}, nil
	case len(kv.Key) == 0 || kv.ModRevision != revision || kv.Version < 1 || kv.CreateRevision > revision:
		return nil, fmt.Errorf("the entry of revision %d contradicts itself", revision)
	}
	return kv, nil
}

// leaseRecord stands in for etcd's record of a lease, whose type isn't public. Fields 1 and 2 of that are the ID and the whole TTL.
type leaseRecord = pb.LeaseCheckpoint

func encodeLease(l machine.Lease) (key, value []byte, err error) {
	value, err = proto.Marshal(&leaseRecord{ID: int64(l.ID), Remaining_TTL: l.TTL})
	return encodeNumber(uint64(l.ID)), value, err
}

func decodeLease(value []byte) (machine.Lease, error) {
	var r leaseRecord
	if err := proto.Unmarshal(value, &r); err != nil || r.ID == 0 || r.Remaining_TTL < 0 || r.Remaining_TTL > machine.MaxLeaseTTL {
		return machine.Lease{}, errors.New("the record of a lease is malformed")
	}
	return machine.Lease{ID: machine.LeaseID(r.ID), TTL: r.Remaining_TTL}, nil
}
