package server

import (
	"cmp"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/rest"
	"github.com/keelson/keelson/internal/kube/publish/discovery"
	"github.com/keelson/keelson/internal/kube/publish/openapi"
)

// routes hands a request that has passed the gate to the part that answers it.
func (s *server) routes() http.Handler {
	paths := &pathMux{ServeMux: http.NewServeMux(), catalog: s.aggregator.Catalog}
	paths.handleTree(discovery.NewHandler(s.aggregator.Catalog, cmp.Or(s.cfg.Advertised, s.cfg.Listener.Addr().String())), "/api", "/apis")
	paths.handleTree(openapi.NewHandler(s.aggregator.Catalog), "/openapi/v2", "/openapi/v3")
	paths.Handle("/version", http.HandlerFunc(serveVersion))
	paths.HandleFunc("/version/{$}", serveVersion)
	for path, document := range s.access.ServiceAccounts().Documents(cmp.Or(s.cfg.Advertised, s.cfg.Listener.Addr().String())) {
		paths.Handle(path, document)
		paths.ServeMux.Handle(path+"/{$}", document)
	}
	paths.HandleFunc("/{$}", paths.serveIndex)
	s.installHealth(paths)
	s.installInsight(paths)
	paths.ServeMux.Handle(SnapshotPath, s.snapshotHandler())

	resources := rest.NewHandler(s.registry, s.cfg.MinWatchTime, s.cfg.Logger)
	return withPlainPaths(s.aggregator.Before(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if info, _ := request.RequestInfoFrom(req.Context()); info.IsResourceRequest {
			resources.ServeHTTP(w, req)
		} else {
			paths.ServeHTTP(w, req)
		}
	})))
}

// withPlainPaths refuses the empty segments that RequestInfo overlooks and that ServeMux would redirect.
// Further down a resource's path they mean something: no namespace, or part of a proxied path.
func withPlainPaths(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		info, _ := request.RequestInfoFrom(req.Context())
		path := strings.TrimRight(req.URL.Path, "/")
		if strings.HasPrefix(path, "//") || strings.HasPrefix(path, "/apis//") || !info.IsResourceRequest && strings.Contains(path, "//") {
			http.NotFound(w, req)
			return
		}
		next.ServeHTTP(w, req)
	})
}

func serveVersion(w http.ResponseWriter, req *http.Request) {
	if req.Method != http.MethodGet {
		rest.WriteError(w, req, apierrors.NewGenericServerResponse(http.StatusMethodNotAllowed, "", schema.GroupResource{}, "", "", 0, false))
		return
	}
	if !rest.AcceptsByName(req, codec.JSON) {
		rest.WriteError(w, req, negotiation.NewNotAcceptableError([]string{string(codec.JSON)}))
		return
	}
	responsewriters.WriteRawJSON(http.StatusOK, Version(level.Served()), w)
}

// A pathMux routes what isn't a resource, and lists its paths at "/".
type pathMux struct {
	*http.ServeMux
	listed  []string
	catalog func() *kind.Catalog
}

// Handle routes a path and lists it.
func (m *pathMux) Handle(path string, h http.Handler) {
	m.listed = append(m.listed, path)
	m.ServeMux.Handle(path, h)
}

// handleTree routes each root and all below it.
func (m *pathMux) handleTree(h http.Handler, roots ...string) {
	for _, root := range roots {
		m.Handle(root, h)
		m.ServeMux.Handle(root+"/", h)
	}
}

func (m *pathMux) serveIndex(w http.ResponseWriter, _ *http.Request) {
	paths := sets.New(m.listed...)
	for _, k := range m.catalog().Served {
		if k.Group == "" {
			paths.Insert("/api/" + k.Version)
		} else {
			paths.Insert("/apis/"+k.Group, "/apis/"+k.Group+"/"+k.Version)
		}
	}
	for _, d := range m.catalog().Delegations {
		paths.Insert("/apis/"+d.Group, "/apis/"+d.Group+"/"+d.Version)
	}
	responsewriters.WriteRawJSON(http.StatusOK, metav1.RootPaths{Paths: sets.List(paths)}, w)
}
