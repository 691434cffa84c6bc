package kind

import (
	"net/http"
	"net/url"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Connecting describes a subresource that takes over the HTTP exchange, as exec does.
type Connecting[O runtime.Object] struct {
	// Subpaths makes it take every method, and any path below its own.
	Subpaths bool
	// Parse fills in the options, which admission sees. An error is a bad request.
	Parse func(options O, query url.Values, subpath string) error
	// Serve runs after admission. It returns an error only if it hasn't answered, and the client gets that as a Status.
	Serve func(r *Request, options O, w http.ResponseWriter, req *http.Request) error
}

// A Connection is a Connecting whose Go type is no longer known.
type Connection struct {
	Connecting[runtime.Object]
	NewOptions func() runtime.Object
}

// Stream is a connection that only reads, as a log does. Admission never sees it.
func Stream[O runtime.Object](name string, c Connecting[O]) Subresource {
	return Subresource{Name: name, Verbs: []string{"get"}, Connect: &Connection{
		NewOptions: func() runtime.Object { return reflect.New(reflect.TypeFor[O]().Elem()).Interface().(O) },
		Connecting: Connecting[runtime.Object]{
			Subpaths: c.Subpaths,
			Parse: func(options runtime.Object, query url.Values, subpath string) error {
				return c.Parse(options.(O), query, subpath)
			},
			Serve: func(r *Request, options runtime.Object, w http.ResponseWriter, req *http.Request) error {
				return c.Serve(r, options.(O), w, req)
			},
		},
	}}
}

// Connect is a connection whose options are a kind of the given version.
func Connect[O runtime.Object](name string, version schema.GroupVersion, c Connecting[O]) Subresource {
	sub := Stream(name, c)
	sub.Body = &Kind{GroupVersion: version, Names: Names{Kind: reflect.TypeFor[O]().Elem().Name()}}
	sub.Verbs = []string{"create", "get"}
	if c.Subpaths {
		sub.Verbs = []string{"create", "delete", "get", "patch", "update"}
	}
	return sub
}
