package fairness

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// A flow is the requests that wait in one line: a schema's, of one user or namespace.
type flow struct{ schema, distinguisher string }

type limits struct{ seats, waiting, waitingInFlow int }

// A level has a number of seats. While requests wait, all of its seats are taken.
type level struct {
	mu              sync.Mutex
	limits          limits
	seated, waiting int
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

// enter reports whether the request got a seat.
func (l *level) enter(ctx context.Context, f flow, maxWait time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seated < l.limits.seats {
		l.seated++
		return true
	}
	own := l.lines[f]
	if l.waiting >= l.limits.waiting || own != nil && own.waiters.Len() >= l.limits.waitingInFlow {
		return false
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
	select {
	case <-seated:
	case <-ctx.Done():
	case <-time.After(maxWait):
	}
	l.mu.Lock()

	select {
	case <-seated: // Even if that was just as it gave up.
		return true
	default:
		l.remove(own, place)
		return false
	}
}

func (l *level) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seated--
	l.seatWaiters()
}

func (l *level) seatWaiters() {
	for l.waiting > 0 && l.seated < l.limits.seats {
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
