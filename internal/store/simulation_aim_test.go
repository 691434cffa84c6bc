package store_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keelson/keelson/internal/sim"
)

// aim strikes the member that reaches each of the moments in turn, while provoke brings them about. Then it heals the faults, or leaves them.
func (s *simulation) aim(t *testing.T, provoke func(), moments ...sim.Moment) {
	random, struck := rand.New(rand.NewPCG(s.random.Uint64(), 0)), make(chan struct{})
	go func() {
		defer close(struck)
		for _, moment := range moments {
			if n := s.cluster.Await(moment, 3*time.Second); n != nil {
				s.strike(random, n, moment)
			}
		}
	}()
	defer func() { <-struck }() // Also if provoke ends the test.
	synctest.Wait()
	provoke()
	<-struck
	if time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond); random.IntN(4) > 0 {
		s.heal(t)
		time.Sleep(time.Second) // The next fault must not hide what this one has done.
	}
}

func (s *simulation) strike(random *rand.Rand, n *sim.Node, moment sim.Moment) {
	c, other, step := s.cluster, s.pick(random), 1+random.IntN(30)
	strikes := []struct {
		name  string
		cause func()
	}{
		{"slow disk", func() { n.Disk().SlowDown(time.Duration(step) * 30 * time.Millisecond) }},
		{"hang disk", n.Disk().Hang},
		{"fail a sync", n.Disk().FailNextSync},
		{"crash", n.CutPower},
		{"crash amid writes", func() { n.Disk().Before(step, n.CutPower) }},
		{"isolate", func() { c.Isolate(n) }},
		{"isolate and crash", func() { c.Isolate(n); n.CutPower() }},
		{"cut one way and crash", func() { c.Network.Cut(n.URL, other.URL); n.CutPower() }},
	}
	f := strikes[random.IntN(len(strikes))]
	s.note(n, fmt.Sprintf("%s (%s)", f.name, moment))
	f.cause()
}

func (s *simulation) aimAtElection(t *testing.T) {
	s.heal(t)
	leader, handOver := s.cluster.Leader(), s.random.IntN(3) == 0
	s.aim(t, func() {
		if m := leader.Member(); handOver && m != nil {
			m.HandOver()
		} else {
			leader.Crash()
			s.start(t, leader)
		}
	}, sim.Campaigning, sim.Elected)
}

// aimAtSnapshot keeps a member away for long enough to need one, if the segments of the log are small.
func (s *simulation) aimAtSnapshot(t *testing.T, absent *sim.Node) {
	s.heal(t)
	absent.Crash()
	for range 20 {
		s.access(t, s.pick(s.random), access{key: "k0", write: true})
	}
	moments := []sim.Moment{sim.SendingSnapshot, sim.ReceivingSnapshot}
	s.aim(t, func() { s.start(t, absent) }, moments[s.random.IntN(len(moments))])
}

// aimAtSwap strikes as a learner is added, and as it gets its first snapshot.
func (s *simulation) aimAtSwap(t *testing.T, old *sim.Node) {
	if s.swap == nil {
		s.aim(t, func() { s.beginSwap(t, old) }, s.membershipMoment(), sim.ReceivingSnapshot)
	}
}

func (s *simulation) membershipMoment() sim.Moment {
	return []sim.Moment{sim.MembershipAppended, sim.MembershipCommitted}[s.random.IntN(2)]
}
