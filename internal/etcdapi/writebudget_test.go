package etcdapi

import (
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/keelson/keelson/internal/must"
)

func TestFloodOfWritesIsReadWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		b := newWriteBudget()
		var inMemory atomic.Int64
		var all sync.WaitGroup
		for range 500 {
			all.Go(func() {
				held := must.Get(b.receive(t.Context(), func() (int64, error) {
					if now := inMemory.Add(size); now > writeBudgetBytes {
						t.Errorf("%d MiB have been read and not yet answered", now>>20)
					}
					return size, nil
				}))
				time.Sleep(300 * time.Millisecond)
				inMemory.Add(-size)
				b.bytes.Release(held)
			})
		}
		if all.Wait(); !b.bytes.TryAcquire(writeBudgetBytes) {
			t.Error("some of the budget was never released")
		}
	})
}

func TestDeadClientHoldsOthersUpOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, hungUp := newWriteBudget(), make(chan struct{})
		dead := peer.NewContext(t.Context(), &peer.Peer{})
		for range 1000 {
			go func() {
				held, _ := b.receive(dead, func() (int64, error) { <-hungUp; return 0, io.ErrUnexpectedEOF })
				b.bytes.Release(held)
			}()
		}
		synctest.Wait()
		began := time.Now()
		b.bytes.Release(must.Get(b.receive(t.Context(), func() (int64, error) { return 100 << 20, nil })))
		if waited := time.Since(began); waited > senderPatience {
			t.Errorf("a request waited for %v", waited)
		}
		close(hungUp)
		if synctest.Wait(); !b.bytes.TryAcquire(writeBudgetBytes) {
			t.Error("some of the budget was never released")
		}
	})
}
