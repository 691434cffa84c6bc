package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"

	"go.etcd.io/raft/v3/raftpb"
)

// A segment is its magic and format version, and then frames. The first frame
// holds the segment's header as JSON. Each other frame holds one write: the
// hard state and any number of entries. Zeros may follow the last frame.
//
//	frame: marker u32 | payload length u32 | synced u64 | payload CRC u32 | CRC of the above, the salt and the offset u32
//	write: term u64 | vote u64 | commit u64 | entry...
//	entry: data length u32 | index u64 | term u64 | type u8 | data | CRC u32
//
// Synced is how much of the segment was on disk when the frame was written. It
// tells a torn tail, which no frame vouches for, from damage to synced data.
const (
	segmentMagic   = "keelson raft log"
	preambleLen    = len(segmentMagic) + 4
	frameMarker    = "\xf7KF\x9d"
	frameHeaderLen = 24
	hardStateLen   = 24
	entryHeaderLen = 21
	checksumLen    = 4
)

var (
	order        = binary.BigEndian
	errMalformed = errors.New("malformed record")
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

// headerChecksum binds a frame to its place and to a random salt, so that bytes
// in a client's value that look like a frame are not taken for one.
func headerChecksum(header []byte, salt uint64, offset int64) uint32 {
	b := append(make([]byte, 0, frameHeaderLen+12), header[:frameHeaderLen-checksumLen]...)
	return checksum(order.AppendUint64(order.AppendUint64(b, salt), uint64(offset)))
}

// sealFrame fills in the header at the start of frame.
func sealFrame(frame []byte, salt uint64, offset, synced int64) {
	copy(frame, frameMarker)
	order.PutUint32(frame[4:], uint32(len(frame)-frameHeaderLen))
	order.PutUint64(frame[8:], uint64(synced))
	order.PutUint32(frame[16:], checksum(frame[frameHeaderLen:]))
	order.PutUint32(frame[20:], headerChecksum(frame, salt, offset))
}

// validHeader wants the marker too, since with one salt in 2³² the padding has the right checksum.
func validHeader(file []byte, salt uint64, offset int64) bool {
	b := file[offset:]
	return len(b) >= frameHeaderLen && bytes.HasPrefix(b, []byte(frameMarker)) && order.Uint32(b[20:]) == headerChecksum(b, salt, offset)
}

// readFrame returns the payload of the frame at offset, if that is whole.
func readFrame(file []byte, salt uint64, offset int64) (payload []byte, ok bool) {
	if !validHeader(file, salt, offset) {
		return nil, false
	}
	b := file[offset:]
	end := frameHeaderLen + int64(order.Uint32(b[4:]))
	if end > int64(len(b)) {
		return nil, false
	}
	return b[frameHeaderLen:end], checksum(b[frameHeaderLen:end]) == order.Uint32(b[16:])
}

// syncedBefore returns how much of the file had been synced when the frame at offset was written.
func syncedBefore(file []byte, offset int64) int64 {
	return int64(order.Uint64(file[offset+8:]) & math.MaxInt64)
}

// vouchedFor reports whether a later frame says that the byte at offset had been synced.
func vouchedFor(file []byte, salt uint64, offset int64) bool {
	for at := offset + 1; at < int64(len(file)); at++ {
		skip := bytes.Index(file[at:], []byte(frameMarker))
		if skip < 0 {
			break
		}
		if at += int64(skip); validHeader(file, salt, at) && syncedBefore(file, at) > offset {
			return true
		}
	}
	return false
}

// HardState is Raft's: what a member must remember beside its entries.
type HardState struct{ Term, Vote, Commit uint64 }

func (h HardState) append(b []byte) []byte {
	return order.AppendUint64(order.AppendUint64(order.AppendUint64(b, h.Term), h.Vote), h.Commit)
}

func appendEntry(b []byte, e *raftpb.Entry) []byte {
	start := len(b)
	b = order.AppendUint32(b, uint32(len(e.Data)))
	b = order.AppendUint64(order.AppendUint64(b, e.GetIndex()), e.GetTerm())
	b = append(append(b, byte(e.GetType())), e.Data...)
	return order.AppendUint32(b, checksum(b[start:]))
}

func entryLen(e *raftpb.Entry) int { return entryHeaderLen + len(e.Data) + checksumLen }

// parseEntry reads the entry at the start of b. Its data points into b.
func parseEntry(b []byte) (*raftpb.Entry, error) {
	if len(b) < entryHeaderLen+checksumLen {
		return nil, errMalformed
	}
	end := entryHeaderLen + int(order.Uint32(b))
	if end+checksumLen > len(b) || checksum(b[:end]) != order.Uint32(b[end:]) {
		return nil, errMalformed
	}
	return &raftpb.Entry{
		Index: new(order.Uint64(b[4:])), Term: new(order.Uint64(b[12:])),
		Type: raftpb.EntryType(b[20]).Enum(), Data: b[entryHeaderLen:end:end],
	}, nil
}
