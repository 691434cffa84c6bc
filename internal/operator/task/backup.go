package task

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/keelson/keelson/internal/blob"
)

// Backup copies a store to Path or, without one, to the next name of Series.
type Backup struct {
	From   Store   `json:"from"`
	To     Storage `json:"to"`
	Path   string  `json:"path,omitempty"`
	Series Series  `json:"series,omitzero"`
	// Keep is how many of the series remain. 0 keeps all.
	Keep int `json:"keep,omitempty"`
	// Spare are paths that are never pruned, and don't count toward Keep.
	Spare []string `json:"spare,omitempty"`
}

// run verifies the snapshot on the way, so that a bad one never takes the place of a good one.
func (b Backup) run(ctx context.Context, file string) (Result, error) {
	to, err := b.To.open()
	if err != nil {
		return Result{}, err
	}
	result := Result{Path: b.Path}
	if result.Version, err = b.From.save(ctx, file); err != nil {
		return result, err
	}
	if result.Revision, err = verify(file, false); err != nil {
		return result, err
	}
	if b.Path == "" {
		result.Path = b.Series.path(result.Revision, time.Now())
	}
	// Backups to one place run one at a time, so what is unfinished there was killed. Not every key may list it.
	_ = to.RemoveAbandoned(ctx, cmp.Or(b.Path, b.Series.Prefix+"_v"), time.Now())
	if result.Size, err = upload(ctx, file, to, result.Path); err != nil {
		return result, fmt.Errorf("write %s: %w", result.Path, err)
	}
	if err := b.prune(ctx, to, result.Path); err != nil {
		result.Warning = clip("old backups were not removed: " + err.Error())
	}
	return result, nil
}

func upload(ctx context.Context, file string, to blob.Store, path string) (size int64, err error) {
	local, err := os.Open(file)
	if err != nil {
		return 0, err
	}
	defer func() { _ = local.Close() }()
	sent, stored := sha256.New(), sha256.New()
	if size, err = io.Copy(sent, local); err != nil {
		return 0, err
	}
	if err := to.Put(ctx, path, local, size); err != nil {
		return 0, err
	}
	remote, err := to.Open(ctx, path, 0, 0)
	if err != nil {
		return 0, err
	}
	defer func() { _ = remote.Close() }()
	if _, err := io.Copy(stored, remote); err != nil {
		return 0, fmt.Errorf("read it back: %w", err)
	}
	if !bytes.Equal(sent.Sum(nil), stored.Sum(nil)) {
		return 0, errors.Join(errors.New("what was read back differs from what was written"), to.Remove(ctx, path))
	}
	return size, nil
}

// prune runs only after a backup was verified, and spares that one whatever the names say.
func (b Backup) prune(ctx context.Context, from blob.Store, verified string) error {
	if b.Path != "" || b.Keep == 0 {
		return nil
	}
	paths, err := b.Series.newestFirst(ctx, from)
	others := slices.DeleteFunc(paths, func(path string) bool { return path == verified || slices.Contains(b.Spare, path) })
	for _, path := range others[min(len(others), b.Keep-1):] {
		err = errors.Join(err, from.Remove(ctx, path))
	}
	return err
}
