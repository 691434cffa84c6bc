// Package archive keeps every change of a store in a folder or in S3, and brings back any moment from them.
//
// An archive is a flat list of pieces: snapshots in etcd's format, and segments with the changes between them. A piece's name says which
// revisions and times it holds, so one listing tells what can be restored. A timeline is one unbroken history. A new one
// begins when the store was restored, or has compacted changes that the archive lacks.
//
//   - A piece is written whole and never changed. Two followers of one store write pieces that overlap and agree, so they need no lock.
//   - A piece is removed only if another holds all that it does, or if no kept moment needs it.
//   - A moment is answered exactly, or refused.
//   - The archive knows nothing of Kubernetes, and holds values as the store does. What was encrypted stays so.
package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/keelson/keelson/internal/blob"
	"github.com/keelson/keelson/internal/snapshot"
)

// An Archive is a place that holds pieces.
type Archive struct {
	// Name is what messages call it.
	Name   string
	store  blob.Store
	prefix string
	// Progress, if set, follows long reads.
	Progress snapshot.Progress
}

// New returns the archive in a folder of a store.
func New(name string, store blob.Store, folder string) *Archive {
	return &Archive{Name: name, store: store, prefix: strings.TrimPrefix(strings.Trim(folder, "/")+"/", "/")}
}

// Open takes a folder or s3://BUCKET/PREFIX. S3 is reached as AWS's variables say.
func Open(location string) (*Archive, error) {
	folder, inS3 := strings.CutPrefix(location, "s3://")
	switch {
	case folder == "" || inS3 && folder[0] == '/' || !inS3 && strings.Contains(location, "://"):
		return nil, fmt.Errorf("%q is no archive: name a folder, or s3://BUCKET/PREFIX", location)
	case !inS3:
		return New(location, blob.Folder(location), ""), nil
	}
	cfg := blob.S3Config{
		Endpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")),
		Region:   cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	}
	if bundle := os.Getenv("AWS_CA_BUNDLE"); bundle != "" {
		var err error
		if cfg.Authorities, err = os.ReadFile(bundle); err != nil {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
		}
	}
	store, err := blob.NewS3(cfg)
	return New(location, store, folder), err
}

// Is reports whether a path that could also be a snapshot's names an archive.
func Is(location string) bool {
	info, err := os.Stat(location)
	return strings.HasPrefix(location, "s3://") || err == nil && info.IsDir()
}

// ErrEmpty says that there is no archive at a place that could be read.
var ErrEmpty = errors.New("it holds no archive")

// List reads what the archive holds now. Files of other names are ignored.
func (a *Archive) List(ctx context.Context) (*Catalog, error) {
	files, err := a.store.List(ctx, a.prefix)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", a.Name, err)
	}
	var pieces []piece
	for _, file := range files {
		if p, ours := parsePiece(path.Base(file.Path), file.Size); ours && file.Path == a.prefix+p.name() {
			pieces = append(pieces, p)
		}
	}
	return newCatalog(a, pieces), nil
}

// Read calls use with a catalog, and again with a new one if a follower has merged or pruned pieces under it.
func (a *Archive) Read(ctx context.Context, use func(*Catalog) error) error {
	const attempts = 4
	for attempt := 1; ; attempt++ {
		c, err := a.List(ctx)
		if err != nil {
			return err
		} else if len(c.pieces) == 0 {
			return fmt.Errorf("%s: %w", a.Name, ErrEmpty)
		}
		err = use(c)
		if c.close(); !errors.Is(err, blob.ErrAbsent) || attempt == attempts {
			return c.explainDamage(err)
		}
	}
}

// tempFile makes a file without a name, which not even a kill leaves behind.
func tempFile() (*os.File, error) {
	file, err := os.CreateTemp("", "keelson-archive-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
