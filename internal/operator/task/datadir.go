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
	"strings"
)

var errRuined = errors.New("the member's data is gone or damaged")

// copyDataDir makes a snapshot from a member's data directory, which it leaves as it is.
// A member without quorum has applied its log, and writes no more.
func copyDataDir(ctx context.Context, dir, file string) (revision int64, err error) {
	if err := requireData(dir); err != nil {
		return 0, err
	}
	switch ofEtcd, err := holdsOnlyEtcdData(dir); {
	case err != nil:
		return 0, err
	case ofEtcd:
		return copyEtcdDir(dir, file)
	}
	return copyKeelsonDir(ctx, dir, file)
}

// holdsOnlyEtcdData tells the programs apart. Both use member/, but only etcd has the folders snap and wal there. Keelson's log and state
// are in member/ in format 2, and beside it in format 1. If both have left data, Keelson is asked: it refuses, and so nothing is given up.
func holdsOnlyEtcdData(dir string) (ofEtcd bool, err error) {
	for _, folder := range []string{dir, filepath.Join(dir, "member")} {
		entries, err := os.ReadDir(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		for _, entry := range entries {
			switch name := entry.Name(); {
			case strings.HasPrefix(name, "raft-") || strings.HasPrefix(name, "state-"):
				return false, nil
			case folder != dir && (name == "wal" || name == "snap" && !entry.Type().IsRegular()):
				ofEtcd = true
			}
		}
	}
	return ofEtcd, nil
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

// requireData fails with errRuined if there is not one byte below dir, apart from the file member/snap, which only names Keelson's format.
func requireData(dir string) error {
	verdict := fmt.Errorf("%w: %s is empty", errRuined, dir)
	err := filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && info.Size() > 0 && info.Name() != "snap" {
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
