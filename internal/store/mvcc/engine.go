package mvcc

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	minFlushSize   = 64 << 10
	maxFlushSize   = 4 << 20
	maxMemtable    = 2 << 20 // Pebble keeps a spare one too.
	tableSize      = 512 << 10
	blockSize      = 32 << 10 // Pebble is only ever read in order.
	blockCacheSize = 5 << 20  // Pebble takes its memtables out of this.
	// maxBacklog is how many flushes' worth may be written during one flush before writers
	// are held back. It is far below the point where the apply loop would stall.
	maxBacklog    = 3
	stallingBytes = 24 * maxFlushSize
)

// Rewrites marks the files that only give space back, and so need not wait for room. It is Pebble's name for those of its compactions.
const Rewrites vfs.DiskWriteCategory = "pebble-compaction"

// Options are what a Store needs from its owner.
type Options struct {
	FS     vfs.FS
	Logger *slog.Logger
	// FlushSize, unless it is 0, asks for flushes and files of about that many bytes. Past 4 MiB it has no effect.
	FlushSize int64
	// Stopping, once closed, ends a writer's wait for a flush.
	Stopping <-chan struct{}
	// Damaged is told when stored data fails its checksum or can't be read, and when the disk fails a write or a sync
	// in the background. The store must then be closed.
	Damaged func(error)
}

// engine is one open directory: Pebble, and the values beside it.
type engine struct {
	*pebble.DB
	values    *values
	scheduler *scheduler
	users     sync.WaitGroup
	flushing  atomic.Bool
	failed    atomic.Bool  // The disk has failed a write or a sync.
	backlog   atomic.Int64 // Bytes committed since the last flush began.
	unflushed int64        // Bytes of values since the writer last asked for a flush.
	flushSize int64
	stopping  <-chan struct{}
	sweeping  chan struct{} // Held for a whole sweep.
}

func openEngine(dir string, o Options, readOnly bool) (*engine, error) {
	flushSize := min(max(cmp.Or(o.FlushSize, maxFlushSize), minFlushSize), maxFlushSize)
	e := &engine{scheduler: newScheduler(), flushSize: flushSize, stopping: o.Stopping, sweeping: make(chan struct{}, 1)}
	o.FS = checkedReads{o.FS, o.Damaged}
	e.values = &values{fs: o.FS, dir: dir, fileSize: flushSize, damaged: o.Damaged, shelf: newShelf(nil)}
	opts := &pebble.Options{
		FS:         valuesFirst{o.FS, e},
		Logger:     pebbleLogger{o.Logger},
		ReadOnly:   readOnly,
		DisableWAL: true, // The Raft log is the write-ahead log.
		// Each later format costs a new store two syncs, and none has a feature that we use.
		FormatMajorVersion:          pebble.FormatFlushableIngest,
		CacheSize:                   blockCacheSize,
		MemTableSize:                uint64(min(flushSize, maxMemtable)),
		MemTableStopWritesThreshold: stallingBytes / maxMemtable,
		L0StopWritesThreshold:       1000,
		EventListener: &pebble.EventListener{
			FlushBegin: func(pebble.FlushInfo) { e.backlog.Store(0); e.flushing.Store(true) },
			FlushEnd:   func(pebble.FlushInfo) { e.flushing.Store(false) },
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				o.Damaged(fmt.Errorf("%s: %w", info.Path, info.Details))
			},
			BackgroundError: func(err error) {
				if e.noteWriteError(err); !e.failed.Load() && !errors.Is(err, ErrClosed) && !errors.Is(err, ErrPostponed) {
					o.Logger.Error("background write of the state failed", "dir", dir, "error", err)
				}
			},
		},
	}
	// Each flush overlaps the last table of changes, which is then rewritten. So tables are small.
	opts.TargetFileSizes = [7]int64{2 * flushSize, tableSize, tableSize, tableSize, tableSize, tableSize, tableSize}
	for i := range opts.Levels {
		opts.Levels[i].BlockSize = blockSize
	}
	opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	opts.Experimental.ReadSamplingMultiplier = -1
	opts.Experimental.CompactionScheduler = e.scheduler
	var err error
	if e.DB, err = pebble.Open(dir, opts); err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	return e, nil
}

func (e *engine) close() error {
	e.users.Wait()
	e.scheduler.Unregister()
	defer e.values.close()
	return e.Close()
}

// commit stores a batch, whose values have been added, and starts a flush when enough of those wait.
// If more than limit bytes of them do, it waits for the flush.
func (e *engine) commit(batch *pebble.Batch, valueBytes, limit int64) error {
	e.backlog.Add(int64(batch.Len()) + valueBytes)
	if err := errors.Join(batch.Commit(pebble.NoSync), batch.Close()); err != nil {
		return err
	}
	if e.unflushed += valueBytes; e.unflushed < e.flushSize {
		return nil
	}
	e.unflushed = 0
	if e.values.waiting.Load() > limit {
		return e.flushUntil(e.stopping)
	}
	_, err := e.AsyncFlush()
	return err
}

// flushUntil makes all that is committed durable. Pebble would try a failing flush for ever, so stop ends the wait.
func (e *engine) flushUntil(stop <-chan struct{}) error {
	flushed, err := e.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-stop:
		return ErrClosed
	}
}

// cursor is a frozen picture of an engine.
type cursor struct {
	engine *engine
	iter   *pebble.Iterator
	values pin
}

func (e *engine) openCursor() (cursor, error) {
	e.values.mu.RLock() // So that no value comes or goes between the two pictures.
	defer e.values.mu.RUnlock()
	it, err := e.NewIter(nil)
	if err != nil {
		return cursor{}, err
	}
	e.users.Add(1)
	return cursor{e, it, e.values.pinLocked()}, nil
}

// Close releases the picture.
func (c cursor) Close() {
	_ = c.iter.Close() // It only repeats an error that a read has returned.
	c.values.release()
	c.engine.users.Done()
}

type pebbleLogger struct{ log *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// scan visits the Pebble keys from lower up to upper. What visit gets is valid only during the call.
func scan(it *pebble.Iterator, lower, upper []byte, visit func(key, value []byte) error) error {
	it.SetBounds(lower, upper)
	for it.First(); it.Valid(); it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return err
		}
		if err := visit(it.Key(), value); err != nil {
			return err
		}
	}
	return it.Error()
}

// IsDamage reports whether err is about stored data that fails its checks or can't be read.
func IsDamage(err error) bool {
	return pebble.IsCorruptionError(err) || errors.Is(err, errDamaged) || errors.Is(err, errUnreadable)
}
