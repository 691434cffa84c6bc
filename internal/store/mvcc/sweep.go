package mvcc

import (
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/keelson/keelson/internal/memory"
)

const (
	sweepBatch = 2048
	// A sweep waits for a flush after so many deletions. Else it would fill memtables faster than they are
	// flushed, which could stall the writer, and Pebble would hold on to their memory long afterwards.
	sweepFlush = 16 * sweepBatch
	// versionMemory is about what a version took in the index and among the slots.
	versionMemory = 64
	// Files are rewritten once garbage is a quarter of the live data, which
	// bounds both the waste on disk and the cost of rewriting per byte written.
	rewriteRatio   = 4
	minRewriteSize = 1 << 20
)

// garbage is what compaction has dropped from the index but is still on disk.
type garbage struct {
	positions [][]position // Not yet deleted from Pebble. They are in pieces, since to grow one long list would hold the store's lock.
	bytes     int64        // Still in the files.
}

func (g *garbage) add(at position) {
	last := len(g.positions) - 1
	if last < 0 || len(g.positions[last]) == sweepBatch {
		g.positions, last = append(g.positions, make([]position, 0, sweepBatch)), last+1
	}
	g.positions[last] = append(g.positions[last], at)
}

// Sweep deletes compacted versions from Pebble. When they amount to enough, or
// if thorough is set, it also rewrites their files to give the space back.
// It blocks neither readers nor the writer.
func (s *Store) Sweep(ctx context.Context, thorough bool) error {
	e, err := s.use()
	if err != nil {
		return err
	}
	defer e.users.Done()
	select {
	case e.sweeping <- struct{}{}:
		defer func() { <-e.sweeping }()
	case <-ctx.Done():
		return ctx.Err()
	}

	s.FinishCompaction()
	var pieces [][]position
	var wasted int64
	var end position
	s.ifCurrent(e, func() {
		pieces, wasted, end = s.garbage.positions, s.garbage.bytes, position{revision: s.compacted}
		s.garbage.positions = nil
	})

	// Oldest first: a crash must not keep a put and lose the deletion that followed it.
	// For the same reason a sweep, once begun, does not stop for ctx.
	dead := slices.Concat(pieces...)
	slices.SortFunc(dead, position.compare)
	var erased int
	for chunk := range slices.Chunk(dead, sweepBatch) {
		if err := e.erase(chunk); err != nil {
			return err
		}
		if erased += len(chunk); erased%sweepFlush == 0 {
			_ = e.flushUntil(ctx.Done()) // It only sets the pace.
		}
	}
	memory.Released(int64(len(dead)) * versionMemory)
	if wasted == 0 || !thorough && wasted <= max(s.Size()/rewriteRatio, minRewriteSize) {
		return nil
	}
	left, err := e.rewrite(ctx, end, thorough)
	if e.noteWriteError(err); err == nil {
		s.ifCurrent(e, func() { s.garbage.bytes -= wasted - left })
	}
	return err
}

// ifCurrent calls do with s locked, unless a snapshot has replaced e and its garbage.
func (s *Store) ifCurrent(e *engine, do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.engine == e {
		do()
	}
}

func (e *engine) erase(dead []position) (err error) {
	b := e.NewBatch()
	key := make([]byte, 0, positionKeyLen)
	for _, at := range dead {
		err = errors.Join(err, b.Delete(at.appendKey(key, spaceChanges), nil))
	}
	if err == nil {
		err = b.Commit(pebble.NoSync)
	}
	return errors.Join(err, b.Close())
}
