package cluster

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// An Object is a pointer to a built-in object.
type Object interface {
	kind.Object
	comparable
}

// A Store holds the objects of one resource. Its lists are in no order.
type Store[T Object] struct {
	cluster  *Cluster
	resource schema.GroupVersionResource
	handlers []func(before, after T)
	// spare, if set, picks the objects that are never deleted, adopted or released.
	spare func(T) bool

	mu          sync.RWMutex
	byNamespace index[string, T]
	byOwner     index[family, T]
}

// A family is the objects that have one controller, or with no UID the orphans of a namespace.
type family struct {
	namespace string
	owner     types.UID
}

func familyOf(obj metav1.Object) family {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return family{obj.GetNamespace(), ref.UID}
	}
	return family{namespace: obj.GetNamespace()}
}

// An index groups objects, and has each group by name.
type index[K comparable, T any] map[K]map[string]T

func (x index[K, T]) put(group K, name string, obj T) {
	if x[group] == nil {
		x[group] = map[string]T{}
	}
	x[group][name] = obj
}

func (x index[K, T]) drop(group K, name string) {
	if delete(x[group], name); len(x[group]) == 0 {
		delete(x, group)
	}
}

func open[T Object](c *Cluster, at **Store[T], version schema.GroupVersion, resource string) {
	s := &Store[T]{cluster: c, resource: version.WithResource(resource), byNamespace: index[string, T]{}, byOwner: index[family, T]{}}
	c.Observe(s.resource, s.see)
	*at = s
}

func (s *Store[T]) see(c kind.Change) {
	var none, after T
	if !c.Deleted {
		var err error
		if after, err = listers.Decode[T](c); err != nil {
			s.cluster.log.Error("the simulation leaves out an object that can't be read", "resource", s.resource.Resource, "namespace", c.Namespace, "name", c.Name, "error", err)
		}
	}
	s.mu.Lock()
	before := s.byNamespace[c.Namespace][c.Name]
	if before != none {
		s.byNamespace.drop(c.Namespace, c.Name)
		s.byOwner.drop(familyOf(before), c.Name)
	}
	if after != none {
		s.byNamespace.put(c.Namespace, c.Name, after)
		s.byOwner.put(familyOf(after), c.Name, after)
	}
	s.mu.Unlock()
	if before != after {
		for _, handle := range s.handlers {
			handle(before, after)
		}
	}
}

// OnChange adds a handler. Before is nil for a new object, and after for one that is gone.
func (s *Store[T]) OnChange(handle func(before, after T)) { s.handlers = append(s.handlers, handle) }

// OnEach adds a handler that is given an object as it is after a change, or as it last was.
func (s *Store[T]) OnEach(handle func(T)) {
	s.OnChange(func(before, after T) {
		var none T
		if after == none {
			after = before
		}
		handle(after)
	})
}

// Get returns one object. A cluster-wide one has no namespace.
func (s *Store[T]) Get(namespace, name string) (obj T, found bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	obj, found = s.byNamespace[namespace][name]
	return obj, found
}

// In returns the objects of a namespace.
func (s *Store[T]) In(namespace string) []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return values(s.byNamespace[namespace])
}

// Count returns how many objects a namespace has.
func (s *Store[T]) Count(namespace string) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.byNamespace[namespace])
}

// All returns every object.
func (s *Store[T]) All() (all []T) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, names := range s.byNamespace {
		all = slices.AppendSeq(all, maps.Values(names))
	}
	return all
}

// Matching returns the objects of a namespace that a selector picks.
func (s *Store[T]) Matching(namespace string, selector labels.Selector) []T {
	return Filter(s.In(namespace), func(obj T) bool { return selector.Matches(labels.Set(obj.GetLabels())) })
}

// OwnedBy returns the objects that an owner controls.
func (s *Store[T]) OwnedBy(owner metav1.Object) []T {
	return s.members(family{owner.GetNamespace(), owner.GetUID()})
}

func (s *Store[T]) members(f family) []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return values(s.byOwner[f])
}

func (s *Store[T]) size(f family) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.byOwner[f])
}

func values[T any](names map[string]T) []T {
	return slices.AppendSeq(make([]T, 0, len(names)), maps.Values(names))
}

// Filter returns the items that keep picks, in a new slice.
func Filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Count returns how many items counts picks.
func Count[T any](items []T, counts func(T) bool) (n int32) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

// Selector converts an object's selector. One that is absent or invalid picks nothing.
func Selector(selector *metav1.LabelSelector) labels.Selector {
	converted, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return converted
}

// Merged returns a new map with the entries of all, of which the last one wins.
func Merged(all ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, entries := range all {
		maps.Copy(merged, entries)
	}
	return merged
}
