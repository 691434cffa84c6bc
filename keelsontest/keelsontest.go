// Package keelsontest gives a test a Kubernetes control plane of its own, in a fraction of a second.
//
//	func TestReconcile(t *testing.T) {
//		t.Parallel()
//		config := keelsontest.Start(t, keelsontest.WithCRDs("config/crd/bases"))
//		...
//	}
//
// The plane is a process of `keelson up`. It collects garbage and deletes namespaces as a cluster does, but runs no Pods.
//   - Planes share nothing, so tests may run in parallel.
//   - A plane ends with its test, even if the test's process is killed.
//   - If the test fails, the plane's log is part of its output.
//
// The binary is $KEELSON, or else keelson on the PATH, or else this module's version, built once with `go install`.
package keelsontest

import (
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// Start runs a plane on a free loopback port, and returns its administrator's configuration,
// which has no client-side rate limit. Whatever the options load is in force by then.
// Start fails the test if it can't do all of that.
func Start(t testing.TB, options ...Option) *rest.Config {
	t.Helper()
	var s settings
	for _, option := range options {
		option.apply(&s)
	}
	config, err := start(t, s)
	if err != nil {
		t.Fatalf("keelsontest: %v", err)
	}
	return config
}

func start(t testing.TB, s settings) (*rest.Config, error) {
	manifests, err := readSources(s.sources)
	if err != nil {
		return nil, err
	}
	if s.webhooks != nil {
		serveWebhooks(t, s.webhooks, manifests)
	}
	config, err := runPlane(t, s.flags)
	if err != nil {
		return nil, err
	}
	return config, install(config, manifests)
}

// An Option changes what Start does.
type Option struct{ apply func(*settings) }

type settings struct {
	sources  []source
	flags    []string
	webhooks http.Handler
}

// WithManifests creates the objects in files and folders. A file holds YAML documents or JSON.
// A folder stands for its .yaml, .yml and .json files, less kustomization.yaml and subfolders.
//
// CRDs and Namespaces are created first, webhook configurations last, and the rest in order.
// An object that names no namespace goes into "default".
func WithManifests(paths ...string) Option {
	return Option{func(s *settings) {
		for _, path := range paths {
			s.sources = append(s.sources, source{path: path})
		}
	}}
}

// WithCRDs is [WithManifests] for the CustomResourceDefinitions alone. It skips other objects.
func WithCRDs(paths ...string) Option {
	return Option{func(s *settings) {
		for _, path := range paths {
			s.sources = append(s.sources, source{path: path, onlyCRDs: true})
		}
	}}
}

// WithControllers runs only the named housekeeping controllers, such as "garbagecollector"
// and "namespace", or with no name none. A name after "-" is left out. Without this option all run.
func WithControllers(names ...string) Option {
	return WithFlags("--controllers=" + strings.Join(names, ","))
}

// WithWebhooks serves handler over TLS until the test ends. The admission and conversion webhooks
// in the loaded manifests that name a Service are sent to it instead, each with its own path.
func WithWebhooks(handler http.Handler) Option {
	return Option{func(s *settings) { s.webhooks = handler }}
}

// WithFlags passes flags to `keelson up`, such as "--disable-admission-plugins=ServiceAccount".
func WithFlags(flags ...string) Option {
	return Option{func(s *settings) { s.flags = append(s.flags, flags...) }}
}
