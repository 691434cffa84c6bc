package blob

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/durable"
)

// A Folder is a Store below a directory. Its files have mode 0600.
type Folder string

func (f Folder) file(path string) string { return filepath.Join(string(f), path) }

// Put implements Store. Each write has a temporary file of its own, since a folder may have several writers.
func (f Folder) Put(_ context.Context, path string, content io.ReaderAt, size int64) error {
	dir, name := filepath.Split(f.file(path))
	if err := durable.MkdirAll(dir); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, name+".*"+durable.TempSuffix)
	if err != nil {
		return err
	}
	_, err = io.Copy(temp, io.NewSectionReader(content, 0, size))
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), f.file(path))
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // The write's error is the one to report.
		return err
	}
	return durable.SyncDir(vfs.Default, dir)
}

// Open implements Store.
func (f Folder) Open(_ context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	file, err := os.Open(f.file(path))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, ErrAbsent
	case err != nil:
		return nil, err
	case length == 0:
		return file, nil
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

// List implements Store.
func (f Folder) List(_ context.Context, prefix string) (files []File, err error) {
	err = f.each(prefix, func(path string, info fs.FileInfo) error {
		if !strings.HasSuffix(path, durable.TempSuffix) {
			files = append(files, File{path, info.Size()})
		}
		return nil
	})
	return files, err
}

func (f Folder) each(prefix string, visit func(path string, info fs.FileInfo) error) error {
	dir, _ := path.Split(prefix)
	entries, err := os.ReadDir(f.file(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if err != nil || entry.IsDir() || !strings.HasPrefix(dir+entry.Name(), prefix) {
			continue
		}
		var info fs.FileInfo
		if info, err = entry.Info(); err == nil {
			err = visit(dir+entry.Name(), info)
		} else if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	return err
}

// Remove implements Store.
func (f Folder) Remove(_ context.Context, path string) error {
	if err := os.Remove(f.file(path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// RemoveAbandoned implements Store.
func (f Folder) RemoveAbandoned(ctx context.Context, prefix string, before time.Time) error {
	return f.each(prefix, func(path string, info fs.FileInfo) error {
		if strings.HasSuffix(path, durable.TempSuffix) && info.ModTime().Before(before) {
			return f.Remove(ctx, path)
		}
		return nil
	})
}
