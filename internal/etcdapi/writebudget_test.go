package etcdapi

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

func TestFloodOfWritesIsReadWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		b := newWriteBudget()
		var inMemory atomic.Int64
		var all sync.WaitGroup
		for range 500 {
			all.Go(func() {
				held := must.Get(b.receive(t.Context(), unreadBytes, func() (int64, error) {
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
				held, _ := b.receive(dead, unreadBytes, func() (int64, error) { <-hungUp; return 0, io.ErrUnexpectedEOF })
				b.bytes.Release(held)
			}()
		}
		synctest.Wait()
		began := time.Now()
		b.bytes.Release(must.Get(b.receive(t.Context(), unreadBytes, func() (int64, error) { return 100 << 20, nil })))
		if waited := time.Since(began); waited > senderPatience {
			t.Errorf("a request waited for %v", waited)
		}
		close(hungUp)
		if synctest.Wait(); !b.bytes.TryAcquire(writeBudgetBytes) {
			t.Error("some of the budget was never released")
		}
	})
}

func TestGatewayReadsWritesWithinTheBudget(t *testing.T) {
	const put = `{"key":"aw==","value":"dg=="}`
	for path, request := range map[string]string{"/v3/kv/put": put, "/v3/kv/txn": `{"success":[{"request_put":` + put + `}]}`} {
		sim.Run(t, func(t *testing.T) {
			s := must.Get(New(sim.NewCluster(t, 1, 1, store.Config{}).Leader().Member(), Options{}))
			defer s.Shutdown(context.Background())
			room := int64(len(request))
			must.Pass(t, s.writes.bytes.Acquire(t.Context(), writeBudgetBytes))
			body, answer := strings.NewReader(request), httptest.NewRecorder()
			var call sync.WaitGroup
			call.Go(func() { s.gateway.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, path, body)) })
			if synctest.Wait(); body.Len() != len(request) {
				t.Errorf("%s was read while the budget was spent", path)
			}
			s.writes.bytes.Release(room) // A request of known length needs no more than that.
			if call.Wait(); answer.Code != http.StatusOK {
				t.Errorf("%s got %d: %s", path, answer.Code, answer.Body)
			}
			if !s.writes.bytes.TryAcquire(room) {
				t.Errorf("%s never released its share", path)
			}
		})
	}
}
