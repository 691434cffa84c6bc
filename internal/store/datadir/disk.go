package datadir

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/wake"
)

const (
	roomRetry = 250 * time.Millisecond
	// compactionRetry spaces the tries at a compaction that found no room. Pebble would repeat one at once.
	compactionRetry = 3 * time.Second
	// stoppingRetry keeps Pebble from spinning on refused writes while a stopping member waits for its log.
	stoppingRetry = 20 * time.Millisecond
)

// disk is a filesystem on which a write that finds no room waits for room.
// Pebble would end the process if it failed to write its manifest.
type disk struct {
	vfs.FS
	life    context.Context
	logger  *slog.Logger
	ballast string
	noSync  bool

	full    atomic.Bool // From a write that found no room until there is room for the ballast.
	filled  wake.Signal
	waiting atomic.Int32
	starved atomic.Bool // The last compaction found no room.
}

func newDisk(life context.Context, opts Options, ballast string) *disk {
	return &disk{FS: opts.FS, life: life, logger: opts.Logger, ballast: ballast, noSync: opts.NoSync, filled: wake.New()}
}

// patiently repeats an operation on the named file for as long as it finds no room.
func (d *disk) patiently(name string, operation func() error) error {
	err := operation()
	if !noRoom(err) {
		return err
	}
	d.waiting.Add(1)
	defer d.waiting.Add(-1)
	for ; ; time.Sleep(roomRetry) {
		d.noteFull(name)
		err = operation()
		if !noRoom(err) {
			return err
		}
		if d.life.Err() != nil && !strings.Contains(strings.ToLower(d.PathBase(name)), "manifest") {
			time.Sleep(stoppingRetry)
			return err
		}
	}
}

func (d *disk) noteFull(name string) {
	if !d.full.Swap(true) {
		d.logger.Error("the disk is full: puts are refused until there is room", "file", name)
		d.filled.Raise()
	}
	_ = d.Remove(d.ballast) // It may be gone already.
}

func noRoom(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func (d *disk) file(name string, category vfs.DiskWriteCategory, open func() (vfs.File, error)) (vfs.File, error) {
	f := &diskFile{disk: d, name: name, compaction: category == mvcc.Rewrites}
	if f.compaction && d.starved.Swap(false) {
		wake.Sleep(d.life, compactionRetry)
	}
	err := d.patiently(name, func() (err error) {
		f.File, err = open()
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.file(name, category, func() (vfs.File, error) { return d.FS.Create(name, category) })
}

func (d *disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	return d.file(name, category, func() (vfs.File, error) { return d.FS.OpenReadWrite(name, category, opts...) })
}

func (d *disk) OpenDir(name string) (vfs.File, error) {
	return d.file(name, vfs.WriteCategoryUnspecified, func() (vfs.File, error) { return d.FS.OpenDir(name) })
}

func (d *disk) Rename(from, to string) error {
	return d.patiently(to, func() error { return d.FS.Rename(from, to) })
}

func (d *disk) Unwrap() vfs.FS { return d.FS }

type diskFile struct {
	vfs.File
	disk       *disk
	name       string
	compaction bool
}

func (f *diskFile) Write(p []byte) (written int, err error) {
	if f.compaction {
		return f.writeCompacted(p)
	}
	err = f.disk.patiently(f.name, func() error {
		n, err := f.File.Write(p[written:])
		written += n
		return err
	})
	return written, err
}

// writeCompacted never waits for room: its half-written tables would hold the room that the log needs for deletions.
func (f *diskFile) writeCompacted(p []byte) (int, error) {
	if f.disk.life.Err() != nil { // Close need not wait for a long compaction.
		time.Sleep(stoppingRetry)
		return 0, mvcc.ErrClosed
	}
	n, err := f.File.Write(p)
	if noRoom(err) {
		f.disk.starved.Store(true)
		f.disk.noteFull(f.name)
		return n, mvcc.ErrPostponed
	}
	return n, err
}

func (f *diskFile) WriteAt(p []byte, offset int64) (written int, err error) {
	err = f.disk.patiently(f.name, func() error {
		written, err = f.File.WriteAt(p, offset)
		return err
	})
	return written, err
}

// Sync is never repeated: after a failure the kernel may have dropped the data, and a second try would succeed.
func (f *diskFile) Sync() error {
	if f.disk.noSync {
		return nil
	}
	return f.File.Sync()
}

func (f *diskFile) SyncData() error {
	if f.disk.noSync {
		return nil
	}
	return f.File.SyncData()
}
