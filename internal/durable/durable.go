// Package durable makes private files, and their folders, that survive a power cut.
//   - A file is replaced whole: a reader, or the next start, finds the old content or the new.
//   - The caller is the only writer of a path.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// TempSuffix ends the name of a file that is still being written. A crash may
// leave one behind, and the next write of that path takes it over.
const TempSuffix = ".tmp"

// WriteFile replaces a file with one of mode 0600.
func WriteFile(path string, data []byte) error {
	return Replace(path, func(f *os.File) error {
		_, err := f.Write(data)
		return err
	})
}

// Replace is WriteFile for content that fill writes, and may read back. If fill fails, nothing changes.
func Replace(path string, fill func(*os.File) error) error {
	temp := path + TempSuffix
	if err := os.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := os.OpenFile(temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(f), f.Sync(), f.Close()); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp) // The write's error is the one to report.
		return err
	}
	return SyncDir(vfs.Default, filepath.Dir(path))
}

// Remove deletes a file, so that no power cut brings it back.
func Remove(path string) error {
	if err := os.Remove(path); err != nil {
		return err
	}
	return SyncDir(vfs.Default, filepath.Dir(path))
}

// MkdirAll makes a folder and its missing parents, with mode 0700.
func MkdirAll(path string) error {
	path = filepath.Clean(path)
	parent := filepath.Dir(path)
	err := os.Mkdir(path, 0o700)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = MkdirAll(parent); err == nil {
			err = os.Mkdir(path, 0o700)
		}
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err != nil:
		return err
	}
	return SyncDir(vfs.Default, parent)
}

// SyncDir makes a folder's entries durable, on a real disk or a simulated one.
func SyncDir(disk vfs.FS, path string) error {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
