package raftlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/store/invariant"
)

const (
	segmentPattern = "raft-%016x.log"
	pendingName    = "raft-next.tmp"
	maxPadding     = 64 << 10
)

// frameBuffers keep a frame's room for as long as frames of about that size are written. Past 1 MiB each
// power of two has its own pool: a trickle of small frames would keep the room of the largest for good.
var frameBuffers [bits.UintSize]sync.Pool

// header opens a segment.
type header struct {
	Origin []byte    `json:"origin"`
	After  Base      `json:"after"` // The log's last entry when the segment began.
	Hard   HardState `json:"hardState"`
	Salt   uint64    `json:"salt"`
}

// Create makes a log that starts after base. It keeps origin for good.
func Create(opts Options, origin []byte, base Base) (*Log, error) {
	l := &Log{opts: opts, origin: origin, base: base, hard: HardState{Term: base.Term, Commit: base.Index}}
	s, err := l.begin(1, base)
	l.segments = []*segment{s}
	return l, err
}

func (l *Log) segmentPath(number uint64) string {
	return l.opts.FS.PathJoin(l.opts.Dir, fmt.Sprintf(segmentPattern, number))
}

// begin makes a segment the active one. It appears whole or not at all.
func (l *Log) begin(number uint64, after Base) (*segment, error) {
	fs, salt := l.opts.FS, rand.Uint64()
	payload, err := json.Marshal(header{Origin: l.origin, After: after, Hard: l.hard, Salt: salt})
	if err != nil {
		return nil, err
	}
	b := order.AppendUint32([]byte(segmentMagic), Format)
	b = append(append(b, make([]byte, frameHeaderLen)...), payload...)
	sealFrame(b[preambleLen:], 0, int64(preambleLen), 0)
	s := &segment{path: l.segmentPath(number), number: number, after: after.Index, salt: salt, size: int64(len(b))}

	pending := fs.PathJoin(l.opts.Dir, pendingName)
	f, err := fs.Create(pending, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	if _, err = f.Write(b); err == nil {
		err = f.SyncData()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return nil, err
	}
	if err := fs.Rename(pending, s.path); err != nil {
		return nil, err
	}
	if err := durable.SyncDir(fs, l.opts.Dir); err != nil {
		return nil, err
	}
	if s.file, err = fs.OpenReadWrite(s.path, vfs.WriteCategoryUnspecified); err != nil {
		return nil, err
	}
	l.active, l.synced, l.sealed = s, s.size, true
	return s, nil
}

// Append writes hard and entries with one sync. An entry replaces any at or after its index.
func (l *Log) Append(hard HardState, entries []*raftpb.Entry) error {
	if err := l.checkAppend(hard, entries); err != nil {
		return err
	}
	offset := l.active.size + frameHeaderLen + hardStateLen
	if err := l.writeFrame(hard, entries, min(maxPadding, int(l.opts.SegmentSize/2))); err != nil {
		return err
	}
	if err := l.active.file.SyncData(); err != nil {
		return fmt.Errorf("sync %s: %w", l.active.path, err)
	}
	l.synced, l.sealed = l.active.size, false

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		l.place(e.GetIndex(), slot{term: e.GetTerm(), segment: l.active, offset: offset, size: entryLen(e), cached: e})
		offset += int64(entryLen(e))
	}
	l.release(0)
	return nil
}

// checkAppend keeps what Raft's safety rests on from being overwritten.
func (l *Log) checkAppend(hard HardState, entries []*raftpb.Entry) error {
	if old := l.hard; hard.Term < old.Term || hard.Term == old.Term && old.Vote != 0 && hard.Vote != old.Vote {
		return invariant.Broken("the vote for %x in term %d would give way to one for %x in term %d", old.Vote, old.Term, hard.Vote, hard.Term)
	}
	last, _ := l.Last()
	for _, e := range entries {
		switch index := e.GetIndex(); {
		case index <= l.hard.Commit:
			return invariant.Broken("entry %d would be replaced, but the log is committed up to %d", index, l.hard.Commit)
		case index > last+1:
			return invariant.Broken("entry %d would follow entry %d", index, last)
		case e.GetTerm() > hard.Term:
			return invariant.Broken("entry %d is of term %d, but the member is in term %d", index, e.GetTerm(), hard.Term)
		}
		last = e.GetIndex()
	}
	if hard.Commit > last {
		return invariant.Broken("the log would be committed up to %d, but ends at %d", hard.Commit, last)
	}
	return nil
}

// Seal follows the last Append with a frame that vouches for it, so that later
// damage there is not taken for a torn tail. It records commit too, and does not sync.
func (l *Log) Seal(commit uint64) error {
	if l.sealed && commit <= l.hard.Commit {
		return nil
	}
	l.sealed = true
	return l.writeFrame(HardState{l.hard.Term, l.hard.Vote, max(commit, l.hard.Commit)}, nil, 0)
}

// writeFrame follows a small frame that lengthens the file with so many zeros. The next frames then overwrite these,
// and their syncs needn't record a new length or new blocks, which is a third of what a small one takes.
func (l *Log) writeFrame(hard HardState, entries []*raftpb.Entry, padding int) error {
	size := frameHeaderLen + hardStateLen
	for _, e := range entries {
		size += entryLen(e)
	}
	pool := &frameBuffers[bits.Len(uint(size>>20))]
	buffer, ok := pool.Get().(*[]byte)
	if !ok {
		buffer = new([]byte)
	}
	defer pool.Put(buffer)
	b := hard.append(append(slices.Grow((*buffer)[:0], size), make([]byte, frameHeaderLen)...))
	for _, e := range entries {
		b = appendEntry(b, e)
	}
	s := l.active
	sealFrame(b, s.salt, s.size, l.synced)
	if size <= padding/4 && s.size+int64(size) > s.written {
		b = append(b, make([]byte, padding)...)
	}
	*buffer = b
	if _, err := s.file.WriteAt(b, s.size); err != nil {
		return fmt.Errorf("write %s: %w", s.path, err)
	}
	s.size, s.written = s.size+int64(size), max(s.written, s.size+int64(len(b)))
	l.hard = hard
	return nil
}

// Full reports whether it is time to Rotate.
func (l *Log) Full() bool { return l.active.size >= l.opts.SegmentSize }

// Rotate begins a new segment.
func (l *Log) Rotate() error {
	after := l.Base()
	after.Index, after.Term = l.Last()
	s, err := l.begin(l.active.number+1, after)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(l.segments, s)
	return nil
}

// Reset durably drops all entries and starts the log again after a snapshot.
func (l *Log) Reset(hard HardState, base Base) error {
	l.hard = hard
	s, err := l.begin(l.active.number+1, base)
	if err != nil {
		return err
	}
	l.mu.Lock()
	dropped := l.segments
	l.base, l.slots, l.segments, l.cachedBytes = base, nil, []*segment{s}, 0
	l.mu.Unlock()
	return l.remove(dropped)
}
