// Package blob keeps whole files in a folder or in S3, for backups and archives.
//   - A file is replaced whole: a reader finds all of it, or what was there before.
//   - ErrAbsent is the storage's own word. Every other error says only that it couldn't be asked.
package blob

import (
	"context"
	"errors"
	"io"
	"time"
)

// ErrAbsent says that the storage has no file of that name.
var ErrAbsent = errors.New("it does not exist")

// A Store holds files by path. In S3, a path begins with the bucket.
type Store interface {
	Put(ctx context.Context, path string, content io.ReaderAt, size int64) error
	// Open reads length bytes from offset on. A length of 0 is the whole file.
	Open(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error)
	// List returns the files whose paths begin with prefix and that lie in its folder.
	List(ctx context.Context, prefix string) ([]File, error)
	// Remove succeeds if the file is gone already.
	Remove(ctx context.Context, path string) error
	// RemoveAbandoned clears away what is left of writes below prefix that began before a time and never ended.
	RemoveAbandoned(ctx context.Context, prefix string, before time.Time) error
}

// A File is an entry of a listing.
type File struct {
	Path string
	Size int64
}
