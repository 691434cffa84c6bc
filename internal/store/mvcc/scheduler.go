package mvcc

import (
	"context"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/keelson/keelson/internal/wake"
)

// scheduler lets Pebble run one of its compactions at a time. So does Pebble's own, but that one
// also wakes ten times a second, which is all the CPU time that an idle member would use.
type scheduler struct {
	wanted, finished wake.Signal
	running, asking  sync.WaitGroup
	life, requests   context.Context
	stop, withdraw   context.CancelFunc
}

func newScheduler() *scheduler {
	s := &scheduler{wanted: wake.New(), finished: wake.New()}
	s.life, s.stop = context.WithCancel(context.Background())
	s.requests, s.withdraw = context.WithCancel(context.Background())
	return s
}

// compact is db.Compact, but ctx ends only the wait. Pebble panics when it is told to start a compaction that it
// has picked and whose request has since been withdrawn. So requests stand until no more compactions start.
func (s *scheduler) compact(ctx context.Context, db *pebble.DB, from, to []byte) error {
	done := make(chan error, 1)
	s.asking.Go(func() { done <- db.Compact(s.requests, from, to, false) })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Unregister must also be called before Pebble is closed, since the requests that stand still use it.
func (s *scheduler) Unregister() {
	s.stop()
	s.running.Wait()
	s.withdraw()
	s.asking.Wait()
}

// TrySchedule always refuses, so that only run starts compactions. Once refused, Pebble waits until Schedule has found nothing more to do.
func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	s.wanted.Raise()
	return false, nil
}

func (s *scheduler) run(db pebble.DBForCompaction) {
	for next := s.wanted; ; {
		select {
		case <-next:
		case <-s.life.Done():
			return
		}
		if next = s.wanted; db.Schedule(s) {
			next = s.finished
		}
	}
}

func (s *scheduler) Register(_ int, db pebble.DBForCompaction) { s.running.Go(func() { s.run(db) }) }
func (s *scheduler) Done()                                     { s.finished.Raise() }

func (*scheduler) UpdateGetAllowedWithoutPermission()                {}
func (*scheduler) Started()                                          {}
func (*scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
