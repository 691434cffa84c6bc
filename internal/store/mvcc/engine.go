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
	minMemTableSize = 64 << 10
	maxMemTableSize = 4 << 20
	blockCacheSize  = 32 << 20 // Pebble takes its memtables out of this.
	// maxBacklog is how many memtables may fill during one flush before writers are
	// held back. It is far below the point where Pebble would stall the apply loop.
	maxBacklog    = 3
	stallingCount = 24
)

// Options are what a Store needs from its owner.
type Options struct {
	FS     vfs.FS
	Logger *slog.Logger
	// FlushedEvery is about how many bytes the owner writes between its calls of Flush, or 0. No memtable needs to be larger.
	FlushedEvery int64
	// Damaged is told when stored data fails its checksum or a background write fails for good.
	Damaged func(error)
}

// engine is one open Pebble directory.
type engine struct {
	*pebble.DB
	users        sync.WaitGroup
	flushing     atomic.Bool
	backlog      atomic.Int64
	memTableSize int64
	sweeping     chan struct{}            // Held for a whole sweep.
	regionEnds   atomic.Pointer[[][]byte] // The last key of each region but the last.
}

func openEngine(dir string, o Options) (*engine, error) {
	memTableSize := min(max(cmp.Or(o.FlushedEvery, maxMemTableSize), minMemTableSize), maxMemTableSize)
	e := &engine{memTableSize: memTableSize, sweeping: make(chan struct{}, 1)}
	e.regionEnds.Store(new([][]byte))
	opts := &pebble.Options{
		FS:         o.FS,
		Logger:     pebbleLogger{o.Logger},
		DisableWAL: true, // The Raft log is the write-ahead log.
		// Each later format costs a new store two syncs, and none has a feature that we use.
		FormatMajorVersion:          pebble.FormatFlushableIngest,
		CacheSize:                   blockCacheSize,
		MemTableSize:                uint64(memTableSize),
		MemTableStopWritesThreshold: stallingCount,
		L0StopWritesThreshold:       1000,
		EventListener: &pebble.EventListener{
			FlushBegin: func(pebble.FlushInfo) { e.backlog.Store(0); e.flushing.Store(true) },
			FlushEnd:   func(pebble.FlushInfo) { e.flushing.Store(false) },
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				o.Damaged(fmt.Errorf("%s: %w", info.Path, info.Details))
			},
			BackgroundError: func(err error) {
				if !errors.Is(err, ErrClosed) && !errors.Is(err, ErrPostponed) {
					o.Logger.Error("background write of the state failed", "dir", dir, "error", err)
				}
			},
		},
	}
	// Most values are not cached, and reading one would unpack its whole block.
	opts.Levels[0].BlockSize = 8 << 10
	opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	opts.TargetFileSizes[0] = 2 * memTableSize
	opts.FlushSplitBytes = 4 * memTableSize
	opts.Experimental.ReadSamplingMultiplier = -1
	opts.Experimental.SpanPolicyFunc = e.tableLimit
	var err error
	if e.DB, err = pebble.Open(dir, opts); err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	return e, nil
}

func (e *engine) close() error {
	e.users.Wait()
	return e.Close()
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

// IsDamage reports whether err is about stored data that fails its checks.
func IsDamage(err error) bool { return pebble.IsCorruptionError(err) }
