package datadir

import (
	"fmt"
	"io"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/raftlog"
	"github.com/keelson/keelson/internal/wake"
)

// The progress file holds an entry that the member has applied. The log never ends before that entry again, so the file
// tells a log that has lost its end from one that a power cut has torn. A member does without one, so it is never synced.
const (
	progressName = "APPLIED"
	// progressLayout has the number twice, so that a torn or damaged file says nothing.
	progressLayout = "%20d %20d\n"
	// ProgressInterval is how far the file may lag.
	ProgressInterval = time.Second
)

// RecordProgress keeps the progress file up to date, and writes it once more when the directory's life has ended.
// Between writes it calls awaitBeyond, which returns when a later entry is applied or that life ends.
func (d *Dir) RecordProgress(applied func() machine.LogIndex, awaitBeyond func(machine.LogIndex)) {
	if d.opts.NoSync { // A power cut may then take the log and spare this file.
		return
	}
	f, err := d.opts.FS.OpenReadWrite(d.path(progressName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return
	}
	defer func() { _ = f.Close() }()
	for {
		stopped, index := d.life.Err() != nil, applied()
		if _, _ = f.WriteAt(fmt.Appendf(nil, progressLayout, index, index), 0); stopped {
			return
		}
		wake.Sleep(d.life, ProgressInterval)
		awaitBeyond(index)
	}
}

func (d *Dir) checkProgress(last uint64) error {
	path := d.path(progressName)
	f, err := d.disk.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	var applied, again uint64
	_, _ = fmt.Fscan(io.LimitReader(f, 64), &applied, &again) // If this fails, they differ or are zero.
	if applied == again && last < applied {
		return &raftlog.DamageError{Path: d.member, Reason: fmt.Sprintf("its log ends at entry %d, but %s says that it had reached %d", last, path, applied)}
	}
	return nil
}
