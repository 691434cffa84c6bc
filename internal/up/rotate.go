package up

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/pki"
	"github.com/keelson/keelson/internal/wake"
)

// keysPatience is how long a plane may take to put changed keys in force.
const keysPatience = 30 * time.Second

// Rotate takes the keys of the plane in a directory through one stage of a rotation. When it returns, the stage is in force on
// every machine of the plane. It begins only if they all have the stage before, so that none signs with a key that another lacks.
func Rotate(ctx context.Context, path string, stage func(pki.Folder) error) error {
	dir := &dataDir{path: path}
	keys, others, err := dir.keysAndOthers(ctx)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	client := newPeerClient(keys)
	for _, address := range others {
		switch m, err := client.describe(ctx, address); {
		case err != nil:
			return fmt.Errorf("nothing was changed, since every machine must take part: %w. Start it, or run: keelson member remove %s", err, address)
		case m.Keys != keys.Digest():
			return fmt.Errorf("nothing was changed, since %s has other keys. On the machine where they were last changed, run: keelson rotate share", address)
		}
	}
	if err := withKeys(path, stage); err != nil {
		return err
	}
	if err := dir.spreadKeys(ctx, client, others); err != nil {
		return fmt.Errorf("the stage is not in force everywhere: %w. Once that is mended, run here: keelson rotate share", err)
	}
	return nil
}

// ShareKeys puts the keys in a directory in force on every machine of its plane.
func ShareKeys(ctx context.Context, path string) error {
	dir := &dataDir{path: path}
	keys, others, err := dir.keysAndOthers(ctx)
	if err != nil {
		return err
	}
	return dir.spreadKeys(ctx, newPeerClient(keys), others)
}

func (d *dataDir) keysAndOthers(ctx context.Context) (keys *pki.Keys, others []string, err error) {
	if keys, err = keysOf(d.path); err == nil {
		others, err = d.otherMachines(ctx, newPeerClient(keys))
	}
	return keys, others, err
}

func (d *dataDir) spreadKeys(ctx context.Context, client peerClient, others []string) error {
	var keys *pki.Keys
	var files pki.Files
	err := withKeys(d.path, func(folder pki.Folder) (err error) {
		if keys, err = folder.Open(); err == nil {
			files, err = folder.Files()
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := tokenKeys(keys).Check(); err != nil { // No machine could start with it.
		return fmt.Errorf("the key for tokens can't be used, and was not shared: %w", err)
	}
	for _, address := range others {
		_, failure := call[none](ctx, client, http.MethodPut, address, keysPath, files)
		err = errors.Join(err, failure)
	}
	return errors.Join(err, d.awaitKeys(ctx, keys.Digest()))
}

// awaitKeys returns when the plane has these keys in force, or doesn't run.
func (d *dataDir) awaitKeys(ctx context.Context, digest string) error {
	ctx, cancel := context.WithTimeout(ctx, keysPatience)
	defer cancel()
	for {
		if inForce, _ := os.ReadFile(d.join(digestFile)); string(inForce) == digest || !d.inUse() { // A plane that is starting has yet to write it.
			return nil
		}
		if !wake.Sleep(ctx, rereadPeriod/20) {
			return errors.New("the plane on this machine has not taken the keys up, so read its log")
		}
	}
}

// inUse reports whether a plane has the directory locked.
func (d *dataDir) inUse() bool {
	dir, err := os.Open(d.path)
	if err != nil {
		return false
	}
	defer func() { _ = dir.Close() }() // It was only read.
	return unix.Flock(int(dir.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}
