package flowcontrol

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// A flow is the requests that wait in one line: a schema's, of one user or namespace.
type flow struct{ schema, distinguisher string }

type limits struct {
	// Others may use up to lendable of the seats, and the level up to borrowable of theirs.
	seats, lendable, borrowable int
	waiting, waitingInFlow      int
}

// A refusal is why a request got no seat, in the words of kube-apiserver's metrics.
type refusal string

const (
	notRefused refusal = ""
	noQueue    refusal = "concurrency-limit"
	queueFull  refusal = "queue-full"
	timedOut   refusal = "time-out"
	hungUp     refusal = "cancelled"
)

// A level has a number of seats. While requests wait, all of its seats are taken.
type level struct {
	mu              sync.Mutex
	limits          limits
	seated, waiting int
	borrowed        int
	demand          int // The most seats that were wanted at once since the last round of lending.
	lines           map[flow]*line
	turns           list.List // Of *line, the next to be served first.
}

// A line is never empty.
type line struct {
	flow    flow
	turn    *list.Element
	waiters list.List // Of channels, each closed when its request is seated.
}

func (l *level) setLimits(to limits) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limits = to
	l.seatWaiters()
}

// hasRoom needs mu, as does take.
func (l *level) hasRoom() bool { return l.seated < l.limits.seats+l.borrowed }

func (l *level) take() bool {
	l.demand = max(l.demand, l.seated+l.waiting+1)
	if !l.hasRoom() {
		return false
	}
	l.seated++
	return true
}

// tryEnter takes a seat if one is free.
func (l *level) tryEnter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.take()
}

// enter waits for a seat.
func (l *level) enter(ctx context.Context, f flow, maxWait time.Duration) refusal {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.lines[f]
	switch {
	case l.take():
		return notRefused
	case l.limits.waiting == 0:
		l.demand = max(l.demand, 2*l.seated) // With no queue to measure, the need is a guess.
		return noQueue
	case l.waiting >= l.limits.waiting || own != nil && own.waiters.Len() >= l.limits.waitingInFlow:
		return queueFull
	}
	if own == nil {
		if l.lines == nil {
			l.lines = map[flow]*line{}
		}
		own = &line{flow: f}
		own.turn, l.lines[f] = l.turns.PushBack(own), own
	}
	seated := make(chan struct{})
	place := own.waiters.PushBack(seated)
	l.waiting++

	l.mu.Unlock()
	why := timedOut
	select {
	case <-seated:
	case <-ctx.Done():
		why = hungUp
	case <-time.After(maxWait):
	}
	l.mu.Lock()

	select {
	case <-seated: // Even if that was just as it gave up.
		return notRefused
	default:
		l.remove(own, place)
		return why
	}
}

// widen gives a request that has some seats as many more of those it wants as its share allows, free or not.
func (l *level) widen(has, wants int) (more int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	share := (l.limits.seats + maxShareOfLevel - 1) / maxShareOfLevel
	more = max(0, min(wants, share)-has)
	l.seated += more
	return more
}

func (l *level) leave(seats int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seated -= seats
	l.seatWaiters()
}

func (l *level) seatWaiters() {
	for l.waiting > 0 && l.hasRoom() {
		next := l.turns.Front().Value.(*line)
		l.turns.MoveToBack(next.turn)
		first := next.waiters.Front()
		close(first.Value.(chan struct{}))
		l.remove(next, first)
		l.seated++
	}
}

func (l *level) remove(from *line, place *list.Element) {
	l.waiting--
	if from.waiters.Remove(place); from.waiters.Len() == 0 {
		l.turns.Remove(from.turn)
		delete(l.lines, from.flow)
	}
}
