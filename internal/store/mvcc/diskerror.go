package mvcc

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// failedRetry keeps Pebble, which repeats a failed flush or compaction at once, from spinning until the store is closed.
	failedRetry = 20 * time.Millisecond
	// manifestTail is more than one edit of Pebble's manifest takes.
	manifestTail = 1 << 20
)

var errUnreadable = errors.New("a file can't be read")

// isDiskError tells a refusal by the disk from a shortage that passes, and from errors that aren't the system's.
func isDiskError(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && !errno.Temporary() && errno != syscall.ENOMEM
}

// noteWriteError tells the owner if a write or sync in the background has failed because of the disk.
func (e *engine) noteWriteError(err error) {
	if isDiskError(err) && !e.failed.Swap(true) {
		e.values.damaged(fmt.Errorf("write the state in %s: %w", e.values.dir, err))
	}
}

// checkedReads reports a failed read as damage, whoever reads. A bad sector gives an error more often than wrong bytes.
type checkedReads struct {
	vfs.FS
	damaged func(error)
}

func (c checkedReads) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	f, err := c.FS.Open(name, opts...)
	if err != nil {
		return nil, err
	}
	return &checkedFile{f, name, c.damaged}, nil
}

type checkedFile struct {
	vfs.File
	path    string
	damaged func(error)
}

func (f *checkedFile) Read(p []byte) (int, error) { return f.check(f.File.Read(p)) }

func (f *checkedFile) ReadAt(p []byte, offset int64) (int, error) {
	return f.check(f.File.ReadAt(p, offset))
}

func (f *checkedFile) check(n int, err error) (int, error) {
	if err != nil && isDiskError(err) {
		err = fmt.Errorf("%w: %s: %w", errUnreadable, f.path, err)
		f.damaged(err)
		time.Sleep(failedRetry)
	}
	return n, err
}

// resyncManifest writes the end of Pebble's manifest again, and syncs it. If the last run ended at a failed sync, the
// kernel still shows the last edit but will never write it, and Pebble is about to delete the tables that it replaced.
func resyncManifest(disk vfs.FS, dir string) (err error) {
	found, err := pebble.Peek(dir, disk)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !found.Exists {
		return nil
	} else if err != nil {
		return err
	}
	info, err := disk.Stat(found.ManifestFilename)
	if err != nil {
		return err
	}
	f, err := disk.OpenReadWrite(found.ManifestFilename, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	tail := make([]byte, min(info.Size(), manifestTail))
	offset := info.Size() - int64(len(tail))
	if n, err := f.ReadAt(tail, offset); n < len(tail) {
		return err
	}
	if _, err := f.WriteAt(tail, offset); err != nil {
		return err
	}
	return f.SyncData()
}
