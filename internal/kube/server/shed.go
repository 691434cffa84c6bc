package server

import (
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/pipeline/rest"
	"github.com/keelson/keelson/internal/memory"
)

var errNoMemory = apierrors.NewTooManyRequests("the server is near its memory limit: delete objects, or raise the limit", 1)

// withShedding refuses what would take more memory than is left.
func withShedding(next http.Handler, now func() memory.State, logger *slog.Logger) http.Handler {
	sometimes := &rate.Sometimes{Interval: time.Minute}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if mem := now(); mem.Pressure > memory.Ample {
			if info, _ := request.RequestInfoFrom(req.Context()); isShed(info, mem.Pressure) {
				sometimes.Do(func() { mem.Warn(logger, "delete objects") })
				rest.WriteError(w, req, errNoMemory)
				return
			}
		}
		next.ServeHTTP(w, req)
	})
}

// isShed spares reads, deletions, and what keeps a cluster as it is: heartbeats, elections, tokens and reviews.
func isShed(info *request.RequestInfo, pressure memory.Pressure) bool {
	switch info.APIGroup {
	case "coordination.k8s.io", "authentication.k8s.io", "authorization.k8s.io":
		if info.Verb != "create" || info.Resource != "leases" {
			return false
		}
	}
	switch info.Verb {
	case "create":
		return info.Subresource == "" // Evictions, bindings and tokens add no object.
	case "update", "patch", "watch":
		return info.IsResourceRequest && pressure == memory.Critical && info.Subresource != "finalize"
	}
	return false
}
