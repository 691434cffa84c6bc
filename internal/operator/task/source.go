package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/keelson/keelson/internal/snapshot"
)

var (
	errRuined  = errors.New("the member's data is gone or damaged")
	errDamaged = errors.New("it is damaged")
)

// A Source is a running member, a member's data directory, or backups.
type Source struct {
	Store   *Store  `json:"store,omitempty"`
	DataDir string  `json:"dataDir,omitempty"`
	Storage Storage `json:"storage,omitzero"`
	// Path names a backup. Without it, the newest of Series is taken or, with SkipDamaged, the newest that verifies.
	Path        string `json:"path,omitempty"`
	Series      Series `json:"series,omitzero"`
	SkipDamaged bool   `json:"skipDamaged,omitempty"`
}

// copyTo leaves a verified copy in file.
func (s Source) copyTo(ctx context.Context, file string) (result Result, err error) {
	switch {
	case s.Store != nil:
		if result.Version, err = s.Store.save(ctx, file); err == nil {
			result.Revision, err = verify(file, false)
		}
	case s.DataDir != "":
		result.Revision, err = copyDataDir(s.DataDir, file)
	default:
		return s.copyBackup(ctx, file)
	}
	return result, err
}

func (s Source) copyBackup(ctx context.Context, file string) (Result, error) {
	from, err := s.Storage.shelf()
	if err != nil {
		return Result{}, err
	}
	paths := []string{s.Path}
	if s.Path == "" {
		if paths, err = s.Series.newestFirst(ctx, from); err != nil {
			return Result{}, err
		}
	}
	err = fmt.Errorf("no backup was found at %s", s.Series.Prefix)
	for _, path := range paths {
		var revision int64
		if revision, err = download(ctx, from, path, file); err == nil {
			return Result{Path: path, Revision: revision}, nil
		}
		// Only damage is a reason to settle for an older backup. An outage passes.
		if err = fmt.Errorf("read the backup %s: %w", path, err); !s.SkipDamaged || !errors.Is(err, errDamaged) {
			break
		}
	}
	return Result{}, err
}

func download(ctx context.Context, from shelf, path, file string) (revision int64, err error) {
	remote, err := from.open(ctx, path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = remote.Close() }()
	if err := writeFile(file, remote); err != nil {
		return 0, err
	}
	return verify(file, false)
}

// copyDataDir copies etcd's database. An etcd without quorum has applied its log, and writes to it no more.
func copyDataDir(dir, file string) (revision int64, err error) {
	if _, err := os.Stat(filepath.Join(dir, "member")); errors.Is(err, fs.ErrNotExist) {
		if err := requireData(dir); err != nil {
			return 0, err
		}
		return 0, errors.New("it holds data, which only the member itself can read")
	}
	if err := requireData(filepath.Join(dir, "member", "wal")); err != nil {
		return 0, err
	}
	db, err := os.Open(filepath.Join(dir, "member", "snap", "db"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%w: %w", errRuined, err)
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = db.Close() }()
	if err := writeFile(file, db); err != nil {
		return 0, err
	}
	if revision, err = verify(file, true); err != nil {
		return 0, fmt.Errorf("%w: %w", errRuined, err)
	}
	return revision, nil
}

// requireData fails with errRuined if there is not one byte below dir.
func requireData(dir string) error {
	verdict := fmt.Errorf("%w: %s is empty", errRuined, dir)
	err := filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && info.Size() > 0 {
			verdict = nil
			return fs.SkipAll
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return verdict
}

// verify reads all of a snapshot. A database taken from a data directory is bare: it has no checksum.
func verify(file string, bare bool) (revision int64, err error) {
	f, err := snapshot.Open(file, snapshot.Options{SkipHashCheck: bare})
	if err == nil {
		revision = f.Revision()
		_, err = f.Status()
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return revision, nil
}
