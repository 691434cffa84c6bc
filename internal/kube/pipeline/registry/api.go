package registry

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// The server's own writes look as kube-apiserver's do, so that the two can take turns on one store.
const ownManager = "kube-apiserver"

var ownUser = &user.DefaultInfo{Name: user.APIServerUser, Groups: []string{user.AllAuthenticated, user.SystemPrivilegedGroup}}

// maxReroutes bounds how often one call starts over because its CRD changed under it.
const maxReroutes = 5

// Route runs a call on a route's endpoint, and again if the resource was replaced meanwhile.
// It reports whether there is such a route.
func (r *Registry) Route(resource schema.GroupVersionResource, subresource string, call func(*Endpoint) error) (found bool, err error) {
	for range maxReroutes {
		e, found := r.Endpoint(resource, subresource)
		if !found {
			return false, nil
		}
		if err = call(e); !errors.Is(err, cache.ErrClosed) {
			return true, err
		}
		// The replacement is published under this lock.
		r.changing.Lock()
		r.changing.Unlock() //nolint:staticcheck // It only waits.
	}
	return true, apierrors.NewServiceUnavailable(err.Error())
}

func own[T any](ctx context.Context, r *Registry, ref kind.Ref, do func(*Endpoint, *Call) (T, error)) (result T, err error) {
	found, err := r.Route(ref.Resource, ref.Subresource, func(e *Endpoint) (err error) {
		if !e.Kind.Namespaced {
			ref.Namespace = ""
		}
		call := &Call{Request: kind.Request{Context: ctx, Ref: ref, User: ownUser, API: r}, Manager: ownManager}
		if ref.As != nil {
			call.User, call.Manager = ref.As.User, ref.As.Manager
		}
		result, err = do(e, call)
		return err
	})
	if !found {
		err = apierrors.NewNotFound(ref.Resource.GroupResource(), ref.Name)
	}
	return result, err
}

func decoded(item codec.Item, err error) (kind.Object, error) {
	if err != nil {
		return nil, err
	}
	answer, err := item.Decode()
	obj, _ := answer.(kind.Object) // An action may answer with a Status.
	return obj, err
}

// Get implements kind.API.
func (r *Registry) Get(ctx context.Context, ref kind.Ref) (kind.Object, error) {
	return own(ctx, r, ref, func(e *Endpoint, c *Call) (kind.Object, error) { return decoded(e.Get(c, anyVersion)) })
}

// List implements kind.API.
func (r *Registry) List(ctx context.Context, ref kind.Ref, selector kind.Selector) ([]kind.Object, error) {
	return own(ctx, r, ref, func(e *Endpoint, c *Call) ([]kind.Object, error) {
		page, err := e.List(c, Query{Selector: selector, ResourceVersion: anyVersion})
		if err != nil {
			return nil, err
		}
		objects := make([]kind.Object, len(page.Items))
		for i, item := range page.Items {
			if objects[i], err = decoded(item, nil); err != nil {
				return nil, err
			}
		}
		return objects, nil
	})
}

// Create implements kind.API.
func (r *Registry) Create(ctx context.Context, ref kind.Ref, obj kind.Object) (kind.Object, error) {
	if ref.Namespace == "" {
		ref.Namespace = obj.GetNamespace()
	}
	return own(ctx, r, ref, func(e *Endpoint, c *Call) (kind.Object, error) {
		obj := kind.Copy(obj)
		obj.GetObjectKind().SetGroupVersionKind(e.Body.GVK())
		if _, err := e.Body.Normalize(obj); err != nil {
			return nil, err
		}
		c.Options = &metav1.CreateOptions{DryRun: c.dryRunOption()}
		return decoded(e.Create(c, obj))
	})
}

// Update implements kind.API.
func (r *Registry) Update(ctx context.Context, ref kind.Ref, change func(kind.Object) error) (kind.Object, error) {
	return own(ctx, r, ref, func(e *Endpoint, c *Call) (kind.Object, error) {
		c.Options = &metav1.UpdateOptions{DryRun: c.dryRunOption()}
		item, _, err := e.Edit(c, func(old kind.Object) (kind.Object, error) {
			obj := kind.Copy(old)
			if err := change(obj); err != nil {
				return nil, err
			}
			_, err := e.Body.Normalize(obj)
			return obj, err
		})
		return decoded(item, err)
	})
}

// Rewrite implements kind.API.
func (r *Registry) Rewrite(ctx context.Context, ref kind.Ref, change func(kind.Object) error) (kind.Object, error) {
	return own(ctx, r, ref, func(e *Endpoint, c *Call) (kind.Object, error) {
		return decoded(e.retry(c, func(current *cache.Entry) (codec.Item, error) {
			if current == nil {
				return codec.Item{}, e.notFound(c)
			}
			obj, err := e.decode(c, current)
			if err != nil {
				return codec.Item{}, err
			}
			if err := change(obj); err != nil {
				return codec.Item{}, err
			}
			return e.store(c, obj, current)
		}))
	})
}

// Delete implements kind.API.
func (r *Registry) Delete(ctx context.Context, ref kind.Ref, options *metav1.DeleteOptions) error {
	if options == nil {
		options = &metav1.DeleteOptions{}
	}
	ref.DryRun = ref.DryRun || len(options.DryRun) > 0
	_, err := own(ctx, r, ref, func(e *Endpoint, c *Call) (codec.Item, error) {
		item, _, err := e.Delete(c, options)
		return item, err
	})
	return err
}

// Observe implements kind.API.
func (r *Registry) Observe(resource schema.GroupVersionResource, see func(kind.Change)) (stop func(), err error) {
	ctx := context.Background()
	stop, err = own(ctx, r, kind.Ref{Resource: resource}, func(e *Endpoint, _ *Call) (func(), error) {
		objects, err := e.served.collection(ctx)
		if err != nil {
			return nil, err
		}
		return objects.Observe(func(entry *cache.Entry, deleted bool) {
			change := kind.Change{
				Deleted:   deleted,
				Object:    func() (kind.Object, error) { return e.decode(ctx, entry) },
				Metadata:  func() (*metav1.ObjectMeta, error) { return metadataOf(ctx, entry) },
				Message:   func() []byte { return e.messageOf(ctx, entry) },
				Lifecycle: func() (kind.Lifecycle, error) { return lifecycleOf(ctx, entry) },
			}
			change.Namespace, change.Name = entry.Names()
			see(change)
		}), nil
	})
	if err != nil {
		return nil, fmt.Errorf("observe %s: %w", resource.GroupResource(), err)
	}
	return stop, nil
}

// messageOf leaves a failure for Change.Object to report.
func (e *Endpoint) messageOf(ctx context.Context, entry *cache.Entry) []byte {
	item, err := entry.Peek(ctx)
	if err != nil || item.Format != codec.Protobuf || item.Kind != e.Kind {
		return nil
	}
	message, _ := item.Bytes(codec.Protobuf) // It is encoded so already.
	return message
}

func lifecycleOf(ctx context.Context, entry *cache.Entry) (kind.Lifecycle, error) {
	item, err := entry.Peek(ctx)
	if err != nil {
		return kind.Lifecycle{}, err
	}
	return item.Lifecycle()
}

func metadataOf(ctx context.Context, entry *cache.Entry) (*metav1.ObjectMeta, error) {
	ready, err := entry.Ready(ctx)
	if err != nil {
		return nil, err
	}
	partial, err := ready.Metadata()
	if err != nil {
		return nil, err
	}
	partial.ManagedFields = nil
	return &partial.ObjectMeta, nil
}
