package flowcontrol

import (
	"context"
	"sync"
)

// The cost of a read is in bytes, and has kube-apiserver's scale.
const (
	bytesPerSeat = 100_000
	// leastObjectCost is what even the smallest object counts as.
	leastObjectCost = 1_000
	maxSeats        = 10
	// maxShareOfLevel keeps one request to a part of its level's seats: one in so many.
	maxShareOfLevel = 4
)

// A Seat is a request's leave to run. It is empty until the request has entered, and again once it has left.
// Any goroutine may use it, so that a timer can free it from a handler that is stuck. A nil Seat does nothing.
type Seat struct {
	mu    sync.Mutex
	level *level
	meter *meter
	// taken counts the level's seats that the request has, and cost the bytes that it has been charged.
	taken, cost int
	left        bool
}

type seatKey struct{}

type seatContext struct {
	context.Context
	seat Seat
}

func (c *seatContext) Value(key any) any {
	if key == (seatKey{}) {
		return &c.seat
	}
	return c.Context.Value(key)
}

// WithSeat gives a request its Seat, which Gate.Enter fills. The caller must Leave it.
func WithSeat(ctx context.Context) (context.Context, *Seat) {
	c := &seatContext{Context: ctx}
	return c, &c.seat
}

// SeatOf returns the Seat of a request, or nil.
func SeatOf(ctx context.Context) *Seat {
	seat, _ := ctx.Value(seatKey{}).(*Seat)
	return seat
}

// hold takes over one seat of a level. Either may be nil.
func (s *Seat) hold(l *level, m *meter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.level, s.meter, s.taken = l, m, 1; s.left {
		s.release()
	}
}

// Charge adds the size of an object in a list, or in a watch's initial events, to the request's cost, and takes further seats for that.
// It never waits, since requests that each held a seat while waiting for more would block one another.
// Instead the level may be overdrawn, and then lets no one in until enough have left.
func (s *Seat) Charge(size int) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.level == nil || s.meter == nil { // The request is exempt, or the server has no levels.
		return
	}
	had := s.cost / bytesPerSeat
	s.cost += max(size, leastObjectCost)
	if wanted := 1 + s.cost/bytesPerSeat; wanted > 1+had && s.taken < maxSeats {
		more := s.level.widen(s.taken, min(wanted, maxSeats))
		s.taken += more
		s.meter.seats.Add(float64(more))
	}
}

// Leave gives the seats back. Only the first call counts.
func (s *Seat) Leave() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.left = true
	s.release()
}

func (s *Seat) release() {
	if s.level != nil {
		s.level.leave(s.taken)
	}
	if s.meter != nil {
		s.meter.finish(s.taken)
	}
	s.level, s.meter = nil, nil
}
