package flowcontrol

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestFlowsTakeTurnsWithinBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &level{limits: limits{seats: 1, waiting: 6, waitingInFlow: 3}}
		outcomes := make(chan string, 16)
		arrive := func(ctx context.Context, names string) {
			for name := range strings.SplitSeq(names, "") {
				go func() {
					if l.enter(ctx, flow{distinguisher: name}, time.Minute) != notRefused {
						name = "-" + name
					}
					outcomes <- name
				}()
				synctest.Wait()
			}
		}
		expect := func(when, want string) {
			synctest.Wait()
			var got string
			for len(outcomes) > 0 {
				got += <-outcomes
			}
			if got != want {
				t.Fatalf("%s: got %q, want %q", when, got, want)
			}
		}
		impatient, hangUp := context.WithCancel(t.Context())
		arrive(t.Context(), "aaaaabb")
		arrive(impatient, "cd")
		expect("a full line, then a full level", "a-a-d")
		hangUp()
		expect("a client hangs up", "-c")
		for _, next := range []string{"a", "b", "a"} {
			l.leave(1)
			expect("a seat is freed", next)
		}
		l.setLimits(limits{seats: 2})
		expect("a seat is added", "b")
		time.Sleep(time.Minute)
		expect("the wait is too long", "-a")
		if l.seated != 2 || l.waiting != 0 || len(l.lines) != 0 || l.turns.Len() != 0 {
			t.Errorf("left over: %d seated, %d waiting, %d lines", l.seated, l.waiting, len(l.lines))
		}
	})
}

func TestSeatsFollowCost(t *testing.T) {
	for _, test := range []struct{ seats, objects, size, want int }{
		{100, 99, 10, 1}, {100, 250, 10, 3}, {100, 2, 250_000, 6}, {100, 100_000, 10, maxSeats}, {9, 100_000, 10, 3}, {1, 100_000, 10, 1},
	} {
		l := &level{limits: limits{seats: test.seats}}
		_, seat := WithSeat(t.Context())
		l.tryEnter()
		seat.hold(l, newMetrics(nil).meterOf("schema", "level"))
		for range test.objects {
			seat.Charge(test.size)
		}
		taken := l.seated
		seat.Leave()
		seat.Charge(bytesPerSeat)
		seat.Leave()
		if taken != test.want || l.seated != 0 {
			t.Errorf("%+v: took %d seats, and left %d taken", test, taken, l.seated)
		}
	}
}
