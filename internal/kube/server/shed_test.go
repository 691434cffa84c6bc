package server

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/memory"
)

func TestSheddingNearTheMemoryLimit(t *testing.T) {
	const never = memory.Critical + 1
	var mem memory.State
	handler := withShedding(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), func() memory.State { return mem }, slog.New(slog.DiscardHandler))
	handler = filters.WithRequestInfo(handler, &request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")})
	for line, refusedFrom := range map[string]memory.Pressure{
		"POST /api/v1/namespaces/a/pods":                         memory.Short,
		"POST /apis/coordination.k8s.io/v1/namespaces/a/leases":  memory.Short,
		"PUT /api/v1/namespaces/a/pods/p":                        memory.Critical,
		"PATCH /api/v1/namespaces/a/pods/p/status":               memory.Critical,
		"GET /api/v1/pods?watch=1":                               memory.Critical,
		"GET /api/v1/pods":                                       never,
		"GET /livez":                                             never,
		"DELETE /api/v1/namespaces/a/pods":                       never,
		"POST /api/v1/namespaces/a/pods/p/eviction":              never,
		"PUT /api/v1/namespaces/a/finalize":                      never,
		"PUT /apis/coordination.k8s.io/v1/namespaces/a/leases/l": never,
		"POST /apis/authentication.k8s.io/v1/tokenreviews":       never,
	} {
		method, path, _ := strings.Cut(line, " ")
		for mem.Pressure = range never {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(method, path, nil))
			if refused := w.Code == http.StatusTooManyRequests && w.Header().Get("Retry-After") != ""; refused != (mem.Pressure >= refusedFrom) {
				t.Errorf("%s at pressure %d: got %d", line, mem.Pressure, w.Code)
			}
		}
	}
}
