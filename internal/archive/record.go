package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// A segment's blocks hold records. Each is its kind, six varints, and then a key and a value after their lengths.
type record struct {
	kind recordKind
	time stamp
	// revision is a change's own. In a record of leases it is the last revision before they were sampled.
	revision int64
	// A deletion has version 0. A record of leases has the lease's TTL there.
	created, version, lease int64
	// step counts the changes of one revision.
	step       int64
	key, value []byte
}

type recordKind byte

const (
	changeRecord recordKind = iota + 1
	leaseGranted
	leaseEnded
	// leasesReset comes before a list of all leases.
	leasesReset
)

func (r *record) numbers() [6]*int64 {
	return [...]*int64{(*int64)(&r.time), &r.revision, &r.created, &r.version, &r.lease, &r.step}
}

func (r record) appendTo(b []byte) []byte {
	b = append(b, byte(r.kind))
	for _, n := range r.numbers() {
		b = binary.AppendVarint(b, *n)
	}
	b = append(binary.AppendVarint(b, int64(len(r.key))), r.key...)
	return append(binary.AppendVarint(b, int64(len(r.value))), r.value...)
}

var errMalformed = errors.New("a record is malformed")

// eachRecord visits records that point into the block.
func eachRecord(b []byte, visit func(*record) error) error {
	whole := true
	number := func() int64 {
		n, size := binary.Varint(b)
		whole, b = whole && size > 0, b[max(size, 0):]
		return n
	}
	text := func() (text []byte) {
		if n := number(); n < 0 || n > int64(len(b)) {
			whole = false
		} else {
			text, b = b[:n], b[n:]
		}
		return text
	}
	for r := new(record); len(b) > 0; {
		r.kind, b = recordKind(b[0]), b[1:]
		for _, n := range r.numbers() {
			*n = number()
		}
		if r.key, r.value = text(), text(); !whole || r.kind < changeRecord || r.kind > leasesReset {
			return errMalformed
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

func recordOf(kv *mvccpb.KeyValue) record {
	return record{kind: changeRecord, revision: kv.ModRevision, created: kv.CreateRevision, version: kv.Version, lease: kv.Lease, key: kv.Key, value: kv.Value}
}

// keyValue copies a change out of its block.
func (r *record) keyValue() *mvccpb.KeyValue {
	return &mvccpb.KeyValue{Key: slices.Clone(r.key), Value: slices.Clone(r.value), CreateRevision: r.created, ModRevision: r.revision, Version: r.version, Lease: r.lease}
}

// folderOf returns a key up to and with its last slash.
func folderOf(key []byte) []byte { return key[:bytes.LastIndexByte(key, '/')+1] }

// blockBytes trades how well a block packs against how much must be unpacked to find one key.
const blockBytes = 512 << 10

// A batch is records on their way into a segment. They share their keys and values with the watch's events, which never change.
type batch struct {
	records []record
	size    int
}

func (b *batch) add(r record) {
	b.records, b.size = append(b.records, r), b.size+len(r.key)+len(r.value)
}

// writeTo ends a block only between two revisions.
func (b *batch) writeTo(w *pieceWriter) error {
	var (
		plain = make([]byte, 0, min(b.size+b.size/8, blockBytes+blockBytes/8))
		sums  []uint32
	)
	for i, r := range b.records {
		if plain = r.appendTo(plain); r.kind == changeRecord {
			sums = append(sums, checksum(r.key), checksum(folderOf(r.key)))
		}
		if i+1 < len(b.records) && (len(plain) < blockBytes || b.records[i+1].step != 0) {
			continue
		}
		slices.Sort(sums)
		keys, _ := binary.Append(nil, binary.LittleEndian, slices.Compact(sums)) // Numbers always encode.
		if err := w.add(plain, keys); err != nil {
			return err
		}
		plain, sums = plain[:0], sums[:0]
	}
	return nil
}

// mayHold reports whether a block may change a key, or a key of a folder, with one of these checksums.
func (b block) mayHold(sums map[uint32]bool) bool {
	for sum := range slices.Chunk(b.Keys, 4) {
		if len(sum) == 4 && sums[binary.LittleEndian.Uint32(sum)] {
			return true
		}
	}
	return false
}
