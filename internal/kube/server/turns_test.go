package server

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"k8s.io/apiserver/pkg/endpoints/request"
)

func TestWaitingCRDWritesLeaveNoBodyOnTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const text = "a schema"
		var admitted atomic.Int64
		finish := make(chan struct{})
		handler := withTurns(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			admitted.Add(1)
			<-finish
			if got, err := io.ReadAll(req.Body); err != nil || string(got) != text {
				t.Errorf("the handler read %q and %v", got, err)
			}
		}))
		ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{Resource: "customresourcedefinitions"})
		var writes sync.WaitGroup
		var bodies []*strings.Reader
		for i := range 2 * maxCRDWrites {
			bodies = append(bodies, strings.NewReader(text))
			req := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", bodies[i])
			writes.Go(func() { handler.ServeHTTP(httptest.NewRecorder(), req) })
		}
		if synctest.Wait(); admitted.Load() != maxCRDWrites {
			t.Errorf("%d writes are under way", admitted.Load())
		}
		for i, body := range bodies {
			if body.Len() > 0 {
				t.Errorf("body %d is unread", i)
			}
		}
		close(finish)
		writes.Wait()
	})
}
