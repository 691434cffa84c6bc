package task

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/keelson/keelson/internal/durable"
)

// Storage is where backups are kept: in S3, or else below Dir.
type Storage struct {
	S3  *S3    `json:"s3,omitempty"`
	Dir string `json:"dir,omitempty"`
}

// A shelf holds files by path. In S3, a path begins with the bucket.
type shelf interface {
	// put is atomic: the path holds the whole file, or what it held before.
	put(ctx context.Context, path string, from *os.File, size int64) error
	// open fails with errAbsent if the storage itself says that it has no such file.
	open(ctx context.Context, path string) (io.ReadCloser, error)
	// list returns the paths that begin with prefix and lie in its folder.
	list(ctx context.Context, prefix string) ([]string, error)
	remove(ctx context.Context, path string) error
}

func (s Storage) shelf() (shelf, error) {
	if s.S3 != nil {
		return s.S3.connect()
	}
	return volume(s.Dir), nil
}

type volume string

func (v volume) file(path string) string { return filepath.Join(string(v), path) }

func (v volume) put(_ context.Context, path string, from *os.File, _ int64) error {
	dir := filepath.Dir(v.file(path))
	if err := durable.MkdirAll(dir); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), durable.TempSuffix) { // Killed backups would fill the volume.
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	return writeFile(v.file(path), from)
}

func (v volume) open(_ context.Context, path string) (io.ReadCloser, error) {
	file, err := os.Open(v.file(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errAbsent
	}
	return file, err
}

func (v volume) list(_ context.Context, prefix string) (paths []string, err error) {
	entries, err := os.ReadDir(v.file(path.Dir(prefix)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if found := path.Join(path.Dir(prefix), entry.Name()); strings.HasPrefix(found, prefix) {
			paths = append(paths, found)
		}
	}
	return paths, err
}

func (v volume) remove(_ context.Context, path string) error { return os.Remove(v.file(path)) }

func writeFile(path string, from io.Reader) error {
	return durable.Replace(path, func(to *os.File) error {
		_, err := io.Copy(to, from)
		return err
	})
}
