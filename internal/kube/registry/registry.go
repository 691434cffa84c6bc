// Package registry is the one pipeline through which every kind is read and written:
// track fields, admit, prepare, validate, store. It knows nothing of HTTP.
//   - A write returns once the cache, and so every observer, has it.
//   - A write is conditional on what it read. If it loses a race, it starts over.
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

	"github.com/keelson/keelson/internal/kube/cache"
	"github.com/keelson/keelson/internal/kube/kind"
	"github.com/keelson/keelson/internal/kube/storage"
)

// Config says what a Registry serves, and from where.
type Config struct {
	Backend   storage.Backend
	Resources []*kind.Resource
	// Authorizer decides whether an update or an apply may create its object. Without one it may.
	Authorizer authorizer.UnconditionalAuthorizer
	Logger     *slog.Logger
	// Prefix is where the keys are. Default: /registry.
	Prefix string
	// CompactEvery is the time between compactions. Default: 5 minutes. Negative: never.
	CompactEvery time.Duration
	// Transformer gives what encrypts a resource at rest, or nil.
	Transformer func(schema.GroupResource) value.Transformer
}

// A Registry serves resources from one store. It is the server's kind.API.
type Registry struct {
	config    Config
	cache     *cache.Cache
	admission admission.Interface
	stop      context.CancelFunc
	stopped   sync.WaitGroup

	changing sync.Mutex
	routes   atomic.Pointer[routes]
}

// routes is replaced whole, so that a request looks its resource up without a lock.
type routes struct {
	byPrefix map[string]*served
	byGVR    map[schema.GroupVersionResource]*served
	catalog  *kind.Catalog
}

// Start loads the given resources and follows the store.
func Start(config Config) (*Registry, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	store := storage.New(config.Backend, cmp.Or(config.Prefix, "/registry"))
	ctx, stop := context.WithCancel(context.Background())
	objects, err := cache.Start(ctx, store, config.Logger)
	if err != nil {
		stop()
		return nil, err
	}
	r := &Registry{config: config, cache: objects, stop: stop}
	byPrefix := map[string]*served{}
	for _, resource := range config.Resources {
		s := &served{registry: r, Resource: resource}
		byPrefix[s.id()] = s
		// Loaded now, so that a watch may start from any revision since the server did.
		if resource.Stored().Serves("watch") {
			if _, err := s.collection(ctx); err != nil {
				r.Close()
				return nil, err
			}
		}
	}
	r.publish(byPrefix)
	if every := cmp.Or(config.CompactEvery, 5*time.Minute); every > 0 {
		r.stopped.Go(func() { r.compact(ctx, storage.NewCompactor(store), every) })
	}
	return r, nil
}

// SetAdmission gives the registry its admission chain, before any request.
func (r *Registry) SetAdmission(chain admission.Interface) { r.admission = chain }

// Close ends all watches and background work. It leaves the store running.
func (r *Registry) Close() {
	r.stop()
	r.stopped.Wait()
	r.cache.Close()
}

// Catalog returns what is served now.
func (r *Registry) Catalog() *kind.Catalog { return r.routes.Load().catalog }

// Serve adds a resource, or replaces the one with the same prefix.
func (r *Registry) Serve(resource *kind.Resource) {
	r.replace(resource.Prefix, &served{registry: r, Resource: resource})
}

// Withdraw stops serving a resource. Its objects stay in the store.
func (r *Registry) Withdraw(prefix string) { r.replace(prefix, nil) }

func (r *Registry) replace(prefix string, next *served) {
	r.changing.Lock()
	defer r.changing.Unlock()
	byPrefix := maps.Clone(r.routes.Load().byPrefix)
	if previous := byPrefix[prefix]; previous != nil {
		previous.retire()
	}
	if delete(byPrefix, prefix); next != nil {
		byPrefix[prefix] = next
	}
	r.publish(byPrefix)
}

func (r *Registry) publish(byPrefix map[string]*served) {
	next := &routes{byPrefix: byPrefix, byGVR: map[schema.GroupVersionResource]*served{}, catalog: &kind.Catalog{}}
	for _, prefix := range slices.Sorted(maps.Keys(byPrefix)) {
		s := byPrefix[prefix]
		next.catalog.Resources = append(next.catalog.Resources, s.Resource)
		for _, k := range s.Versions {
			// A CRD never takes over a built-in route.
			if other := next.byGVR[k.GVR()]; other == nil || other.Stored().Custom != nil {
				next.byGVR[k.GVR()] = s
			}
		}
	}
	r.routes.Store(next)
}

func (r *Registry) compact(ctx context.Context, compactor *storage.Compactor, every time.Duration) {
	for {
		revision, err := compactor.Round(ctx)
		if err == nil {
			r.cache.Compact(revision)
		} else if ctx.Err() == nil {
			r.config.Logger.Warn("compaction failed; the next round will try again", "err", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
		}
	}
}
