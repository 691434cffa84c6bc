package snapshot

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/snapshot/bolt"
)

// ErrLaterVersion says that a later etcd wrote a file. The file may well be whole.
var ErrLaterVersion = errors.New("Keelson reads those up to 3.7") //nolint:staticcheck // It begins with a name.

// Options say how to open a file.
type Options struct {
	// SkipHashCheck admits a file whose checksum is missing or wrong, such as a stopped member's member/snap/db.
	SkipHashCheck bool
	// AdmitBare checks the checksum unless the file is a member's own database, which is whole sectors and has none.
	AdmitBare bool
	// Progress follows each pass through the file: one to check it, and one to restore it.
	Progress Progress
}

// File is a snapshot whose checksum and keys have been checked.
type File struct {
	name     string
	file     *os.File
	size     int64
	db       *bolt.Reader
	progress Progress
	noAuth   bool

	version             string
	revision, compacted int64
	payload             int64 // The bytes of all versions.
}

// Open opens and checks a snapshot, which may be packed as .gz or .zip.
func Open(path string, o Options) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a file: name a snapshot, or the member/snap/db of a stopped etcd", path)
	case errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK):
		err = fmt.Errorf("%s is in use: stop the etcd that has it open, or save a snapshot from that etcd", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	plain, size, err := unpack(file, info.Size())
	if plain != file {
		_ = file.Close() // It was only read.
	}
	if err != nil {
		return nil, fmt.Errorf("%s can't be unpacked: %w", path, err)
	}
	return adopt(path, plain, size, o)
}

// Adopt is Open for a file that has just been written. It closes the file, at once if it fails.
func Adopt(name string, file *os.File, o Options) (*File, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return adopt(name, file, size, o)
}

func adopt(name string, file *os.File, size int64, o Options) (*File, error) {
	f := &File{name: name, file: file, size: size, progress: o.Progress}
	if err := f.load(file, size, o.SkipHashCheck || o.AdmitBare && size%512 == 0); err != nil {
		return nil, errors.Join(f.unusable(err), file.Close())
	}
	return f, nil
}

func (f *File) unusable(reason error) error {
	return fmt.Errorf("%s is not a usable snapshot: %w", f.name, reason)
}

func (f *File) load(file io.ReaderAt, size int64, skipHashCheck bool) (err error) {
	if f.db, err = bolt.NewReader(file, size); err != nil {
		return err
	}
	if !skipHashCheck {
		if err := checkSum(file, size, f.progress); err != nil {
			return err
		}
	}
	if !slices.Contains(f.db.Buckets(), keyBucket) {
		return errors.New("it is a bbolt database, but not etcd's")
	}
	if err := f.db.Each(metaBucket, f.loadMeta); err != nil {
		return err
	}
	f.revision = max(1, f.compacted)
	return f.db.Each(keyBucket, func(key, value []byte) error {
		revision, _, err := decodePosition(key)
		f.revision, f.payload = max(f.revision, revision), f.payload+int64(len(value))
		return err
	})
}

func (f *File) loadMeta(key, value []byte) error {
	switch string(key) {
	case finishedCompactKey, scheduledCompactKey:
		revision, _, err := decodePosition(value)
		f.compacted = max(f.compacted, revision)
		return err
	case storageVersionKey:
		f.version = string(value)
		known := func(minor string) bool { return strings.HasPrefix(f.version, minor) }
		if f.version != "" && !slices.ContainsFunc([]string{"3.5.", "3.6.", "3.7."}, known) {
			return fmt.Errorf("its storage version is %.20q, and %w", f.version, ErrLaterVersion)
		}
	}
	return nil
}

// hasChecksum tells by the length, since a database is whole sectors.
func hasChecksum(size int64) bool { return size%512 == sha256.Size }

func checkSum(file io.ReaderAt, size int64, progress Progress) error {
	if !hasChecksum(size) {
		return errors.New("it has no checksum at its end; if it is a stopped member's member/snap/db, restore it with --skip-hash-check")
	}
	sum, length, chunk := sha256.New(), size-sha256.Size, make([]byte, chunkBytes)
	for done := int64(0); done < length; progress.report(done, length) {
		n, err := file.ReadAt(chunk[:min(chunkBytes, length-done)], done)
		if err != nil {
			return err
		}
		sum.Write(chunk[:n])
		done += int64(n)
	}
	recorded := make([]byte, sha256.Size)
	if _, err := file.ReadAt(recorded, length); err != nil {
		return err
	}
	if found := sum.Sum(nil); !bytes.Equal(found, recorded) {
		return fmt.Errorf("it is damaged: expected sha256 %x, got %x; use another backup", recorded, found)
	}
	return nil
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

// Content reads the file's bytes.
func (f *File) Content() io.Reader { return io.NewSectionReader(f.file, 0, f.size) }

// Compacted returns the revision before which the snapshot has no history.
func (f *File) Compacted() int64 { return f.compacted }

// Revision returns the revision at which the snapshot was taken.
func (f *File) Revision() int64 { return f.revision }

// versions visits all versions in order of revision. A deletion has Version 0.
func (f *File) versions(visit func(*mvccpb.KeyValue) error) error {
	var done int64
	var stopped error
	err := f.db.Each(keyBucket, func(key, value []byte) error {
		kv, err := decodeVersion(key, value)
		if err != nil || len(kv.Key) == 0 {
			return err
		}
		done += int64(len(value))
		f.progress.report(done, f.payload)
		stopped = visit(kv)
		return stopped
	})
	if err != nil && stopped == nil {
		return f.unusable(err)
	}
	return err
}

// live returns, for each key that exists at the end, how many versions come before its last.
func (f *File) live() (map[string]int, error) {
	last, count := map[string]int{}, 0
	err := f.versions(func(kv *mvccpb.KeyValue) error {
		if last[string(kv.Key)] = count; kv.Version == 0 {
			delete(last, string(kv.Key))
		}
		count++
		return nil
	})
	return last, err
}

// Current visits each key that exists at the snapshot's revision, in order of ModRevision. visit may keep kv.
func (f *File) Current(visit func(kv *mvccpb.KeyValue) error) error {
	last, err := f.live()
	if err != nil {
		return err
	}
	count := 0
	return f.versions(func(kv *mvccpb.KeyValue) error {
		before, exists := last[string(kv.Key)]
		if count++; !exists || before != count-1 {
			return nil
		}
		return visit(kv)
	})
}

// Status describes a snapshot, with the fields of etcdutl's.
type Status struct {
	Hash      uint32 `json:"hash"` // The CRC-32C of all buckets' names, keys and values.
	Revision  int64  `json:"revision"`
	TotalKey  int    `json:"totalKey"`
	TotalSize int64  `json:"totalSize"`
	Version   string `json:"version"` // Of etcd's storage. Empty before 3.6.
}

// Status reads the whole snapshot.
func (f *File) Status() (Status, error) {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	for _, bucket := range f.db.Buckets() {
		sum.Write([]byte(bucket))
		err := f.db.Each(bucket, func(key, value []byte) error {
			sum.Write(key)
			sum.Write(value)
			return nil
		})
		if err != nil {
			return Status{}, f.unusable(err)
		}
	}
	live, err := f.live()
	return Status{sum.Sum32(), f.revision, len(live), f.db.Size(), f.version}, err
}

// Inspect returns a file's Status. It checks the checksum if there is one.
func Inspect(path string) (Status, error) {
	f, err := Open(path, Options{AdmitBare: true})
	if err != nil {
		return Status{}, err
	}
	status, err := f.Status()
	return status, errors.Join(err, f.Close())
}
