package rest

import (
	"net/http"
	"slices"
	"strings"
)

// connect hands the exchange to a subresource such as exec.
func (x *exchange) connect() error {
	connection, below := x.endpoint.Subresource.Connect, x.info.Parts[3:]
	// A path under /watch/ is authorized as a watch, whatever its method.
	if len(below) > 0 && !connection.Subpaths || x.info.Verb == "watch" {
		return errNoRoute
	}
	served := slices.Contains(x.endpoint.Verbs(), x.info.Verb)
	if x.req.Method == http.MethodHead || x.req.Method == http.MethodOptions {
		served = connection.Subpaths
	}
	if !served {
		return errNoMethod
	}
	if x.endpoint.Subresource.Body == nil { // A log is plain text, yet kube-apiserver wants the client to accept an object.
		if wants, err := negotiate(x.req, x.endpoint, x.info.Verb); err != nil {
			return err
		} else if !wants.as.Empty() {
			return notAcceptable("a log has no metadata")
		}
	}
	subpath := strings.Join(append([]string{""}, below...), "/")
	if strings.HasSuffix(x.req.URL.Path, "/") {
		subpath += "/"
	}
	options := connection.NewOptions()
	if err := connection.Parse(options, x.req.URL.Query(), subpath); err != nil {
		return badRequest(err)
	}
	if body := x.endpoint.Subresource.Body; body != nil {
		options.GetObjectKind().SetGroupVersionKind(body.GVK())
		if err := x.endpoint.AdmitConnection(x.call, options); err != nil {
			return err
		}
	}
	return connection.Serve(&x.call.Request, options, x.w, x.req)
}
