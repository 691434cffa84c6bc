// Package mvcc keeps every uncompacted version of every key: values in files of
// their own, and all else in Pebble and also in an index in memory.
//
//   - One goroutine writes, through a Writer. Any number read.
//   - A reader sees a revision only after Writer.Reveal, and then all of it. However much it reads, no write waits for it.
//   - What a Writer commits is atomic and in order, but durable only after Flush.
//   - Hash depends on the writes alone, never on background work. So does Size, after FinishCompaction.
package mvcc

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// Errors that a read may meet in a healthy store.
var (
	ErrCompacted = errors.New("mvcc: revision has been compacted")
	ErrFuture    = errors.New("mvcc: revision is in the future")
	ErrClosed    = errors.New("mvcc: store is closed")
)

// ErrPostponed is for the filesystem to end one of the Rewrites with, when there is no room for it just now.
var ErrPostponed = errors.New("mvcc: no room to rewrite files")

// Store is a versioned key space.
type Store struct {
	opts      Options
	revision  atomic.Int64
	size      atomic.Int64
	live      atomic.Int64
	helpers   sync.WaitGroup // They finish compactions, and close replaced engines.
	finishing sync.Mutex     // Held by FinishCompaction, so that a write waits behind one caller at most.

	mu        sync.RWMutex
	engine    *engine // Nil once closed.
	index     *index
	compacted Revision
	trimming  *trimming // Nil unless a compaction is unfinished.
	garbage   garbage
}

// Open opens the store in dir, or creates it.
func Open(dir string, opts Options) (*Store, error) {
	if err := resyncManifest(opts.FS, dir); err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	e, err := openEngine(dir, opts, false)
	if err != nil {
		return nil, err
	}
	s := &Store{opts: opts, engine: e, index: newIndex()}
	if err := s.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("load %s: %w", dir, err), e.close())
	}
	return s, nil
}

// Peek shows read the records in dir, if it holds a store. Unlike Open, it deletes none of the files that these don't account for.
func Peek(dir string, opts Options, read func(*View) error) error {
	if found, err := pebble.Peek(dir, opts.FS); errors.Is(err, fs.ErrNotExist) || err == nil && !found.Exists {
		return nil
	}
	e, err := openEngine(dir, opts, true)
	if err != nil {
		return err
	}
	c, err := e.openCursor()
	if err == nil {
		err = read(&View{c})
		c.Close()
	}
	if err != nil {
		err = fmt.Errorf("read %s: %w", dir, err)
	}
	return errors.Join(err, e.close())
}

func (s *Store) load() error {
	view, err := s.View()
	if err != nil {
		return err
	}
	defer view.Close()
	current, compacted, err := view.revisions()
	if err != nil {
		return err
	}
	s.revision.Store(int64(current))
	surplus, err := s.engine.values.load(current)
	if err != nil {
		return err
	}
	values := s.engine.values.pin()
	defer values.release()
	_, s.garbage.bytes = values.filedBytes() // Less those that are wanted, below.
	err = view.changes(func(key []byte, v version) (err error) {
		s.account(key, v, s.index.add(key, v))
		if s.garbage.bytes -= int64(v.size); v.size > 0 {
			_, _, err = values.locate(v.at())
		}
		return err
	})
	for ; err == nil && len(surplus) > 0; surplus = surplus[1:] {
		err = s.opts.FS.Remove(surplus[0])
	}
	if err == nil && compacted > 0 {
		s.compact(compacted) // Finds what the last sweep left behind.
		s.FinishCompaction()
	}
	return err
}

// account adds to the sizes a version of key that follows previous.
func (s *Store) account(key []byte, v, previous version) {
	s.size.Add(v.cost(len(key)))
	if !previous.deleted() {
		s.live.Add(-previous.cost(len(key)))
	}
	if !v.deleted() {
		s.live.Add(v.cost(len(key)))
	}
}

// Adopt replaces the content of s with that of next, which must not be used
// again. It calls retired once the last reader has left the old directory.
// Only the writing goroutine may call it, with no Writer open.
func (s *Store) Adopt(next *Store, retired func(error)) {
	next.FinishCompaction()
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.engine
	s.engine, s.index, s.compacted, s.trimming, s.garbage = next.engine, next.index, next.compacted, nil, next.garbage
	s.revision.Store(int64(next.Revision()))
	s.size.Store(next.Size())
	s.live.Store(next.LiveSize())
	s.helpers.Go(func() { retired(old.close()) })
}

// Close waits for reads in progress. It does not flush.
func (s *Store) Close() error {
	s.mu.Lock()
	e := s.engine
	s.engine = nil
	s.mu.Unlock()
	s.helpers.Wait()
	return e.close()
}

// Revision returns the newest revealed revision.
func (s *Store) Revision() Revision { return Revision(s.revision.Load()) }

// Size returns the logical bytes of all uncompacted versions.
func (s *Store) Size() int64 { return s.size.Load() }

// LiveSize returns the part of Size that no compaction frees.
func (s *Store) LiveSize() int64 { return s.live.Load() }

// Compacted returns the oldest revision that can be read, or 0 before the first compaction.
func (s *Store) Compacted() Revision {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.compacted
}

// Keys returns the number of live keys.
func (s *Store) Keys() int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.index.root.live
}

// Congested reports whether writes are outrunning the disk.
func (s *Store) Congested() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.engine != nil && s.engine.flushing.Load() && s.engine.backlog.Load() > maxBacklog*s.engine.flushSize
}

// use keeps the engine open until its users.Done.
func (s *Store) use() (*engine, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.engine == nil {
		return nil, ErrClosed
	}
	s.engine.users.Add(1)
	return s.engine, nil
}

// Flush starts to make all that has been committed durable. The channel closes when it is.
func (s *Store) Flush() (<-chan struct{}, error) {
	e, err := s.use()
	if err != nil {
		return nil, err
	}
	defer e.users.Done()
	return e.AsyncFlush()
}

// DiskSize returns the bytes of the files in use.
func (s *Store) DiskSize() (size int64) {
	e, err := s.use()
	if err != nil {
		return 0
	}
	defer e.users.Done()
	values := e.values.pin()
	defer values.release()
	size, _ = values.filedBytes()
	levels, _ := e.SSTables() // It fails only when asked for properties. Metrics would wait for the manifest's sync.
	for _, table := range slices.Concat(levels...) {
		size += int64(table.Size)
	}
	return size
}

// openCursor needs s.mu held, so that no sweep can remove what the caller has just found in the index.
func (s *Store) openCursor() (cursor, error) {
	if s.engine == nil {
		return cursor{}, ErrClosed
	}
	return s.engine.openCursor()
}
