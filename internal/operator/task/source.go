package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/keelson/keelson/internal/snapshot"
)

// Only these two are evidence about a copy. Any other error says that it couldn't be looked at.
var (
	errDamaged = errors.New("it is damaged")
	errAbsent  = errors.New("it does not exist")
)

func isEvidence(err error) bool { return errors.Is(err, errDamaged) || errors.Is(err, errAbsent) }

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
		result.Revision, err = copyDataDir(ctx, s.DataDir, file)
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
	err = fmt.Errorf("no backup was found at %s: %w", s.Series.Prefix, errAbsent)
	for _, path := range paths {
		var revision int64
		if revision, err = download(ctx, from, path, file); err == nil {
			return Result{Path: path, Revision: revision}, nil
		}
		// Only evidence is a reason to settle for an older backup. An outage passes.
		if err = fmt.Errorf("read the backup %s: %w", path, err); !s.SkipDamaged || !isEvidence(err) {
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

// verify reads all of a snapshot. A database taken from a data directory is bare: it has no checksum.
func verify(file string, bare bool) (revision int64, err error) {
	f, err := snapshot.Open(file, snapshot.Options{SkipHashCheck: bare})
	if err == nil {
		revision = f.Revision()
		_, err = f.Status()
		err = errors.Join(err, f.Close())
	}
	if _, unread := errors.AsType[*fs.PathError](err); err == nil || unread || errors.Is(err, snapshot.ErrLaterVersion) {
		return revision, err
	}
	return 0, fmt.Errorf("%w: %w", errDamaged, err)
}
