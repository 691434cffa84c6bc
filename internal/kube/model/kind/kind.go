// Package kind describes what is particular to one kind of object. Routes,
// discovery, tables, OpenAPI and the write path are derived from a description,
// for built-in and custom kinds alike.
//   - A description never changes once it is served. A changed CRD gives a new one.
//   - A hook may change obj, never old. On a create, old is nil.
//   - A write that loses a race runs its hooks again on a fresh object.
package kind

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Object is a pointer to an API type, or an *unstructured.Unstructured.
type Object interface {
	runtime.Object
	metav1.Object
}

// Names says what a kind is called. Define fills in what is left empty: Kind
// from the Go type, ListKind and Singular from Kind.
type Names struct {
	Plural, Singular string
	Kind, ListKind   string
	Short            []string
	Categories       []string
	Namespaced       bool
}

// A Kind is a Spec whose Go type is no longer known.
type Kind = Spec[Object]

// A Spec describes one version of a kind. Every hook is optional.
type Spec[T Object] struct {
	schema.GroupVersion
	Names
	// Rules govern writes to the object itself; each subresource has its own.
	Rules[T]
	Deletion[T]
	Traits

	// New makes an empty object. Only custom kinds need to give it.
	New func() T
	// Prune drops the fields that the schema lacks and returns their paths.
	// Prune and then Default run on whatever is decoded, from a client or the store.
	Prune   func(obj T) (unknown []string, err error)
	Default func(obj T)
	// Generation reports whether an update moves metadata.generation on.
	// Without it the kind has no generation.
	Generation func(obj, old T) bool
	// Reserve takes what the object needs from a shared pool, before Prepare.
	// The pipeline calls finish once, saying whether the object was stored.
	Reserve func(r *Request, obj, old T) (finish func(Outcome), err error)
	// Answer makes the kind a question: it can only be created, and is never stored.
	Answer func(r *Request, obj T) (runtime.Object, error)
	// Compute makes the kind a report: it is worked out for each get or list, and is never stored.
	// It returns only the object that r names, if r names one.
	Compute func(r *Request) ([]T, error)

	// Fields are the field selectors beyond metadata.name and metadata.namespace.
	Fields       map[string]func(T) string
	Table        Table[T]
	Subresources []Subresource
}

// An Outcome says whether a write took place.
type Outcome int

// The outcomes of a write.
const (
	NotStored Outcome = iota
	Stored
	// MaybeStored is a write that the store didn't answer. It may have taken place, or may yet.
	MaybeStored
)

// Rules decide what a write may store. They run in the order of their fields,
// between mutating and validating admission.
type Rules[T Object] struct {
	// Guard refuses a write for a reason outside the object, with an API error.
	Guard func(r *Request, obj, old T) error
	// Prepare resets what the client may not set, and sets what the server owns.
	Prepare func(r *Request, obj, old T)
	// Validate checks all but the metadata, which the pipeline checks.
	Validate func(e *Errors, obj, old T)
	Warn     func(obj, old T) []string
	// Ignores lists the dotted paths that Prepare resets, so that no field manager comes to own them.
	Ignores []string
	// SkipsFinalizerNames lets this one way of writing add a finalizer with no domain, though the kind lacks AnyFinalizer.
	SkipsFinalizerNames bool
}

// Deletion holds the ways in which a kind's deletion can differ.
type Deletion[T Object] struct {
	// Refuse returns an API error for an object that may never be deleted.
	Refuse func(obj T) error
	// GracePeriod reports whether the object goes gracefully, and if so sets options.GracePeriodSeconds.
	GracePeriod func(obj T, options *metav1.DeleteOptions) bool
	// Terminate marks an object whose contents must go first. The first delete
	// of such a kind only stores that mark and the deletion timestamp.
	Terminate func(obj T)
	// Held reports whether something other than metadata.finalizers keeps the object.
	Held func(obj T) bool
	// Release gives back what Reserve took, once the object is gone.
	Release func(r *Request, obj T)
}

// Traits are the parts of a description that don't look at an object.
type Traits struct {
	// ValidName checks a name, or the prefix of a generated one. Default: a DNS subdomain.
	ValidName func(name string, prefix bool) []string
	// Verbs narrows the verbs that are served. Default: all that apply.
	Verbs []string
	// CreateOnUpdate lets a PUT create the object.
	CreateOnUpdate bool
	// RequireResourceVersion refuses a PUT that names no resourceVersion.
	RequireResourceVersion bool
	// ReturnDeleted answers a delete with the object rather than a Status.
	ReturnDeleted bool
	// OrphanByDefault keeps dependents when a delete names no propagation policy.
	OrphanByDefault bool
	// OrphanWarning is the warning that such a delete gets.
	OrphanWarning string
	// Uncollected says that the garbage collector ignores the kind, so a delete adds no finalizer.
	Uncollected bool
	// AnyFinalizer takes finalizers whose names have no domain.
	AnyFinalizer bool
	// NoNamespaceField refuses metadata.namespace in a field selector, although the kind is namespaced.
	NoNamespaceField bool
	// Aliases are older versions of the same shape that a body may claim to be in.
	Aliases []schema.GroupVersion
	// Unserved marks a version that may be found in the store but has no routes.
	Unserved bool
	// Deprecation is the warning that every request for this version gets.
	Deprecation string
	// Custom is set for a kind that a CRD defines.
	Custom *Custom
}

// Custom gives the schemas of a kind that a CRD defines. Each is built on demand.
type Custom struct {
	// Revision changes whenever the schemas do, and is the same on every server: the CRD's UID and generation.
	Revision      string
	TypeConverter func() (managedfields.TypeConverter, error)
	OpenAPIV2     func() (*spec.Swagger, error)
	OpenAPIV3     func() (*spec3.OpenAPI, error)
	// Terminating reports whether the CRD is being deleted. Reserve then refuses creates.
	Terminating func() bool
	// Repair runs before Prune on what comes from the store, so that no change of the schema makes an object unreadable.
	Repair func(obj Object)
	// PruneMerged is Prune for the result of an apply. It leaves the nulls that the schema forbids for validation to refuse.
	PruneMerged func(obj Object) error
}

// GVK names the kind's type.
func (s *Spec[T]) GVK() schema.GroupVersionKind { return s.WithKind(s.Kind) }

// APIVersion is the kind's group and version as an object gives them.
func (s *Spec[T]) APIVersion() string { return s.String() }

// GVR names the kind's route.
func (s *Spec[T]) GVR() schema.GroupVersionResource { return s.WithResource(s.Plural) }

// GroupResource names the kind in errors.
func (s *Spec[T]) GroupResource() schema.GroupResource { return s.GVR().GroupResource() }

// Subresource returns the subresource of that name, or nil.
func (s *Spec[T]) Subresource(name string) *Subresource {
	for i := range s.Subresources {
		if s.Subresources[i].Name == name {
			return &s.Subresources[i]
		}
	}
	return nil
}

// Fill sets an optional field that was left out.
func Fill[V any](field **V, value V) {
	if *field == nil {
		*field = &value
	}
}

// FillZero sets a field that holds its zero value.
func FillZero[V comparable](field *V, value V) {
	var zero V
	if *field == zero {
		*field = value
	}
}

// CountTrue counts the members of a union that are set.
func CountTrue(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
