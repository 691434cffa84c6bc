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
//   - If the test fails, its output has the requests that the plane refused, and the warning Events.
//
// The binary is $KEELSON, or else keelson on the PATH, or else this module's version, built once with `go install`.
package keelsontest

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Start runs a plane on a free loopback port, and returns its administrator's configuration,
// which has no client-side rate limit. Whatever the options load is in force by then.
// Start fails the test if it can't do all of that.
func Start(t testing.TB, options ...Option) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", StartKubeconfig(t, options...))
	if err != nil {
		t.Fatalf("keelsontest: %v", err)
	}
	config.QPS = -1
	return config
}

// StartKubeconfig is [Start] for a test that runs kubectl, Helm or its own program. It returns the path of a kubeconfig file.
func StartKubeconfig(t testing.TB, options ...Option) string {
	t.Helper()
	kubeconfig, err := runPlane(t, settingsOf(options))
	if err != nil {
		t.Fatalf("keelsontest: %v", err)
	}
	return kubeconfig
}

// Prepare saves a plane with what the options load in a new directory, for [WithSaved]. Call it from TestMain.
// Webhooks aren't served meanwhile: give [WithWebhooks] to each test's Start.
func Prepare(dir string, options ...Option) error {
	binary, err := findBinary()
	if err != nil {
		return err
	}
	if out, err := exec.Command(binary, append([]string{"run", "--save", dir}, settingsOf(options).flags...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("keelsontest: prepare %s: %w\n%s", dir, err, out)
	}
	return nil
}

// An Option changes what Start does.
type Option struct{ apply func(*settings) }

type settings struct {
	flags    []string
	webhooks http.Handler
}

func settingsOf(options []Option) (s settings) {
	for _, option := range options {
		option.apply(&s)
	}
	return s
}

// WithSaved starts from a copy of the plane that [Prepare] or `keelson run --save` left in dir.
func WithSaved(dir string) Option { return WithFlags("--from=" + dir) }

// WithManifests creates the objects in files and folders. A file holds YAML documents or JSON.
// A folder stands for its .yaml, .yml and .json files, less kustomization.yaml and subfolders.
//
// CRDs and Namespaces are created first, webhook configurations last, and the rest in order.
// An object that names no namespace goes into "default".
func WithManifests(paths ...string) Option { return withEach("--apply=", paths) }

// WithCRDs is [WithManifests] for the CustomResourceDefinitions alone. It skips other objects.
func WithCRDs(paths ...string) Option { return withEach("--apply-crds=", paths) }

func withEach(flag string, values []string) Option {
	return Option{func(s *settings) {
		for _, value := range values {
			s.flags = append(s.flags, flag+value)
		}
	}}
}

// WithControllers runs only the named housekeeping controllers, such as "garbagecollector"
// and "namespace", or with no name none. A name after "-" is left out. Without this option all run.
func WithControllers(names ...string) Option {
	return WithFlags("--controllers=" + strings.Join(names, ","))
}

// WithSimulation gives the plane three Nodes, and makes workloads behave as in a cluster: Deployments
// roll out, Pods become Ready, Jobs complete and claims are bound, though no container runs.
// The annotation "keelson/outcome" steers a Pod: "unready", "crash", "fail", "ready" or "manual".
func WithSimulation() Option { return WithFlags("--simulate") }

// WithWebhooks serves handler over TLS until the test ends. The admission and conversion webhooks that name a Service
// are sent to it instead, each with its own path. Paths, such as kubebuilder's "config/webhook", are loaded as by [WithManifests].
func WithWebhooks(handler http.Handler, paths ...string) Option {
	return Option{func(s *settings) {
		s.webhooks = handler
		WithManifests(paths...).apply(s)
	}}
}

// WithAPILevel serves that release of the Kubernetes API, such as "1.36". Without
// this option the plane has the level in $KEELSON_API_LEVEL, or else the newest.
func WithAPILevel(level string) Option { return WithFlags("--emulated-version=" + level) }

// WithFlags passes flags to `keelson up`, such as "--disable-admission-plugins=ServiceAccount".
func WithFlags(flags ...string) Option {
	return Option{func(s *settings) { s.flags = append(s.flags, flags...) }}
}
