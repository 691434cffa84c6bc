package replica

import (
	"sync/atomic"
	"time"
)

// SyncTimer measures how long the log waits for the disk. The appender writes it, and anyone may read it.
type SyncTimer struct {
	began atomic.Pointer[time.Time] // Nil unless the log is being written.
	total atomic.Int64
	last  atomic.Int64
	ended atomic.Int64 // In Unix nanoseconds.
}

// watch shows a write as pending while it runs. Any write can hang, not only a sync.
func (t *SyncTimer) watch(write func() error) error {
	t.began.Store(new(time.Now()))
	defer t.began.Store(nil)
	return write()
}

// measure is watch for a write that syncs.
func (t *SyncTimer) measure(write func() error) error {
	began := time.Now()
	err := t.watch(write)
	took := time.Since(began)
	t.last.Store(int64(took))
	t.ended.Store(began.Add(took).UnixNano())
	t.total.Add(int64(took))
	return err
}

// Pending returns for how long the log has now been waiting for the disk.
func (t *SyncTimer) Pending() time.Duration {
	if began := t.began.Load(); began != nil {
		return time.Since(*began)
	}
	return 0
}

// Last returns how long the last write and sync took.
func (t *SyncTimer) Last() time.Duration { return time.Duration(t.last.Load()) }

// Ended returns when the last sync ended.
func (t *SyncTimer) Ended() time.Time { return time.Unix(0, t.ended.Load()) }

// elapsed is a clock that runs only while the log waits for the disk.
func (t *SyncTimer) elapsed() time.Duration { return time.Duration(t.total.Load()) + t.Pending() }
