// Package registry is the one pipeline through which every kind is read and written:
// track fields, admit, prepare, validate, store. write.go has that order. It knows nothing of HTTP.
//   - A write returns once the cache, and so every observer, has it.
//   - A write is conditional on what it read. If it loses a race, it starts over.
//   - No write is answered on the cache's word alone, even one that stores nothing.
//   - A write that changes nothing stores nothing.
package registry

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// Config says what a Registry serves, and from where.
type Config struct {
	Backend   storage.Backend
	Overrides []Override
	Resources []*kind.Resource
	// Authorizer decides whether an update may create its object, and whether a delete may be unsafe. Without one they may.
	Authorizer authorizer.UnconditionalAuthorizer
	Logger     *slog.Logger
	// Prefix is where the keys are. Default: /registry.
	Prefix string
	// CompactEvery is the time between compactions. Default: 5 minutes. Negative: never.
	CompactEvery time.Duration
	// Transformer gives what encrypts a resource at rest, or nil.
	Transformer func(schema.GroupResource) value.Transformer
}

// A Registry serves resources from their stores. It is the server's kind.API.
type Registry struct {
	config    Config
	stores    []*followed // the main store's, then the overrides'
	admission admission.Interface
	stop      context.CancelFunc
	stopped   sync.WaitGroup

	changing sync.Mutex
	routes   atomic.Pointer[routes]
}

// routes is replaced whole, so that a request looks its resource up without a lock.
type routes struct {
	resources []*served // in the order of their ids
	byGVR     map[schema.GroupVersionResource]*served
	catalog   *kind.Catalog
}

// Start loads the given resources and follows the store.
func Start(config Config) (*Registry, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	ctx, stop := context.WithCancel(context.Background())
	r := &Registry{config: config, stop: stop}
	for _, store := range append([]Override{{Backend: config.Backend}}, config.Overrides...) {
		if err := r.follow(ctx, store.Backend); err != nil {
			r.Close()
			return nil, err
		}
	}
	var resources []*served
	byGVR := map[schema.GroupVersionResource]*served{}
	for _, resource := range config.Resources {
		s := &served{registry: r, followed: r.storeFor(resource), Resource: resource}
		resources = append(resources, s)
		s.claim(byGVR)
		// Loaded now, so that a watch may start from any revision since the server did.
		if resource.Stored().Serves("watch") {
			if _, err := s.collection(ctx); err != nil {
				r.Close()
				return nil, err
			}
		}
	}
	slices.SortFunc(resources, func(a, b *served) int { return cmp.Compare(a.id(), b.id()) })
	r.publish(resources, byGVR)
	return r, nil
}

// SetAdmission gives the registry its admission chain, before any request.
func (r *Registry) SetAdmission(chain admission.Interface) { r.admission = chain }

// Close ends all watches and background work. It leaves the store running.
func (r *Registry) Close() {
	r.stop()
	r.stopped.Wait()
	for _, f := range r.stores {
		f.cache.Close()
	}
}

// Catalog returns what is served now.
func (r *Registry) Catalog() *kind.Catalog { return r.routes.Load().catalog }

// Counts returns the number of objects of each resource that has been loaded.
func (r *Registry) Counts() map[schema.GroupResource]int {
	counts := map[schema.GroupResource]int{}
	for _, s := range r.routes.Load().resources {
		if objects := s.objects.Load(); objects != nil {
			counts[s.Stored().GroupResource()] += objects.Len()
		}
	}
	return counts
}

// Serve adds a resource, or replaces the one with the same prefix.
func (r *Registry) Serve(resource *kind.Resource) {
	r.replace(resource.Prefix, &served{registry: r, followed: r.stores[0], Resource: resource})
}

// Withdraw stops serving a resource. Its objects stay in the store.
func (r *Registry) Withdraw(prefix string) { r.replace(prefix, nil) }

func (r *Registry) replace(prefix string, next *served) {
	r.changing.Lock()
	defer r.changing.Unlock()
	current := r.routes.Load()
	// Only the changed routes are touched: this runs for each of hundreds of CRDs, while all other changes wait.
	byGVR, resources := maps.Clone(current.byGVR), slices.Clone(current.resources)
	at, found := slices.BinarySearchFunc(resources, prefix, func(s *served, id string) int { return cmp.Compare(s.id(), id) })
	if found {
		previous := resources[at]
		previous.retire()
		resources = slices.Delete(resources, at, at+1)
		for _, k := range previous.Versions {
			if byGVR[k.GVR()] == previous {
				delete(byGVR, k.GVR())
			}
		}
	}
	if next != nil {
		resources = slices.Insert(resources, at, next)
		next.claim(byGVR)
	}
	r.publish(resources, byGVR)
}

// claim adds the resource's routes, but for those that are taken: a CRD never takes over a built-in one.
func (s *served) claim(byGVR map[schema.GroupVersionResource]*served) {
	for _, k := range s.Versions {
		if byGVR[k.GVR()] == nil {
			byGVR[k.GVR()] = s
		}
	}
}

func (r *Registry) publish(resources []*served, byGVR map[schema.GroupVersionResource]*served) {
	catalog := &kind.Catalog{Resources: make([]*kind.Resource, len(resources))}
	for i, s := range resources {
		catalog.Resources[i] = s.Resource
	}
	r.routes.Store(&routes{resources: resources, byGVR: byGVR, catalog: catalog})
}
