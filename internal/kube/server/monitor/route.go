package monitor

import (
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// A route is the labels that kube-apiserver gives a request's series.
type route struct {
	verb, group, version, resource, subresource, scope, component, dryRun string
}

var (
	routeLabels = []string{"verb", "group", "version", "resource", "subresource", "scope", "component"}
	knownVerbs  = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	knownPaths  = []string{"/healthz", "/livez", "/readyz", "/version", "/metrics", "/metrics/slis", "/api", "/apis", "/openapi/v2", "/openapi/v3"}
	connections = []string{"attach", "exec", "log", "portforward", "proxy"}
)

func (r route) labels(more ...string) []string {
	return append([]string{r.verb, r.group, r.version, r.resource, r.subresource, r.scope, r.component}, more...)
}

// sweeps reports whether the route is for a whole collection.
func (r route) sweeps() bool { return r.resource != "" && r.scope != "resource" }

func (r route) reads() bool { return r.verb == http.MethodGet || r.verb == "LIST" }

// kind is the label request_kind.
func (r route) kind() string {
	if r.reads() {
		return "readOnly"
	}
	return "mutating"
}

func (m *Monitor) routeOf(req *http.Request, info *request.RequestInfo) route {
	r := route{verb: verbOf(req, info)}
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	if !info.IsResourceRequest || !m.serves(resource, info.Subresource) {
		if slices.Contains(knownPaths, info.Path) {
			r.subresource = info.Path
		}
		return r
	}
	r.group, r.version, r.resource, r.subresource, r.component = info.APIGroup, info.APIVersion, info.Resource, info.Subresource, "apiserver"
	switch {
	case info.Name != "" || info.Verb == "create":
		r.scope = "resource"
	case info.Namespace != "":
		r.scope = "namespace"
	default:
		r.scope = "cluster"
	}
	if strings.Contains(req.URL.RawQuery, "dryRun=All") {
		r.dryRun = "All"
	}
	return r
}

func verbOf(req *http.Request, info *request.RequestInfo) string {
	switch {
	case info.Verb == "list":
		return "LIST"
	case info.Verb == "watch":
		return "WATCH"
	case slices.Contains(connections, info.Subresource):
		return "CONNECT"
	case req.Method == http.MethodPatch && req.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType):
		return "APPLY"
	case slices.Contains(knownVerbs, req.Method):
		return req.Method
	}
	return "other"
}
