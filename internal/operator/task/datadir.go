package task

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

var errRuined = errors.New("the member's data is gone or damaged")

// copyDataDir makes a snapshot from a member's data directory, which it leaves as it is.
// A member without quorum has applied its log, and writes no more.
func copyDataDir(ctx context.Context, dir, file string) (revision int64, err error) {
	if err := requireData(dir); err != nil {
		return 0, err
	}
	if _, err := os.Stat(filepath.Join(dir, "member")); errors.Is(err, fs.ErrNotExist) {
		return copyKeelsonDir(ctx, dir, file)
	}
	return copyEtcdDir(dir, file)
}

func copyEtcdDir(dir, file string) (revision int64, err error) {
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
	if revision, err = verify(file, true); errors.Is(err, errDamaged) {
		return 0, fmt.Errorf("%w: %w", errRuined, err)
	}
	return revision, err
}

// copyKeelsonDir runs a store of one member on a copy, where nothing outside the Pod can reach it, and saves that.
func copyKeelsonDir(ctx context.Context, dir, file string) (revision int64, err error) {
	const clients, peers = "http://127.0.0.1:12379", "http://127.0.0.1:12380"
	clone := file + ".data"
	if err := errors.Join(os.RemoveAll(clone), os.CopyFS(clone, os.DirFS(dir))); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(clone)) }()

	running, stop := context.WithCancel(ctx)
	defer stop()
	var log bytes.Buffer
	store := exec.CommandContext(running, "keelson", "store", "--force-new-cluster", "--data-dir="+clone, "--log-level=error",
		"--listen-client-urls="+clients, "--advertise-client-urls="+clients, "--listen-peer-urls="+peers)
	store.Stderr = &log
	if err := store.Start(); err != nil {
		return 0, err
	}
	exited := make(chan struct{})
	go func() {
		_ = store.Wait() // It is killed below. If it ends sooner, its log says why.
		stop()
		close(exited)
	}()
	for err = errNoAnswer; errors.Is(err, errNoAnswer) && running.Err() == nil; { // A long log takes long to apply.
		_, err = Store{Endpoints: []string{clients}}.save(running, file)
	}
	stop()
	<-exited
	switch words := bytes.TrimSpace(log.Bytes()); {
	case err == nil:
		return verify(file, false)
	case bytes.Contains(words, []byte("damaged data")):
		return 0, fmt.Errorf("%w: %s", errRuined, words)
	default:
		return 0, fmt.Errorf("a store does not run on a copy of it: %s (%w)", words, err)
	}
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
