package lease

import (
	"math"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/wake"
)

// These are in election timeouts.
const (
	// ordinaryElection is how long a cluster that has a quorum may take to replace its leader.
	ordinaryElection = 3
	// unnoticedOutage is how long a leader that has lost its quorum may go on sending heartbeats.
	unnoticedOutage = 2
)

// outageClock measures the time in which no one could renew, so that leases can be given it back.
//
// Each member remembers the last moment at which the cluster worked and its own table already included every
// earlier outage. On the leader, that moment follows its contact with a quorum; if it jumps, as after a pause of the
// process, the leader postpones all deadlines by the gap. On a follower it follows the heartbeats, but stands still
// from a gap or a new term until the follower has learned the leader's deadlines again. A new leader takes the
// latest such moment in its quorum as the start of the outage. So a member that was merely cut off prolongs no
// lease, and time that was given back is not lost if that leader dies at once.
type outageClock struct {
	mu      sync.Mutex
	term    machine.Term // In which it runs; 0 if it stands still.
	working time.Time
}

func (c *outageClock) start(term machine.Term) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.term, c.working = term, time.Now()
}

func (c *outageClock) runsIn(term machine.Term) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.term == term
}

// observe brings the clock up to date, and returns the last moment at which the cluster is known to have worked.
func (l *Lessor) observe() time.Time {
	contact, c := l.replica.Contact(), &l.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	switch gap := contact.At.Sub(c.working); {
	case c.term != contact.Term || gap <= 0:
	case gap <= l.cfg.ElectionTimeout+l.cfg.HeartbeatInterval:
		c.working = contact.At
	case contact.Leads:
		l.table.Postpone(gap)
		c.working = contact.At
	default:
		c.term = 0
		l.changed.Raise()
	}
	return c.working
}

// watchForOutages observes often enough that any longer gap is an outage. While there are no leases it rests,
// and the gap that it then finds does no harm: a lease that was just granted has its full TTL anyway.
func (l *Lessor) watchForOutages() error {
	for l.workers.Woken(l.nonEmpty) {
		for l.observe(); !l.table.IsEmpty() && wake.Sleep(l.workers.Life, l.cfg.ElectionTimeout/2); {
			l.observe()
		}
	}
	return nil
}

// outageBefore returns how much time a new leader gives back to leases, going by the reports of its quorum.
func outageBefore(reports []report, electionTimeout time.Duration) time.Duration {
	silence := time.Duration(math.MaxInt64)
	for _, r := range reports {
		if r.Informed {
			silence = min(silence, r.Silence)
		}
	}
	switch {
	case silence == math.MaxInt64: // With no one informed, every lease gets its full TTL.
		return 0
	case silence < electionTimeout*3/4: // Leadership was handed over, and this is only the age of the last observation.
		return 0
	case silence <= ordinaryElection*electionTimeout: // No margin, or frequent elections would keep leases alive.
		return silence
	}
	return silence + unnoticedOutage*electionTimeout
}
