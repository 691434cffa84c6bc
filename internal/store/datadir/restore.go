package datadir

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/keelson/keelson/internal/durable"
)

const (
	// restoringSuffix ends the name of a data directory until it is whole. The next restore takes over what a crash left.
	restoringSuffix = ".keelson-restoring"
	// restoringState does the same for a state. No member starts beside it.
	restoringState = statePrefix + "restoring"
)

// Restore makes a directory, which must be absent or empty, that of the founder o, holding what fill imports.
// All founders must import the same. After an error nothing is left.
func Restore(ctx context.Context, opts Options, o Origin, fill func(*Importer) error) error {
	if _, err := opts.FS.Stat(opts.Path); !errors.Is(err, fs.ErrNotExist) {
		return restoreInPlace(ctx, opts, o, fill) // It may be a mount point, which nothing can be renamed to.
	}
	final := filepath.Clean(opts.Path)
	opts.Path = final + restoringSuffix
	err := opts.FS.RemoveAll(opts.Path)
	if err == nil {
		err = restoreInPlace(ctx, opts, o, fill)
	}
	if err == nil {
		err = opts.FS.Rename(opts.Path, final)
	}
	if err != nil {
		return errors.Join(err, opts.FS.RemoveAll(opts.Path))
	}
	return durable.SyncDir(opts.FS, opts.FS.PathDir(final))
}

func restoreInPlace(ctx context.Context, opts Options, o Origin, fill func(*Importer) error) error {
	if err := checkEmpty(opts); err != nil { // Before opening it adds files.
		return err
	}
	life, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	opts.Damaged = stop
	d, err := Open(life, opts)
	if err != nil {
		return err
	}
	if err := checkEmpty(opts); err != nil {
		return errors.Join(err, d.Close())
	}
	go func() {
		select {
		case <-d.disk.filled:
			stop(fmt.Errorf("the disk of %s is full", opts.Path))
		case <-life.Done():
		}
	}()
	if err = d.restore(o, fill, stop); err == nil {
		return d.Close()
	}
	stop(err)
	return errors.Join(context.Cause(life), d.discard(), d.Close())
}

// checkEmpty allows only what a new file system has, and what a restore that was cut short leaves.
func checkEmpty(opts Options) error {
	for folder, allowed := range map[string][]string{
		opts.Path:                               {lostAndFound, lockName, memberName},
		opts.FS.PathJoin(opts.Path, memberName): {lostAndFound, lockName, formatName, restoringState},
	} {
		names, _ := opts.FS.List(folder) // Open reports a folder that can't be read.
		if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(allowed, name) }) {
			return fmt.Errorf("%s is not empty: restore into a new directory", opts.Path)
		}
	}
	return nil
}

const lostAndFound = "lost+found"

// discard removes all that a restore has written. The format file goes last, since data without it is refused.
func (d *Dir) discard() error {
	names, err := d.disk.List(d.member)
	for _, name := range names {
		if name != lostAndFound && name != formatName {
			err = errors.Join(err, d.disk.RemoveAll(d.path(name)))
		}
	}
	if err == nil {
		err = d.disk.Remove(d.path(formatName))
	}
	_ = d.disk.Remove(d.member) // It may be a mount point.
	return err
}

func (d *Dir) restore(o Origin, fill func(*Importer) error, stop context.CancelCauseFunc) error {
	path := d.path(restoringState)
	if err := d.disk.RemoveAll(path); err != nil {
		return err
	}
	kv, m, err := d.openState(path)
	if err != nil {
		return err
	}
	in := &Importer{life: d.life, kv: kv, machine: m, batch: m.Begin()}
	if err = fill(in); err == nil {
		err = in.flush(o)
	}
	if err != nil {
		stop(err) // Closing would else wait for writes that wait for room.
		return errors.Join(err, kv.Close())
	}
	o.How = Restored
	if in.bumped { // Founders that were raised to different revisions must refuse each other.
		seed := binary.BigEndian.AppendUint64(nil, o.Cluster)
		o.Cluster = HashID(binary.BigEndian.AppendUint64(seed, uint64(kv.Revision())))
	}
	if err := kv.Close(); err != nil {
		return err
	}
	if err := d.disk.Rename(path, d.statePath(firstGeneration)); err != nil {
		return err
	}
	log, err := d.createLog(o) // Last, so that a half-made directory can't be started.
	if err != nil {
		return err
	}
	return log.Close()
}
