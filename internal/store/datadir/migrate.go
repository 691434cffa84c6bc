package datadir

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/keelson/keelson/internal/durable"
)

// migratingName is in member/ while the files of format 1 move there.
const migratingName = "MIGRATING"

// migrate turns format 1 into format 2 by renaming, so it needs no room and takes no time to speak of.
//
//  1. member/ gets the format file and the file MIGRATING. From here on, etcd and the releases that write format 1 refuse the directory.
//  2. The log and the state move into member/.
//  3. MIGRATING is removed.
//
// Each step is durable before the next begins, and a start that finds MIGRATING repeats all three. That file is what tells one
// member's data, half moved, from a restored member/ that someone has put beside older data, which must never be mixed.
func (d *Dir) migrate(found contents) error {
	for _, step := range []func(contents) error{d.beginMigration, d.moveData, d.endMigration} {
		if err := step(found); err != nil {
			return fmt.Errorf("move the data of %s into %s: %w; nothing is lost, and the next start goes on from here", d.opts.Path, d.member, err)
		}
	}
	d.opts.Logger.Info("migrated the data directory", "dir", d.opts.Path, "format", Format)
	return nil
}

// Migration goes around d.disk, which may be told to skip syncs.

func (d *Dir) beginMigration(found contents) error {
	disk := d.opts.FS
	if err := d.removeFromTop(ballastName); err != nil { // A full disk then has room for two small files.
		return err
	}
	if !found.migrating {
		if err := writeUnsynced(disk, d.path(migratingName), ""); err != nil {
			return err
		}
	}
	if !found.hasFormat {
		if err := writeFormatFile(disk, d.member); err != nil {
			return err
		}
	}
	return d.syncBoth()
}

func (d *Dir) moveData(found contents) error {
	disk := d.opts.FS
	for _, name := range found.format1 {
		// After a power cut between the two syncs, some file systems show a name in both folders. No member has run since, so they are alike.
		if err := disk.RemoveAll(d.path(name)); err != nil {
			return err
		}
		if err := disk.Rename(disk.PathJoin(d.opts.Path, name), d.path(name)); err != nil {
			return err
		}
	}
	if err := d.removeFromTop(lockName); err != nil {
		return err
	}
	return d.syncBoth()
}

func (d *Dir) endMigration(contents) error {
	if err := d.opts.FS.Remove(d.path(migratingName)); err != nil {
		return err
	}
	return durable.SyncDir(d.opts.FS, d.member)
}

// syncBoth syncs member/ first, so that a file has its new name for good before it loses the old one.
func (d *Dir) syncBoth() error {
	if err := durable.SyncDir(d.opts.FS, d.member); err != nil {
		return err
	}
	return durable.SyncDir(d.opts.FS, d.opts.Path)
}

func (d *Dir) removeFromTop(name string) error {
	if err := d.opts.FS.Remove(d.disk.PathJoin(d.opts.Path, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
