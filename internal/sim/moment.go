package sim

import (
	"sync"
	"time"
)

// A Moment is a step of the protocol at which a fault does the most harm. Faults at random times seldom hit one.
type Moment string

// The moments, each of which happens at one member.
const (
	Campaigning         Moment = "campaigning"          // It asks for votes or pre-votes.
	Elected             Moment = "elected"              // Its first messages as leader are in flight.
	SendingSnapshot     Moment = "sending a snapshot"   // The transfer begins.
	ReceivingSnapshot   Moment = "receiving a snapshot" // Nothing of it is written yet.
	MembershipAppended  Moment = "membership appended"  // A change is on its disk.
	MembershipCommitted Moment = "membership committed" // It is about to apply a change.
)

type moments struct {
	mu      sync.Mutex
	waiting map[Moment]chan string
}

func (m *moments) announce(moment Moment, url string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case m.waiting[moment] <- url:
	default:
	}
}

// Await returns the member that next reaches a moment, before any time has passed since, or nil if none does within patience.
func (c *Cluster) Await(moment Moment, patience time.Duration) *Node {
	m, reached := &c.Network.moments, make(chan string)
	m.mu.Lock()
	m.waiting[moment] = reached
	m.mu.Unlock()
	select {
	case url := <-reached:
		return c.node(url)
	case <-time.After(patience):
		return nil
	}
}
