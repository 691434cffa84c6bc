package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"runtime"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/pipeline/rest"
)

// maxCRDWrites bounds those under way. The cache takes each in before any later change, so every read waits for that backlog.
const maxCRDWrites = 32

// withTurns keeps a burst of CRDs, each of which takes milliseconds to check, from filling the processors' queues.
// One write is let in each time the scheduler has gone round all that is ready to run. BenchmarkTricks/turns in compat/bench shows the effect.
func withTurns(next http.Handler) http.Handler {
	underWay, turn := make(chan struct{}, maxCRDWrites), make(chan struct{}, 1)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if info, _ := request.RequestInfoFrom(req.Context()); info.Resource == "customresourcedefinitions" && req.Method != http.MethodGet {
			readAhead(req)
			select {
			case underWay <- struct{}{}:
				leave := sync.OnceFunc(func() { <-underWay })
				defer leave()
				defer context.AfterFunc(req.Context(), leave)() // A write that is stuck keeps no place past its deadline.
			case <-req.Context().Done():
				rest.WriteError(w, req, apierrors.NewTimeoutError("too many CustomResourceDefinitions are being written", 1))
				return
			}
			turn <- struct{}{}
			runtime.Gosched()
			<-turn
		}
		next.ServeHTTP(w, req)
	})
}

// readAhead takes a body off its connection. Left there, those that wait would fill the window that the others need for theirs.
func readAhead(req *http.Request) {
	start, _ := io.ReadAll(io.LimitReader(req.Body, input.MaxBodyBytes+1)) // The handler meets the same error, or the limit.
	req.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), req.Body), req.Body}
}
