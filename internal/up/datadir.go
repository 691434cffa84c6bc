package up

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/durable"
)

const (
	// formatFile marks a directory as ours. It is the first thing written, so
	// whatever a killed start leaves behind is either marked or as good as empty.
	formatFile = "FORMAT"
	formatText = "keelson-up %d\n"
	// format rises with the store's, so that an earlier release refuses the directory and says why.
	format = 2
	// ignoreFile keeps git from adding the directory to a repository. It is written before any key.
	ignoreFile = ".gitignore"
)

// A dataDir is the directory of one plane.
type dataDir struct {
	path string
	// lock is the directory itself, so locking it writes nothing. Nil until the directory exists.
	lock    *os.File
	current bool // The format file is there, and names this release's format.
}

func (d *dataDir) join(names ...string) string {
	return filepath.Join(d.path, filepath.Join(names...))
}

func (d *dataDir) has(name string) bool {
	_, err := os.Lstat(d.join(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// claim locks the directory if it exists, and checks that it is ours to use. It changes nothing.
func (d *dataDir) claim() error {
	dir, err := os.OpenFile(d.path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return d.unusable(err)
	}
	d.lock = dir
	switch err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case errors.Is(err, unix.EWOULDBLOCK):
		return fmt.Errorf("data directory %q is in use by another keelson: stop that one, or choose another --data-dir", d.path)
	case err != nil:
		return fmt.Errorf("data directory %q can't be locked (%w): choose a --data-dir on a local file system", d.path, err)
	}
	if err := unix.Access(d.path, unix.W_OK|unix.X_OK); err != nil {
		return d.unusable(err)
	}
	return d.checkFormat()
}

func (d *dataDir) checkFormat() error {
	text, err := os.ReadFile(d.join(formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return d.checkEmpty()
	}
	if err != nil {
		return d.unusable(err)
	}
	var found int
	if _, err := fmt.Sscanf(string(text), formatText, &found); err != nil || found < 1 {
		return fmt.Errorf("data directory %q has a %s file that keelson up didn't write: choose a new or empty --data-dir", d.path, formatFile)
	}
	if found > format {
		return fmt.Errorf("data directory %q has format %d, newer than this Keelson's %d: upgrade Keelson, or choose another --data-dir", d.path, found, format)
	}
	d.current = found == format
	return nil
}

func (d *dataDir) checkEmpty() error {
	harmless := map[string]bool{formatFile + durable.TempSuffix: true, "lost+found": true}
	names, _ := d.lock.Readdirnames(len(harmless) + 1) // An empty directory gives io.EOF.
	for _, name := range names {
		if !harmless[name] {
			return fmt.Errorf("data directory %q holds files that keelson up didn't write, such as %q: choose a new or empty --data-dir", d.path, name)
		}
	}
	return nil
}

// initialize makes and marks a claimed directory, unless that has been done. Format 1 differs only in the store, which migrates itself.
func (d *dataDir) initialize() error {
	if d.lock == nil {
		if err := durable.MkdirAll(d.path); err != nil {
			return d.unusable(err)
		}
		// Another process may have made it first.
		if err := d.claim(); err != nil {
			return err
		}
	}
	if !d.current {
		if err := durable.WriteFile(d.join(formatFile), fmt.Appendf(nil, formatText, format)); err != nil {
			return d.unusable(err)
		}
	}
	if !d.has(ignoreFile) {
		if err := durable.WriteFile(d.join(ignoreFile), []byte("# This directory holds keys.\n*\n")); err != nil {
			return d.unusable(err)
		}
	}
	return nil
}

func (d *dataDir) unusable(err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno // The path is in the message already.
	}
	return fmt.Errorf("data directory %q can't be written (%w): correct that, or choose another --data-dir", d.path, err)
}

func (d *dataDir) release() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Close()
}
