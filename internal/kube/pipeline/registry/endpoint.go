package registry

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/fields"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// served is a resource in use. Its collection and endpoints are made when first needed.
type served struct {
	*kind.Resource
	*followed
	registry  *Registry
	writers   writerQueues
	endpoints sync.Map // route → *Endpoint

	mu      sync.Mutex
	objects atomic.Pointer[cache.Collection]
	folder  *storage.Folder // set before objects is
	retired bool
}

type route struct {
	version     schema.GroupVersion
	subresource string
}

// id is the prefix, which only kinds that are never stored can lack.
func (s *served) id() string {
	if s.Stored().Answer != nil {
		return s.Stored().GroupResource().String()
	}
	return s.Prefix
}

func (s *served) collection(ctx context.Context) (*cache.Collection, error) {
	if objects := s.objects.Load(); objects != nil {
		return objects, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired {
		return nil, cache.ErrClosed
	}
	if objects := s.objects.Load(); objects != nil {
		return objects, nil
	}
	var transformer value.Transformer
	if find := s.registry.config.Transformer; find != nil && !s.NeverEncrypted {
		transformer = find(s.Stored().GroupResource())
	}
	s.folder = s.store.Folder(s.Resource, transformer)
	objects, err := s.cache.Open(ctx, s.folder)
	s.objects.Store(objects)
	return objects, err
}

func (s *served) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	if objects := s.objects.Load(); objects != nil {
		objects.Close()
	}
}

// An Endpoint is one version of a resource, or one of its subresources.
type Endpoint struct {
	Kind *kind.Kind
	// Subresource is nil for the resource itself.
	Subresource *kind.Subresource
	// Body is what clients send and receive.
	Body *kind.Kind

	served  *served
	rules   *kind.Rules[kind.Object]
	tracker func() (*fields.Manager, error)
}

// Endpoint looks a route up. The server's own parts may also use versions that aren't served.
func (r *Registry) Endpoint(resource schema.GroupVersionResource, subresource string) (*Endpoint, bool) {
	s := r.routes.Load().byGVR[resource]
	if s == nil {
		return nil, false
	}
	key := route{resource.GroupVersion(), subresource}
	if e, found := s.endpoints.Load(key); found {
		return e.(*Endpoint), true
	}
	k := s.Version(key.version)
	e := &Endpoint{Kind: k, Body: k, served: s, rules: &k.Rules}
	if subresource != "" {
		if e.Subresource = k.Subresource(subresource); e.Subresource == nil {
			return nil, false
		}
		if e.Subresource.Body != nil {
			e.Body = e.Subresource.Body
		}
		if e.Subresource.Rules != nil {
			e.rules = e.Subresource.Rules
		}
	}
	e.tracker = sync.OnceValues(func() (*fields.Manager, error) {
		if e.Body != e.Kind {
			return fields.NewManager(&kind.Resource{Versions: []*kind.Kind{e.Body}}, e.Body, subresource, nil)
		}
		return fields.NewManager(s.Resource, k, subresource, e.rules.Ignores)
	})
	s.endpoints.Store(key, e)
	return e, true
}

// Verbs returns what the endpoint answers to.
func (e *Endpoint) Verbs() []string {
	if e.Subresource != nil {
		return e.Subresource.Verbs
	}
	return e.Kind.Verbs
}

func (e *Endpoint) scales() bool { return e.Subresource != nil && e.Subresource.Scale != nil }

// decode returns an entry's object in the endpoint's version.
func (e *Endpoint) decode(ctx context.Context, entry *cache.Entry) (kind.Object, error) {
	obj, err := entry.Decode(ctx)
	if err != nil {
		return nil, err
	}
	return e.served.In(ctx, obj, e.Kind)
}
