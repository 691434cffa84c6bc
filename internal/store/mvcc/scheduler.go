package mvcc

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/keelson/keelson/internal/wake"
)

// scheduler lets Pebble run one of its compactions at a time. So does Pebble's own, but that one
// also wakes ten times a second, which is all the CPU time that an idle member would use.
type scheduler struct {
	wanted, finished wake.Signal
	stop, stopped    chan struct{}
}

func newScheduler() *scheduler {
	return &scheduler{wake.New(), wake.New(), make(chan struct{}), make(chan struct{})}
}

// TrySchedule always refuses, so that only run starts compactions. Once refused, Pebble waits until Schedule has found nothing more to do.
func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	s.wanted.Raise()
	return false, nil
}

func (s *scheduler) run(db pebble.DBForCompaction) {
	defer close(s.stopped)
	for next := s.wanted; ; {
		select {
		case <-next:
		case <-s.stop:
			return
		}
		if next = s.wanted; db.Schedule(s) {
			next = s.finished
		}
	}
}

func (s *scheduler) Register(_ int, db pebble.DBForCompaction) { go s.run(db) }
func (s *scheduler) Unregister()                               { close(s.stop); <-s.stopped }
func (s *scheduler) Done()                                     { s.finished.Raise() }

func (*scheduler) UpdateGetAllowedWithoutPermission()                {}
func (*scheduler) Started()                                          {}
func (*scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
