// Package raftlog is a member's Raft log, and its only write-ahead log.
//
//   - What Append has synced survives a power cut. Open trims a torn tail, and refuses damage to synced data.
//   - One goroutine writes. Reads and Cut may run beside it, and never wait for a sync.
//   - Each segment repeats all that is needed to start from it, so old ones are simply deleted.
package raftlog

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// Format is the version of the log's files and the state's. The directory that holds them has a version of its own.
const Format = 1

// maxCached bounds the bytes of recent entries that are kept in memory.
const maxCached = 4 << 20

// DamageError reports synced data that can't be read back.
type DamageError struct {
	Path   string
	Reason string
}

func (e *DamageError) Error() string { return e.Path + ": " + e.Reason }

// Options say where a log is.
type Options struct {
	FS          vfs.FS
	Dir         string
	SegmentSize int64 // A new segment begins once this is passed.
}

// Base is the entry before the first one, and the state that includes it.
type Base struct {
	Index, Term uint64
	Generation  uint64 // Names the state's directory. It changes with each installed snapshot.
}

type segment struct {
	path    string
	number  uint64
	file    vfs.File
	after   uint64 // The log's last index when the segment began.
	salt    uint64
	size    int64 // Of the header and the frames.
	written int64 // How far this run has written, padding included.
}

// slot finds one entry.
type slot struct {
	term    uint64
	segment *segment
	offset  int64
	size    int
	cached  *raftpb.Entry
}

// Log is a sequence of entries on disk.
type Log struct {
	opts      Options
	origin    []byte
	leftovers []*segment // From before a gap or a snapshot. They are no part of the log.
	trimmed   int

	// Only the writing goroutine uses these.
	hard   HardState
	active *segment
	synced int64
	sealed bool

	mu          sync.Mutex
	base        Base
	slots       []slot
	segments    []*segment
	cachedFrom  uint64 // No earlier entry is cached.
	cachedBytes int
}

// Origin returns what was given to Create.
func (l *Log) Origin() []byte { return l.origin }

// HardState returns what was last written. Only the writing goroutine may call it.
func (l *Log) HardState() HardState { return l.hard }

// Base returns where the log starts.
func (l *Log) Base() Base {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.base
}

// Last returns the index and term of the last entry.
func (l *Log) Last() (index, term uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last()
}

func (l *Log) last() (index, term uint64) {
	if n := len(l.slots); n > 0 {
		return l.base.Index + uint64(n), l.slots[n-1].term
	}
	return l.base.Index, l.base.Term
}

func (l *Log) slot(index uint64) *slot { return &l.slots[index-l.base.Index-1] }

// Term is raft.Storage's.
func (l *Log) Term(index uint64) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch last, _ := l.last(); {
	case index < l.base.Index:
		return 0, raft.ErrCompacted
	case index == l.base.Index:
		return l.base.Term, nil
	case index > last:
		return 0, raft.ErrUnavailable
	}
	return l.slot(index).term, nil
}

// Entries is raft.Storage's: those from lo up to hi, at least one, and more while they fit in maxSize.
func (l *Log) Entries(lo, hi, maxSize uint64) ([]*raftpb.Entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last, _ := l.last(); lo <= l.base.Index {
		return nil, raft.ErrCompacted
	} else if hi > last+1 {
		return nil, raft.ErrUnavailable
	}
	var entries []*raftpb.Entry
	var size uint64
	for i := lo; i < hi; i++ {
		s := l.slot(i)
		if size += uint64(s.size); size > maxSize && i > lo {
			break
		}
		e, err := s.read()
		if err != nil {
			return nil, &DamageError{s.segment.path, fmt.Sprintf("entry %d: %v", i, err)}
		}
		entries = append(entries, e)
	}
	return slices.Clip(entries), nil
}

func (s *slot) read() (*raftpb.Entry, error) {
	if s.cached != nil {
		return s.cached, nil
	}
	b := make([]byte, s.size)
	if _, err := s.segment.file.ReadAt(b, s.offset); err != nil {
		return nil, err
	}
	return parseEntry(b)
}

// place records an entry, and drops those that it replaces.
func (l *Log) place(index uint64, s slot) {
	keep := index - l.base.Index - 1
	for _, old := range l.slots[keep:] {
		if old.cached != nil {
			l.cachedBytes -= old.size
		}
	}
	l.slots = append(l.slots[:keep], s)
	if s.cached != nil {
		l.cachedBytes += s.size
		l.cachedFrom = min(l.cachedFrom, index)
	}
}

// Release drops the entries up to index from memory. They can still be read from disk.
func (l *Log) Release(index uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.release(index)
}

func (l *Log) release(index uint64) {
	last, _ := l.last()
	l.cachedFrom = max(l.cachedFrom, l.base.Index+1)
	for ; l.cachedFrom <= last && (l.cachedFrom <= index || l.cachedBytes > maxCached); l.cachedFrom++ {
		if s := l.slot(l.cachedFrom); s.cached != nil {
			s.cached, l.cachedBytes = nil, l.cachedBytes-s.size
		}
	}
}

// Boundaries returns, oldest first, the indexes at which Cut can delete one more segment.
func (l *Log) Boundaries() (indexes []uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments[1:] {
		indexes = append(indexes, s.after)
	}
	return indexes
}

// Cut deletes the segments that hold nothing after index. The state must be durable up to it.
func (l *Log) Cut(index uint64) error {
	l.mu.Lock()
	n := 0
	for n+1 < len(l.segments) && l.segments[n+1].after <= index {
		n++
	}
	dropped := l.segments[:n]
	l.segments = slices.Clone(l.segments[n:])
	if after := l.segments[0].after; n > 0 && after > l.base.Index {
		l.release(after)
		term := l.slot(after).term
		l.slots = slices.Clone(l.slots[after-l.base.Index:])
		l.base.Index, l.base.Term = after, term
	}
	l.mu.Unlock()
	return l.remove(dropped)
}

func (l *Log) remove(segments []*segment) (err error) {
	for _, s := range segments {
		err = errors.Join(err, s.file.Close(), l.opts.FS.Remove(s.path))
	}
	return err
}

// Close closes the files. It syncs nothing.
func (l *Log) Close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range slices.Concat(l.leftovers, l.segments) {
		err = errors.Join(err, s.file.Close())
	}
	return err
}
