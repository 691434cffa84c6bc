package up

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/durable"
)

// copySaved makes the data directory, which must be absent or empty, a copy of a stopped plane's. It gets its name only when it is whole.
func copySaved(saved, path string) error {
	source, err := os.Open(saved)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	defer func() { _ = source.Close() }() // It was only read.
	if _, err := os.Stat(filepath.Join(saved, formatFile)); err != nil {
		return fmt.Errorf("--from: %q is not a saved plane: make one with keelson run --save", saved)
	}
	// Any number of copies may share the lock, but not with a plane that runs there.
	if err := unix.Flock(int(source.Fd()), unix.LOCK_SH|unix.LOCK_NB); err != nil {
		return fmt.Errorf("--from: %q is in use by a running plane: stop it first", saved)
	}
	if entries, _ := os.ReadDir(path); len(entries) > 0 { // Any other trouble shows below.
		return fmt.Errorf("--from: data directory %q is not empty: choose a new --data-dir", path)
	}
	if err := durable.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	if err := copyTree(saved, staging); err != nil {
		return errors.Join(fmt.Errorf("--from: %w", err), os.RemoveAll(staging))
	}
	if err := unix.Rename(staging, path); err != nil { // Unlike os.Rename, it replaces an empty directory.
		return errors.Join(fmt.Errorf("move the copy to %q: %w", path, err), os.RemoveAll(staging))
	}
	return durable.SyncDir(vfs.Default, filepath.Dir(path))
}

// copyTree copies durably, and for the owner's eyes only.
func copyTree(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		if err := copyEntry(entry, source, target); err != nil {
			return err
		}
	}
	return durable.SyncDir(vfs.Default, to)
}

func copyEntry(entry fs.DirEntry, source, target string) error {
	if entry.IsDir() {
		if err := os.Mkdir(target, 0o700); err != nil {
			return err
		}
		return copyTree(source, target)
	}
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }() // It was only read.
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}
