// Package rest is the HTTP face of the registry: routes, options, bodies and answers.
//   - It holds no rule of any kind. What a kind needs is in its description.
//   - Lists and watches stream the cache's bytes, and decode only for another encoding or version.
package rest

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

type handler struct {
	registry *registry.Registry
	logger   *slog.Logger
	// failures spares the log when one cause, such as a full store, fails every request.
	failures     rate.Sometimes
	minWatchTime time.Duration
}

// NewHandler serves every resource request. Each must carry its user and RequestInfo, and be authorized.
// A watch that names no timeout lasts between one and two minWatchTime, so that clients don't all return at once.
func NewHandler(reg *registry.Registry, minWatchTime time.Duration, logger *slog.Logger) http.Handler {
	return &handler{registry: reg, logger: logger, failures: rate.Sometimes{First: 10, Interval: 10 * time.Second}, minWatchTime: cmp.Or(minWatchTime, defaultMinWatchTime)}
}

// An exchange is one request and its answer.
type exchange struct {
	w    http.ResponseWriter
	req  *http.Request
	info *request.RequestInfo
	body []byte // read once, since a call can start over

	endpoint *registry.Endpoint
	call     *registry.Call
	wants    presentation

	minWatchTime time.Duration
}

func (h *handler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	info, _ := request.RequestInfoFrom(req.Context())
	caller, _ := request.UserFrom(req.Context())
	ref := refOf(info)
	x := &exchange{w: w, req: req, info: info, minWatchTime: h.minWatchTime}
	found, err := h.registry.Route(ref.Resource, ref.Subresource, func(e *registry.Endpoint) error {
		x.endpoint = e
		x.call = &registry.Call{Request: kind.Request{Context: req.Context(), Ref: ref, User: caller, API: h.registry}}
		return x.serve()
	})
	if !found {
		h.notFound(w, req, ref.Resource.Group)
	} else if err != nil {
		if _, worded := err.(apierrors.APIStatus); !worded && !errors.Is(err, storage.ErrUnavailable) && req.Context().Err() == nil {
			h.failures.Do(func() { h.logger.Error("a request failed", "verb", info.Verb, "path", req.URL.Path, "err", err) })
		}
		WriteError(w, req, err)
	}
}

func refOf(info *request.RequestInfo) kind.Ref {
	ref := kind.Ref{
		Resource:    schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource},
		Subresource: info.Subresource, Namespace: info.Namespace, Admit: true,
	}
	// RequestInfo also takes a name from a list's selector, and a namespace from a Namespace's name.
	if len(info.Parts) > 1 {
		ref.Name = info.Parts[1]
	}
	if info.APIGroup == "" && info.Resource == "namespaces" && ref.Name == ref.Namespace {
		ref.Namespace = ""
	}
	return ref
}

// notFound answers with a Status inside a built-in group, and in plain text elsewhere, as kube-apiserver does.
func (h *handler) notFound(w http.ResponseWriter, req *http.Request, group string) {
	for _, k := range h.registry.Catalog().Served {
		if k.Group == group && k.Custom == nil {
			WriteError(w, req, errNoRoute)
			return
		}
	}
	http.NotFound(w, req)
}

func (x *exchange) serve() (err error) {
	k, sub := x.endpoint.Kind, x.endpoint.Subresource
	if k.Unserved || x.call.Namespace != "" && !k.Namespaced || x.call.Namespace == "" && x.call.Name != "" && k.Namespaced {
		return errNoRoute
	}
	if k.Deprecation != "" {
		warning.AddWarning(x.call, "", k.Deprecation)
		audit.AddAuditAnnotation(x.call, "k8s.io/deprecated", "true")
	}
	if sub != nil && sub.Connect != nil {
		return x.connect()
	}
	if len(x.info.Parts) > 3 || x.info.Verb == "proxy" || x.info.Verb == "watch" && sub != nil || namesNamespaceTwice(x.info) {
		return errNoRoute
	}
	if !x.allowed() {
		return errNoMethod
	}
	if x.wants, err = negotiate(x.req, x.endpoint, x.info.Verb); err != nil {
		return err
	}
	if flaws := content.IsPathSegmentName(x.call.Name); len(flaws) > 0 {
		return badRequest(fmt.Errorf("Name parameter invalid: %q: %s", x.call.Name, strings.Join(flaws, ", "))) //nolint:staticcheck // Clients know this text.
	}
	switch x.info.Verb {
	case "get":
		return x.get()
	case "list":
		return x.list()
	case "watch":
		return x.watch()
	case "create":
		return x.create()
	case "update":
		return x.replace()
	case "patch":
		return x.patch()
	case "delete":
		return x.delete()
	default:
		return x.deleteCollection()
	}
}

// namesNamespaceTwice is true of /api/v1/namespaces/a/namespaces/a, which RequestInfo reads as /api/v1/namespaces/a.
func namesNamespaceTwice(info *request.RequestInfo) bool {
	const before = 3 // At most "api", "v1" and "watch" precede the parts.
	return info.APIGroup == "" && info.Resource == "namespaces" && strings.Count(strings.TrimRight(info.Path, "/"), "/") > before+len(info.Parts)
}

// allowed reports whether the endpoint has the verb, and the path has the shape that the verb needs.
func (x *exchange) allowed() bool {
	verb, named := x.info.Verb, x.call.Name != ""
	switch {
	case !slices.Contains(x.endpoint.Verbs(), verb):
		return false
	case verb == "list" || verb == "watch":
		return x.req.Method == http.MethodGet
	case x.req.Method == http.MethodHead && x.endpoint.Kind.Custom == nil:
		return false
	case x.endpoint.Kind.Namespaced && x.call.Namespace == "":
		return false
	case verb == "create":
		return named == (x.endpoint.Subresource != nil)
	}
	return named == (verb != "deletecollection")
}
