package up

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/snapshot"
	"github.com/keelson/keelson/internal/store"
)

// encryptionFile holds the path of the last start's --encryption-provider-config, so that a restore can try its keys.
const encryptionFile = "ENCRYPTION"

// IsPlane reports whether keelson up made a directory.
func IsPlane(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, formatFile))
	return err == nil
}

// A backend is the plane's store, as its API server sees it.
type backend struct {
	storage.Backend
	member *store.Member
}

// Snapshot implements server.Snapshotter.
func (b backend) Snapshot(ctx context.Context) (server.Snapshot, error) {
	if err := b.member.Linearize(ctx); err != nil { // A machine that lags or is cut off lacks acknowledged writes.
		return nil, fmt.Errorf("this machine may lack the latest writes (%w): save from another, or stop it and save with --data-dir", err)
	}
	stream, err := snapshot.Of(ctx, b.member)
	if err != nil {
		return nil, err
	}
	return stream, nil
}

// SaveStopped saves a snapshot of a stopped plane.
func SaveStopped(ctx context.Context, dir, path string) error {
	return snapshot.SaveStopped(ctx, filepath.Join(dir, "store"), path)
}

// Replace puts a snapshot in the place of a stopped plane's objects, and returns where those have been set aside. The keys stay.
// The snapshot must be readable with encryption, a configuration file, which defaults to that of the plane's last start.
func Replace(ctx context.Context, path string, file *snapshot.File, bump int64, encryption string) (aside string, err error) {
	dir := &dataDir{path: path}
	defer func() { err = errors.Join(err, dir.release()) }()
	if err := dir.claim(); err != nil {
		return "", err
	}
	if err := dir.checkPeersStopped(ctx); err != nil {
		return "", err
	}
	switch found, err := originOf(file); {
	case err != nil:
		return "", err
	case dir.has(originFile):
		return "", fmt.Errorf("data directory %q is the copy of a snapshot: open another with --from-snapshot and a new --data-dir", path)
	case found == nil:
		return "", errors.New("the snapshot holds no Kubernetes data: name one of a plane, or of a cluster's own etcd")
	case found.Prefix != usualPrefix:
		return "", fmt.Errorf("the snapshot's objects are under %q, and keelson up serves those under %s: restore it for keelson store", found.Prefix, usualPrefix)
	}
	if encryption == "" {
		if encryption, err = dir.lastEncryption(); err != nil {
			return "", err
		}
	}
	if err := CheckReadable(ctx, file, encryption); err != nil {
		return "", err
	}
	if err := dir.initialize(); err != nil {
		return "", err
	}
	file.DropAuth() // No one but the plane can reach its store.
	// A token of its own makes it another cluster, so that no machine with the old data is taken for a member.
	if aside, err = file.Replace(ctx, store.Config{Dir: dir.join("store"), ClusterToken: rand.Text()}, bump); err != nil {
		return "", err
	}
	_ = dir.seal() // Without it, the next start raises the revision once more.
	return aside, nil
}

func (d *dataDir) lastEncryption() (string, error) {
	path, err := os.ReadFile(d.join(encryptionFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(path), err
}

func (d *dataDir) recordEncryption(path string) (err error) {
	if path != "" {
		if path, err = filepath.Abs(path); err != nil {
			return err
		}
	}
	if last, err := d.lastEncryption(); err != nil || last == path {
		return err
	}
	return durable.WriteFile(d.join(encryptionFile), []byte(path))
}
