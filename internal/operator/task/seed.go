package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// A seed's Pod runs Fetch, then the store's own etcdutl, which restores into a staging directory, then Adopt.
// kubelet runs all three again when a node restarts, by which time the source may be gone and the data newer.

// Fetch gets the snapshot that a seed starts from.
type Fetch struct {
	From Source `json:"from"`
	// Revision is the one that the new cluster's first revision was computed from.
	Revision int64  `json:"revision"`
	Staging  string `json:"staging"`
}

func (f Fetch) run(ctx context.Context, file string) (Result, error) {
	if err := os.RemoveAll(f.Staging); err != nil {
		return Result{}, err
	}
	if _, err := os.Stat(file); err == nil {
		return Result{Revision: f.Revision}, nil
	}
	candidate := file + ".unverified"
	result, err := f.From.copyTo(ctx, candidate)
	if err != nil {
		return result, err
	}
	if result.Revision != f.Revision {
		return result, fmt.Errorf("the source is at revision %d, and was at %d when it was chosen", result.Revision, f.Revision)
	}
	return result, os.Rename(candidate, file)
}

// Adopt makes the staging directory the data directory, unless there is one, and waits for the gate to open.
type Adopt struct {
	Staging string `json:"staging"`
	DataDir string `json:"dataDir"`
	// Gate is a file that holds GateOpen once the old members have stopped.
	Gate string `json:"gate"`
}

// GateOpen is what Adopt waits for.
const GateOpen = "open"

func (a Adopt) run(ctx context.Context) error {
	_, err := os.Stat(a.DataDir)
	if errors.Is(err, fs.ErrNotExist) {
		err = renameDurably(a.Staging, a.DataDir)
	} else if err == nil {
		err = os.RemoveAll(a.Staging)
	}
	for err == nil {
		var gate []byte
		if gate, err = os.ReadFile(a.Gate); err != nil || string(gate) == GateOpen {
			break
		}
		err = pause(ctx, 100*time.Millisecond)
	}
	return err
}

func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
