// Package bolt reads and writes files in bbolt's format, version 2, as streams.
//
// bbolt itself maps a whole file into memory, trusts what it finds there, and writes only to a file. Here:
//   - Writing needs no disk, so a member whose disk is full can still be backed up.
//   - Reading checks every offset, and ends on any input.
//   - Either takes the memory of a few pages.
//
// Buckets don't nest. Numbers are little-endian, as on every platform of etcd's releases but s390x.
package bolt

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
)

const (
	magic         = 0xED0CDAED
	formatVersion = 2

	headerLen  = 16 // A page's number, kind, count of elements, and count of further pages that it fills.
	elementLen = 16
	bucketLen  = 16 // A bucket's root page and sequence. With root 0, its only page follows.
	isBucket   = 1  // The flag of a leaf's element whose value is a bucket.
)

// The kinds of page.
const (
	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10
)

var order = binary.LittleEndian

// meta is the content of pages 0 and 1. The valid one with the later transaction counts.
type meta struct {
	Magic, Version, PageSize, Flags uint32
	Root, Sequence                  uint64
	Freelist, Pages                 uint64
	Transaction, Checksum           uint64
}

const metaLen = 64

// encode returns m with its checksum in place.
func (m meta) encode() []byte {
	b, _ := binary.Append(nil, order, m) // The type has a fixed size.
	sum := fnv.New64a()
	sum.Write(b[:metaLen-8])
	return order.AppendUint64(b[:metaLen-8], sum.Sum64())
}

func decodeMeta(b []byte) (m meta, valid bool) {
	_, err := binary.Decode(b, order, &m)
	return m, err == nil && m.Magic == magic && m.Version == formatVersion && bytes.Equal(b, m.encode())
}

// element is one entry of a leaf, with a value, or of a branch, with a child.
type element struct {
	key, value []byte
	flags      uint32
	child      uint64
}

func (e element) size() int { return elementLen + len(e.key) + len(e.value) }
