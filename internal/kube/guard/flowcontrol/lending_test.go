package flowcontrol

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestIdleSeatsAreLentAndTakenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queued := func(l limits) *level {
			l.waiting, l.waitingInFlow = 100, 100
			return &level{limits: l}
		}
		lender, greedy, modest := queued(limits{seats: 10, lendable: 8}), queued(limits{seats: 1, borrowable: 100}), queued(limits{seats: 1, borrowable: 2})
		var computing atomic.Bool
		bank := &lending{overworked: computing.Load, levels: func() map[string]*level {
			return map[string]*level{"lender": lender, "greedy": greedy, "modest": modest}
		}}
		leave := make(chan struct{})
		arrive := func(l *level, requests int) {
			for range requests {
				go func() {
					if l.enter(t.Context(), flow{}, time.Hour) == notRefused {
						<-leave
						l.leave(1)
					}
				}()
			}
			synctest.Wait()
		}
		expect := func(when string, forGreedy, forModest int) {
			t.Helper()
			time.Sleep(lendEvery)
			synctest.Wait()
			_, a := greedy.capacity()
			_, b := modest.capacity()
			if a != forGreedy || b != forModest {
				t.Errorf("%s: they have borrowed %d and %d, want %d and %d", when, a, b, forGreedy, forModest)
			}
		}
		arrive(greedy, 30)
		arrive(modest, 30)
		bank.begin()
		expect("the lender is idle", 6, 2)
		if greedy.seated != 7 {
			t.Errorf("%d are seated on 7 seats", greedy.seated)
		}

		computing.Store(true)
		expect("the processors are busy", 0, 0)
		computing.Store(false)
		expect("they are idle again", 6, 2)

		if arrive(lender, 8); lender.seated != 8 {
			t.Errorf("the lender has seated %d of its own 8", lender.seated)
		}
		expect("the lender is busy", 1, 1)

		close(leave)
		time.Sleep(lendEvery)
		expect("all have left", 0, 0)
		if bank.running.Load() {
			t.Error("the rounds go on in an idle server")
		}
	})
}
