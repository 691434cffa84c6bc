package store

import (
	"fmt"
	"io"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/store/raftlog"
)

// The progress mark holds an entry that the member has applied. The log never ends before that entry again, so the mark
// tells a log that has lost its end from one that a power cut has torn. A member does without one, so it is never synced.
const (
	markName = "APPLIED"
	// markLayout has the number twice, so that a torn or damaged mark says nothing.
	markLayout = "%20d %20d\n"
	markEvery  = time.Second
)

// markLoop is none of the workers: a stop waits only briefly for it, and no error of its own ends the member.
func (m *Member) markLoop() {
	defer close(m.marked)
	if m.cfg.UnsafeNoSync { // A power cut may then take the log and spare the mark.
		return
	}
	f, err := m.disk.FS.OpenReadWrite(m.disk.PathJoin(m.cfg.Dir, markName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return
	}
	defer func() { _ = f.Close() }()
	for {
		stopped, applied := m.life.Err() != nil, m.applied.get()
		if _, _ = f.WriteAt(fmt.Appendf(nil, markLayout, applied, applied), 0); stopped {
			return
		}
		sleep(m.life, markEvery)
		_ = m.awaitMark(m.life, &m.applied, applied+1) // The next round sees a stop.
	}
}

func (m *Member) awaitLastMark() {
	select {
	case <-m.marked:
	case <-time.After(markEvery):
	}
}

func (m *Member) checkMark() error {
	path := m.disk.PathJoin(m.cfg.Dir, markName)
	f, err := m.disk.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	var applied, again uint64
	_, _ = fmt.Fscan(io.LimitReader(f, 64), &applied, &again) // If this fails, they differ or are zero.
	if last, _ := m.log.Last(); applied == again && last < applied {
		return &raftlog.DamageError{Path: m.cfg.Dir, Reason: fmt.Sprintf("its log ends at entry %d, but %s says that it had reached %d", last, path, applied)}
	}
	return nil
}
