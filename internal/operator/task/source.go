package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/blob"
	"github.com/keelson/keelson/internal/snapshot"
)

var errDamaged = errors.New("it is damaged")

// isEvidence reports whether an error shows that a copy is absent or damaged. Any other says that it couldn't be looked at.
func isEvidence(err error) bool {
	_, damagedPiece := errors.AsType[*archive.DamageError](err)
	_, outOfReach := errors.AsType[*archive.OutOfReachError](err)
	return errors.Is(err, errDamaged) || errors.Is(err, blob.ErrAbsent) || errors.Is(err, archive.ErrEmpty) || damagedPiece || outOfReach
}

// A Source is a running member, a member's data directory, or backups.
type Source struct {
	Store   *Store  `json:"store,omitempty"`
	DataDir string  `json:"dataDir,omitempty"`
	Storage Storage `json:"storage,omitzero"`
	// Path names a backup. Without it, the newest of Series is taken or, with SkipDamaged, the newest that verifies.
	Path        string `json:"path,omitempty"`
	Series      Series `json:"series,omitzero"`
	SkipDamaged bool   `json:"skipDamaged,omitempty"`
	// Archive is the folder of one. Its moment At is taken or, without that, its newest if no backup is further on.
	Archive string `json:"archive,omitempty"`
	At      string `json:"at,omitempty"`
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
	case s.Archive != "" && (s.Path == "" || strings.HasPrefix(s.Path, s.Archive+momentSeparator)):
		return s.copyMoment(ctx, file)
	default:
		return s.copyBackup(ctx, file)
	}
	return result, err
}

func (s Source) copyBackup(ctx context.Context, file string) (Result, error) {
	from, err := s.Storage.open()
	if err != nil {
		return Result{}, err
	}
	paths := []string{s.Path}
	if s.Path == "" {
		if paths, err = s.Series.newestFirst(ctx, from); err != nil {
			return Result{}, err
		}
	}
	err = fmt.Errorf("no backup was found at %s: %w", s.Series.Prefix, blob.ErrAbsent)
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

func download(ctx context.Context, from blob.Store, path, file string) (revision int64, err error) {
	remote, err := from.Open(ctx, path, 0, 0)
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
