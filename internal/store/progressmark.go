package store

import (
	"fmt"
	"io"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/store/raftlog"
)

// The stop mark holds the last entry that was applied when the member last stopped. The log never ends before that entry again,
// so the mark tells a log that has lost its end from one that a power cut has torn. A member does without one, so it isn't synced.
const (
	stopMarkName     = "STOPPED"
	stopMarkPatience = time.Second
)

func (m *Member) leaveStopMark() {
	if m.cfg.UnsafeNoSync { // A power cut may then take the log and spare the mark.
		return
	}
	written, text := make(chan struct{}), fmt.Appendln(nil, m.applied.get())
	go func() {
		defer close(written)
		if f, err := m.disk.Create(m.disk.PathJoin(m.cfg.Dir, stopMarkName), vfs.WriteCategoryUnspecified); err == nil {
			_, _ = f.Write(text)
			_ = f.Close()
		}
	}()
	select {
	case <-written:
	case <-time.After(stopMarkPatience):
	}
}

func (m *Member) checkStopMark() error {
	path := m.disk.PathJoin(m.cfg.Dir, stopMarkName)
	f, err := m.disk.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	var stopped uint64
	_, _ = fmt.Fscanln(io.LimitReader(f, 32), &stopped) // A mark that was cut short says less, or nothing.
	if last, _ := m.log.Last(); last < stopped {
		return &raftlog.DamageError{Path: m.cfg.Dir, Reason: fmt.Sprintf("its log ends at entry %d, but %s says that it had reached %d", last, path, stopped)}
	}
	return nil
}
