// Package datadir is a member's data directory: its layout and lock, the log and the state in it, and the room on its disk.
//
//   - All of a member's data is under member/, where scripts written for etcd look for it.
//   - etcd refuses to start on that folder, and changes nothing in it.
//   - One process has a directory open at a time.
//   - Data that isn't this member's alone, such as etcd's, is refused before anything is written.
//   - Creating, migrating and restoring may each lose power at any step. What is left either opens whole or is refused.
package datadir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/durable"
)

// ErrInUse is why Open refuses a directory that is locked.
var ErrInUse = errors.New("another process is using it")

// Options say where a directory is, and how it is written.
type Options struct {
	Path         string
	FS           vfs.FS
	Logger       *slog.Logger
	SegmentBytes int64 // Of one file of the log.
	NoSync       bool  // Gives up durability across a power cut.
	// Damaged is told when the state fails a checksum, or can't be written for good.
	Damaged func(error)
}

// Dir is an open data directory.
type Dir struct {
	opts   Options
	life   context.Context
	disk   *disk
	member string // The path of member/.
	lock   io.Closer
}

// Open creates or locks a directory, and brings it to the current format. Waits for room on the disk end with life.
func Open(life context.Context, opts Options) (*Dir, error) {
	d := &Dir{opts: opts, life: life, member: opts.FS.PathJoin(opts.Path, memberName)}
	d.disk = newDisk(life, opts, opts.FS.PathJoin(d.member, ballastName))
	if err := d.claim(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close gives up the lock. The log and the state must be closed first.
func (d *Dir) Close() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Close()
}

func (d *Dir) path(name string) string { return d.disk.PathJoin(d.member, name) }

func (d *Dir) claim() (err error) {
	if err := finishReplacing(d.opts); err != nil {
		return fmt.Errorf("complete the restore of %s: %w", d.opts.Path, err)
	}
	found, err := inspect(d.disk, d.opts.Path)
	if err != nil {
		return err
	}
	if found.needsMigration() { // A release that writes format 1 may be running, and it locks another file.
		old, lockErr := d.lockIn(d.opts.Path)
		if lockErr != nil {
			return lockErr
		}
		defer func() { err = errors.Join(err, old.Close()) }()
	}
	if err := d.makeDir(d.member); err != nil {
		return fmt.Errorf("create the data directory: %w", err)
	}
	if d.lock, err = d.lockIn(d.member); err != nil {
		return err
	}
	switch found, err = inspect(d.disk, d.opts.Path); { // Only under the lock does it hold still.
	case err != nil:
		return err
	case found.needsMigration():
		return d.migrate(found)
	case !found.hasFormat:
		return writeFormatFile(d.disk, d.member)
	}
	return nil
}

func (d *Dir) lockIn(folder string) (io.Closer, error) {
	lock, err := d.disk.Lock(d.disk.PathJoin(folder, lockName))
	if _, unopened := errors.AsType[*fs.PathError](err); unopened {
		return nil, fmt.Errorf("can't write to %s: %w", d.opts.Path, err)
	} else if err != nil {
		return nil, fmt.Errorf("can't use %s: %w; stop that one, or choose another data directory", d.opts.Path, ErrInUse)
	}
	return lock, nil
}

// makeDir is MkdirAll with each new directory made durable.
func (d *Dir) makeDir(dir string) error {
	parent := d.disk.PathDir(strings.TrimRight(dir, "/"))
	if _, err := d.disk.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return nil
	}
	if err := d.makeDir(parent); err != nil {
		return err
	}
	if err := d.disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return durable.SyncDir(d.disk, parent)
}
