package mvcc

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// The first byte of a key names its space. Changes are in order of revision, so that they only ever grow at the end.
const (
	spaceChanges = 'c' // position → the version and its key
	spaceRecords = 'r' // table, name → a record of the state machine
	spaceValues  = 'v' // position → the value; only in copies, since values have files of their own
)

// Table is a group of unversioned records that are stored beside the keys.
type Table byte

// revisionsTable holds one record: the current and the compacted revision.
const revisionsTable Table = 0

// versionOverhead is what a version is charged beyond its key and value.
const versionOverhead = 48

// A Revision numbers a transaction that changed keys. The empty store is at revision 1.
type Revision int64

// position orders changes: by revision, then by their order in the transaction.
type position struct {
	revision Revision
	step     int64
}

func (p position) compare(q position) int {
	if p.revision != q.revision {
		return cmp.Compare(p.revision, q.revision)
	}
	return cmp.Compare(p.step, q.step)
}

func (p position) appendKey(b []byte, space byte) []byte {
	b = binary.BigEndian.AppendUint64(append(b, space), uint64(p.revision))
	return binary.BigEndian.AppendUint32(b, uint32(p.step))
}

const positionKeyLen = 1 + 8 + 4

func parsePosition(key []byte) position {
	return position{Revision(binary.BigEndian.Uint64(key[1:])), int64(binary.BigEndian.Uint32(key[9:]))}
}

func recordKey(t Table, name []byte) []byte { return append([]byte{spaceRecords, byte(t)}, name...) }

func appendChange(b, key []byte, v version) []byte {
	for _, n := range [...]int64{int64(v.created), v.number, v.lease, int64(v.size)} {
		b = binary.AppendVarint(b, n)
	}
	return append(b, key...)
}

// parseChange returns a key that points into data.
func parseChange(at, data []byte) (key []byte, v version, err error) {
	if len(at) != positionKeyLen {
		return nil, v, fmt.Errorf("malformed change at %x", at)
	}
	var size int64
	for _, field := range [...]*int64{(*int64)(&v.created), &v.number, &v.lease, &size} {
		n, width := binary.Varint(data)
		if width <= 0 {
			return nil, v, fmt.Errorf("malformed change at %x", at)
		}
		*field, data = n, data[width:]
	}
	p := parsePosition(at)
	v.revision, v.step, v.size = p.revision, uint32(p.step), uint32(size)
	return data, v, nil
}

func (v version) cost(keyLen int) int64 { return int64(keyLen) + int64(v.size) + versionOverhead }

func (v version) keyValue(key []byte) *mvccpb.KeyValue {
	kv := &mvccpb.KeyValue{Key: key}
	v.describe(kv)
	return kv
}

func (v version) describe(kv *mvccpb.KeyValue) {
	kv.CreateRevision, kv.ModRevision, kv.Version, kv.Lease = int64(v.created), int64(v.revision), v.number, v.lease
}
