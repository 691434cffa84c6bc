package kind

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
)

// A Request is what a hook knows of the call that it serves. Warnings go to
// the client through warning.AddWarning on it.
type Request struct {
	context.Context
	Ref
	User user.Info
	API  API
}

// A Ref points to an object, or with no Name to a collection.
type Ref struct {
	Resource    schema.GroupVersionResource
	Subresource string
	Namespace   string
	Name        string
	// DryRun makes a write store nothing.
	DryRun bool
	// Admit sends a write of the server's own through admission, as a client's would be.
	Admit bool
	// As says who makes a write of the server's own. Default: the API server.
	As *Actor
}

// An Actor is a part of the server, as admission and managedFields know it.
type Actor struct {
	User    user.Info
	Manager string
}

// A Selector picks objects. A nil part picks all.
type Selector struct {
	Labels labels.Selector
	Fields fields.Selector
}

// API is how the server's own parts reach objects: in process, with no
// authorization. Errors are the API's, and objects belong to the caller.
// When a write returns, reads and observers have seen it.
type API interface {
	// Get and List read the cache, which may lag behind another server's writes unless Sync came first.
	Get(ctx context.Context, ref Ref) (Object, error)
	List(ctx context.Context, ref Ref, selector Selector) ([]Object, error)
	// Sync waits until the cache has every write that has been acknowledged anywhere.
	Sync(ctx context.Context) error

	// Create, Update and Delete follow the kind's rules. Update calls change
	// again, on a fresh object, whenever it loses a race.
	Create(ctx context.Context, ref Ref, obj Object) (Object, error)
	Update(ctx context.Context, ref Ref, change func(Object) error) (Object, error)
	Delete(ctx context.Context, ref Ref, options *metav1.DeleteOptions) error
	// Rewrite is Update without rules or field tracking, for changes that no client could make.
	Rewrite(ctx context.Context, ref Ref, change func(Object) error) (Object, error)

	// Observe calls see for every object of a resource, and then for each change, in order.
	// It ends with stop, or when the resource is replaced or withdrawn. No write returns
	// until see has, so see must be quick, and must not write, Sync, Observe or stop.
	Observe(resource schema.GroupVersionResource, see func(Change)) (stop func(), err error)

	// Catalog returns what is served now.
	Catalog() *Catalog
	// Serve adds a resource, or replaces the one with the same Prefix and ends its watches.
	// Withdraw removes one. An observer may call both.
	Serve(r *Resource)
	Withdraw(prefix string)
}

// A Change is one write, as an observer sees it.
type Change struct {
	Namespace, Name string
	Deleted         bool
	// Object decodes the object, as it last was if it is deleted. It may be called at any later time.
	Object func() (Object, error)
	// Metadata is a cheaper Object. It leaves out managedFields.
	Metadata func() (*metav1.ObjectMeta, error)
	// Message is the object as it is stored, for an observer that needs little of a large one.
	// It is nil unless that is protobuf in the observed version. The caller must not change it.
	Message func() []byte
	// Lifecycle is cheaper still: it needs neither the kind's schema nor a conversion.
	Lifecycle func() (Lifecycle, error)
}

// Lifecycle holds the parts of an object's metadata that decide how long it lives.
type Lifecycle struct {
	UID        types.UID
	Deleting   bool
	Finalizers []string
	Owners     []metav1.OwnerReference
}

// Get is API.Get for a known type.
func Get[T Object](ctx context.Context, api API, ref Ref) (T, error) {
	obj, err := api.Get(ctx, ref)
	return orNil[T](obj), err
}

// List is API.List for a known type.
func List[T Object](ctx context.Context, api API, ref Ref, selector Selector) ([]T, error) {
	objects, err := api.List(ctx, ref, selector)
	typed := make([]T, len(objects))
	for i, obj := range objects {
		typed[i] = obj.(T)
	}
	return typed, err
}

// Update is API.Update for a known type.
func Update[T Object](ctx context.Context, api API, ref Ref, change func(T) error) (T, error) {
	obj, err := api.Update(ctx, ref, func(obj Object) error { return change(obj.(T)) })
	return orNil[T](obj), err
}
