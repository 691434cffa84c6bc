package flowcontrol

import (
	"cmp"
	"runtime"
	runtimemetrics "runtime/metrics"
	"slices"
	"sync/atomic"
	"time"
)

// lendEvery is kube-apiserver's period. A burst that is shorter gets no further seats.
const lendEvery = 10 * time.Second

// lending moves idle seats to the levels that need them, in rounds that go on while any level is short.
// A lender keeps the use of its own seats, so until the next round more seats may be taken than there are.
type lending struct {
	levels     func() map[string]*level
	overworked func() bool
	running    atomic.Bool
}

// overworked reports whether goroutines wait for a processor. More seats help requests that wait for
// a webhook or a disk; for those that compute, they would only take the processors from other levels.
func overworked() bool {
	sample := []runtimemetrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	runtimemetrics.Read(sample)
	return sample[0].Value.Uint64() > uint64(2*runtime.GOMAXPROCS(0))
}

func (l *lending) begin() {
	if l.running.CompareAndSwap(false, true) {
		time.AfterFunc(lendEvery, l.round)
	}
}

func (l *lending) round() {
	type borrower struct {
		*level
		wants int
	}
	var spare int
	var borrowers []borrower
	for _, one := range l.levels() {
		offers, wants := one.closeRound()
		spare, borrowers = spare+offers, append(borrowers, borrower{one, wants})
	}
	if l.overworked() {
		spare = 0
	}
	// Each gets an equal part, and what the modest ones leave goes to the rest.
	slices.SortFunc(borrowers, func(a, b borrower) int { return cmp.Compare(a.wants, b.wants) })
	short := false
	for i, b := range borrowers {
		loan := min(b.wants, spare/(len(borrowers)-i))
		b.setBorrowed(loan)
		spare, short = spare-loan, b.wants > 0
	}
	if l.running.Store(false); short {
		l.begin()
	}
}

// closeRound returns how many seats the level could have spared since the last round, or how many more it wanted.
func (l *level) closeRound() (offers, wants int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	idle := l.limits.seats - l.demand
	l.demand = l.seated + l.waiting
	return min(max(idle, 0), l.limits.lendable), min(max(-idle, 0), l.limits.borrowable)
}

func (l *level) setBorrowed(seats int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.borrowed = seats
	l.seatWaiters()
}

func (l *level) capacity() (own, borrowed int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limits.seats, l.borrowed
}
