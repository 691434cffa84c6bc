package server

import (
	"net/http"
	"runtime"

	"k8s.io/apiserver/pkg/endpoints/request"
)

// withTurns keeps a burst of CRDs, each of which takes milliseconds to check, from filling the processors' queues.
// One write is let in each time the scheduler has gone round all that is ready to run. A write that waits
// for a disk or a webhook is not ready, and so holds up no other.
func withTurns(next http.Handler) http.Handler {
	turn := make(chan struct{}, 1)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if info, _ := request.RequestInfoFrom(req.Context()); info.Resource == "customresourcedefinitions" && req.Method != http.MethodGet {
			turn <- struct{}{}
			runtime.Gosched()
			<-turn
		}
		next.ServeHTTP(w, req)
	})
}
