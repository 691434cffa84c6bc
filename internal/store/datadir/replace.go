package datadir

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/durable"
)

// The folders beside member/ that a replacement goes through.
const (
	stagingName  = memberName + ".restoring"
	restoredName = memberName + ".restored"
	asidePrefix  = memberName + ".replaced-"
)

func exists(opts Options, path string) bool {
	_, err := opts.FS.Stat(path)
	return err == nil
}

// HasData reports whether a directory holds a member's data.
func HasData(opts Options) (bool, error) {
	found, err := inspect(opts.FS, opts.Path)
	return len(found.format1)+len(found.format2) > 0 || exists(opts, opts.FS.PathJoin(opts.Path, restoredName)), err
}

// Replace is Restore for the directory of a stopped member. It returns where the old data has been set aside.
//
// The new data is built beside member/, and is named member.restored once it is whole. Then member/ moves aside, and the
// new data takes its name. A crash before the first move leaves the old data in force. After it, Open does the second.
func Replace(ctx context.Context, opts Options, o Origin, fill func(*Importer) error) (aside string, err error) {
	d, err := Open(ctx, opts)
	if err != nil {
		return "", err
	}
	disk, staged := opts.FS, opts
	staged.Path = disk.PathJoin(opts.Path, stagingName)
	restored := disk.PathJoin(opts.Path, restoredName)
	defer func() { err = errors.Join(err, disk.RemoveAll(staged.Path), d.Close()) }()
	if err := errors.Join(disk.RemoveAll(staged.Path), disk.RemoveAll(restored)); err != nil {
		return "", err
	}
	if err := restoreInPlace(ctx, staged, o, fill); err != nil {
		return "", err
	}
	if err := moveDurably(opts, disk.PathJoin(staged.Path, memberName), restored); err != nil {
		return "", err
	}
	aside = disk.PathJoin(opts.Path, asidePrefix+time.Now().UTC().Format("20060102-150405.000"))
	if err := disk.Rename(d.member, aside); err != nil {
		return "", errors.Join(fmt.Errorf("set the old data aside: %w", err), disk.RemoveAll(restored))
	}
	return aside, finishReplacing(opts)
}

func finishReplacing(opts Options) error {
	member, restored := opts.FS.PathJoin(opts.Path, memberName), opts.FS.PathJoin(opts.Path, restoredName)
	if !exists(opts, restored) || exists(opts, member) {
		return nil
	}
	return moveDurably(opts, restored, member)
}

func moveDurably(opts Options, from, to string) error {
	if err := opts.FS.Rename(from, to); err != nil {
		return err
	}
	return durable.SyncDir(opts.FS, opts.Path)
}

// Copy copies the data of a stopped member to a new directory, and changes none of it. Nothing is synced.
func Copy(opts Options, to string) (err error) {
	disk := opts.FS
	found, err := inspect(disk, opts.Path)
	from, names := disk.PathJoin(opts.Path, memberName), found.format2
	switch {
	case err != nil:
		return err
	case found.migrating:
		return fmt.Errorf("the upgrade of %s was cut short: start the member once, which completes it", opts.Path)
	case len(found.format1) > 0:
		from, names = opts.Path, found.format1
	case len(names) == 0:
		return fmt.Errorf("%s holds no data of Keelson", opts.Path)
	}
	lock, err := (&Dir{opts: opts, disk: newDisk(context.Background(), opts, "")}).lockIn(from)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	member := disk.PathJoin(to, memberName)
	if err := disk.MkdirAll(member, 0o700); err != nil {
		return err
	}
	for _, name := range names {
		if _, err := vfs.Clone(disk, disk, disk.PathJoin(from, name), disk.PathJoin(member, name)); err != nil {
			return err
		}
	}
	return writeFormatFile(disk, member)
}
