// Package listers gives the parts that judge requests a cheap view of one built-in resource.
//   - A write is in the lister when it returns.
//   - A lister costs nothing until it is first read, and decodes an object once, when it is first wanted.
//   - Values are shared between readers, who must not change them.
//   - A failure to read an object isn't remembered, since a key service may come back.
//   - Stored objects count even if their API is switched off, so that no guard falls silent. Only a Feed, which grants, then has none.
package listers

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A Lister holds a value for each object of a resource. An observer must not read one.
type Lister[V any] struct {
	api      kind.API
	resource schema.GroupVersionResource
	derive   func(kind.Change) (V, error)
	start    func() error

	changes atomic.Uint64
	mu      sync.RWMutex
	entries map[string]map[string]*entry[V] // By namespace, then name.
}

// An entry derives its value until that has succeeded once.
type entry[V any] struct {
	name   string
	mu     sync.Mutex
	derive func() (V, error) // Nil once there is a value.
	value  V
}

func (e *entry[V]) get() (V, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.derive != nil {
		value, err := e.derive()
		if err != nil {
			return value, err
		}
		e.value, e.derive = value, nil
	}
	return e.value, nil
}

// New lists whatever derive makes of each object.
func New[V any](api kind.API, resource schema.GroupVersionResource, derive func(kind.Change) (V, error)) *Lister[V] {
	l := &Lister[V]{api: api, resource: resource, derive: derive, entries: map[string]map[string]*entry[V]{}}
	l.start = FollowLater(api, resource, l.see)
	return l
}

// Objects lists whole objects.
func Objects[T kind.Object](api kind.API, resource schema.GroupVersionResource) *Lister[T] {
	return New(api, resource, Decode[T])
}

// Metadata lists the objects' metadata.
func Metadata(api kind.API, resource schema.GroupVersionResource) *Lister[*metav1.ObjectMeta] {
	return New(api, resource, func(c kind.Change) (*metav1.ObjectMeta, error) { return c.Metadata() })
}

// Decode returns a change's object, less the managedFields that no judge of a request reads.
func Decode[T kind.Object](c kind.Change) (T, error) {
	obj, err := c.Object()
	if err != nil {
		var none T
		return none, err
	}
	obj.SetManagedFields(nil)
	return obj.(T), nil
}

// Follow observes a resource for as long as the server runs, if the server keeps it at all.
func Follow(api kind.API, resource schema.GroupVersionResource, see func(kind.Change)) error {
	if Find(api, resource) == nil {
		return nil
	}
	_, err := api.Observe(resource, see)
	return err
}

// Find returns the kind of a resource, served or not, or nil.
func Find(api kind.API, resource schema.GroupVersionResource) *kind.Kind {
	for _, r := range api.Catalog().Resources {
		if k := r.Version(resource.GroupVersion()); k != nil && k.Plural == resource.Resource {
			return k
		}
	}
	return nil
}

// FollowLater returns a function that makes sure that the resource is followed.
func FollowLater(api kind.API, resource schema.GroupVersionResource, see func(kind.Change)) func() error {
	return untilDone(func() error { return Follow(api, resource, see) })
}

// untilDone is sync.OnceValue, but a failure isn't remembered, since the store may have been out of reach only for a while.
func untilDone(do func() error) func() error {
	var mu sync.Mutex
	var done atomic.Bool
	return func() (err error) {
		if done.Load() {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		if !done.Load() {
			err = do()
			done.Store(err == nil)
		}
		return err
	}
}

func (l *Lister[V]) see(c kind.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changes.Add(1)
	names := l.entries[c.Namespace]
	if c.Deleted {
		if delete(names, c.Name); len(names) == 0 {
			delete(l.entries, c.Namespace)
		}
		return
	}
	if names == nil {
		names = map[string]*entry[V]{}
		l.entries[c.Namespace] = names
	}
	names[c.Name] = &entry[V]{name: c.Name, derive: func() (V, error) { return l.derive(c) }}
}

// Version counts the changes so far. What is derived from a later read holds until it moves.
func (l *Lister[V]) Version() (uint64, error) {
	err := l.start()
	return l.changes.Load(), err
}

// Get returns one value, or the API's NotFound. Before it says so it catches
// up with the store, since another server may just have created the object.
func (l *Lister[V]) Get(ctx context.Context, namespace, name string) (V, error) {
	var none V
	if err := l.start(); err != nil {
		return none, err
	}
	if e := l.find(namespace, name); e != nil {
		return e.get()
	}
	if err := l.api.Sync(ctx); err != nil {
		return none, err
	}
	if e := l.find(namespace, name); e != nil {
		return e.get()
	}
	return none, apierrors.NewNotFound(l.resource.GroupResource(), name)
}

func (l *Lister[V]) find(namespace, name string) *entry[V] {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.entries[namespace][name]
}

// List returns the values of one namespace, or of a cluster-wide resource for "", in the order of their names.
func (l *Lister[V]) List(namespace string) ([]V, error) {
	if err := l.start(); err != nil {
		return nil, err
	}
	// Sorting and decoding happen outside the lock, for which writers wait.
	pending := l.in(namespace)
	slices.SortFunc(pending, func(a, b *entry[V]) int { return cmp.Compare(a.name, b.name) })
	values := make([]V, len(pending))
	for i, e := range pending {
		var err error
		if values[i], err = e.get(); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (l *Lister[V]) in(namespace string) []*entry[V] {
	l.mu.RLock()
	defer l.mu.RUnlock()
	names := l.entries[namespace]
	if len(names) == 0 {
		return nil
	}
	return slices.AppendSeq(make([]*entry[V], 0, len(names)), maps.Values(names))
}
