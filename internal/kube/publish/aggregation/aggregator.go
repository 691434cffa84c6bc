// Package aggregation serves the API versions that APIServices hand to other servers,
// and keeps a local APIService for each version that this server serves itself.
//   - A write to an APIService is in force when it returns.
//   - No request for discovery or OpenAPI waits for another server, so a dead one spoils only its own version.
//   - With no other server registered, nothing runs and nothing connects.
package aggregation

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/util/webhook"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
	"github.com/keelson/keelson/internal/wake"
)

type apiService = registrationv1.APIService

var (
	apiServices    = registrationv1.SchemeGroupVersion.WithResource("apiservices")
	definitions    = apiextv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	services       = corev1.SchemeGroupVersion.WithResource("services")
	endpointSlices = discoveryv1.SchemeGroupVersion.WithResource("endpointslices")
)

// Config says how to reach aggregated servers, and what they should trust.
type Config struct {
	// Certificate is shown to them, so that they believe the identity headers. Default: none.
	Certificate func(*tls.CertificateRequestInfo) (*tls.Certificate, error)
	// ForwardRedirects passes their redirects on to clients, rather than answering 502.
	ForwardRedirects bool
	Trust            Trust
}

// Parts are the other parts of the server that an Aggregator uses.
type Parts struct {
	API kind.API
	// Dial is optional. Offline leaves every APIService's condition as it is stored.
	Dial     utilnet.DialFunc
	Offline  bool
	Resolver webhook.ServiceResolver
	Logger   *slog.Logger
}

// An Aggregator follows the APIServices.
type Aggregator struct {
	cfg     Config
	parts   Parts
	metrics availabilityMetrics
	ctx     context.Context
	cancel  context.CancelFunc
	stops   []func()
	running sync.WaitGroup
	// following starts the observers that only a backend needs.
	following []func() error

	// backends is replaced whole, so that a request finds its own without a lock.
	backends atomic.Pointer[map[schema.GroupVersion]*backend]
	// localChanged says that the local APIServices may be out of date.
	localChanged wake.Signal
	// publishedClientCA belongs to publishTrust.
	publishedClientCA []byte

	mu          sync.Mutex
	stored      map[string]*apiService
	definitions sets.Set[string]
	// merged is base with the delegations. It is nil once one of those has changed.
	base, merged *kind.Catalog
	listeners    []func()
}

// New returns an aggregator that knows no other server until it is started.
func New(cfg Config, parts Parts) *Aggregator {
	api := parts.API
	a := &Aggregator{cfg: cfg, parts: parts, metrics: newAvailabilityMetrics(), localChanged: wake.New(), stored: map[string]*apiService{}, definitions: sets.New[string]()}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.backends.Store(&map[schema.GroupVersion]*backend{})
	a.following = []func() error{listers.FollowLater(api, services, a.seeService), listers.FollowLater(api, endpointSlices, a.seeEndpointSlice)}
	return a
}

// Start follows the stored APIServices until Close. Before Bootstrap it writes only their conditions.
func (a *Aggregator) Start() error {
	return errors.Join(a.observe(apiServices, a.seeAPIService), a.observe(definitions, a.seeDefinition))
}

func (a *Aggregator) observe(resource schema.GroupVersionResource, see func(kind.Change)) error {
	stop, err := a.parts.API.Observe(resource, see)
	if err == nil {
		a.stops = append(a.stops, stop)
	}
	return err
}

// Close ends all background work.
func (a *Aggregator) Close() {
	for _, stop := range a.stops {
		stop()
	}
	a.cancel()
	a.running.Wait()
}

func (a *Aggregator) seeDefinition(c kind.Change) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.definitions.Insert(c.Name); c.Deleted {
		a.definitions.Delete(c.Name)
	}
	a.localChanged.Raise()
}

func (a *Aggregator) seeAPIService(c kind.Change) {
	s, err := listers.Decode[*apiService](c)
	if err != nil {
		a.parts.Logger.Error("an APIService can't be read", "name", c.Name, "err", err)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.metrics.see(a.stored[s.Name], s, c.Deleted)
	if a.stored[s.Name] = s; c.Deleted {
		delete(a.stored, s.Name)
	}
	a.localChanged.Raise()

	version := schema.GroupVersion{Group: s.Spec.Group, Version: s.Spec.Version}
	// Handing on the group of APIServices would leave no way to take it back.
	remote := !c.Deleted && s.Spec.Service != nil && version.Group != "" && version.Group != registrationv1.GroupName
	current := (*a.backends.Load())[version]
	switch {
	case remote && current != nil && current.uid == s.UID && equality.Semantic.DeepEqual(current.spec, s.Spec):
		current.available.Store(helper.IsAPIServiceConditionTrue(s, registrationv1.Available))
	case remote:
		a.replace(version, a.startBackend(s, current))
	case current != nil:
		a.replace(version, nil)
	}
}

// replace needs mu.
func (a *Aggregator) replace(version schema.GroupVersion, next *backend) {
	backends := maps.Clone(*a.backends.Load())
	if previous := backends[version]; previous != nil {
		previous.stop()
	}
	if backends[version] = next; next == nil {
		delete(backends, version)
	}
	a.backends.Store(&backends)
	a.outdateCatalog()
}

// outdateCatalog needs mu.
func (a *Aggregator) outdateCatalog() {
	a.merged = nil
	for _, changed := range a.listeners {
		changed()
	}
}

// OnChange implements kind.Delegates.
func (a *Aggregator) OnChange(changed func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.listeners = append(a.listeners, changed)
}

func (a *Aggregator) seeService(c kind.Change) {
	for _, b := range *a.backends.Load() {
		if b.spec.Service.Namespace == c.Namespace && b.spec.Service.Name == c.Name {
			b.changed.Raise()
		}
	}
}

// seeEndpointSlice decodes a slice only if a backend is in its namespace, and then once.
func (a *Aggregator) seeEndpointSlice(c kind.Change) {
	var metadata *metav1.ObjectMeta
	var err error
	for _, b := range *a.backends.Load() {
		if b.spec.Service.Namespace != c.Namespace {
			continue
		}
		if metadata == nil && err == nil {
			metadata, err = c.Metadata()
		}
		if err != nil || metadata.Labels[discoveryv1.LabelServiceName] == b.spec.Service.Name {
			b.changed.Raise()
		}
	}
}

// Catalog returns what this server and the aggregated ones serve.
func (a *Aggregator) Catalog() *kind.Catalog {
	if len(*a.backends.Load()) == 0 { // Admission asks at every write.
		return a.parts.API.Catalog()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	base, backends := a.parts.API.Catalog(), *a.backends.Load()
	if a.merged == nil || a.base != base {
		a.base, a.merged = base, &kind.Catalog{Resources: base.Resources}
		for _, b := range slices.SortedFunc(maps.Values(backends), compareBackends) {
			a.merged.Delegations = append(a.merged.Delegations, b.delegation)
		}
	}
	return a.merged
}
