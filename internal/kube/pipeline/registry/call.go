package registry

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/warning"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// A Call is one request on its way through the pipeline.
type Call struct {
	kind.Request
	// Manager owns the fields that the call sets.
	Manager string
	// Options are the call's create, update or patch options, for admission.
	Options runtime.Object

	applies bool
}

func (c *Call) key() string { return cache.Key(c.Namespace, c.Name) }

func (c *Call) dryRunOption() []string {
	if c.DryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

func (c *Call) warn(warnings ...string) {
	for _, text := range warnings {
		warning.AddWarning(c, "", text)
	}
}

// retry runs a write against the cached entry, which is nil if there is none, until it doesn't lose a race.
// The store refuses a write that rests on a stale entry. A refusal of ours has no such check, so it gets one here.
func (e *Endpoint) retry(c *Call, write func(current *cache.Entry) (codec.Item, error)) (codec.Item, error) {
	objects, err := e.served.collection(c)
	if err != nil {
		return codec.Item{}, err
	}
	for synced := false; ; {
		if err := c.Err(); err != nil {
			return codec.Item{}, err
		}
		current, err := objects.Get(c.key())
		if err != nil {
			return codec.Item{}, err
		}
		item, err := write(current)
		if errors.Is(err, cache.ErrRaced) {
			synced = true
			continue
		}
		var unsure *storeError
		if synced || err == nil && !c.DryRun || errors.As(err, &unsure) {
			return item, err
		}
		if err := e.served.registry.Sync(c); err != nil {
			return codec.Item{}, err
		}
		if latest, _ := objects.Get(c.key()); latest == current {
			return item, err
		}
		synced = true
	}
}

// A storeError is a write that got no answer, so it may have taken place.
type storeError struct{ error }

func (e *storeError) Unwrap() error { return e.error }

func fromStore(err error) error {
	switch {
	case err == nil || errors.Is(err, cache.ErrRaced):
		return err
	case errors.Is(err, codec.ErrTooDeep):
		return apierrors.NewBadRequest(err.Error())
	case storage.IsTooLarge(err):
		return apierrors.NewRequestEntityTooLargeError("the object is larger than the store takes: etcdserver: request is too large")
	case errors.Is(err, cache.ErrClosed): // The server is stopping. Starting over could write twice.
		return &storeError{context.Canceled}
	}
	return &storeError{err}
}

// mayBeStored reports whether the write that ended with err could have reached the store.
func mayBeStored(c *Call, err error) bool {
	var unsure *storeError
	return !c.DryRun && (err == nil || errors.As(err, &unsure))
}

// store writes obj over current, which is nil for a create, and returns what a read would now give.
func (e *Endpoint) store(c *Call, obj kind.Object, current *cache.Entry) (codec.Item, error) {
	objects, err := e.served.collection(c)
	if err != nil {
		return codec.Item{}, err
	}
	stored, err := e.served.In(c, obj, e.served.Stored())
	if err != nil {
		return codec.Item{}, err
	}
	if c.DryRun {
		if stored, err = e.readBack(stored); err != nil {
			return codec.Item{}, err
		}
		obj, err = e.served.In(c, stored, e.Kind)
		return codec.Item{Object: obj}, err
	}
	if current != nil {
		unchanged, err := objects.Holds(c, current, stored)
		if err != nil {
			return codec.Item{}, fromStore(err)
		}
		if unchanged {
			return e.item(c, current)
		}
	}
	written, err := objects.Put(c, c.key(), stored, current)
	if storage.IsTooLarge(err) && !c.applies && len(stored.GetManagedFields()) > 0 {
		// Tracking must not cost a client an object that fits without it. Only an apply depends on it.
		stored.SetManagedFields(nil)
		written, err = objects.Put(c, c.key(), stored, current)
	}
	if err != nil {
		return codec.Item{}, fromStore(err)
	}
	item, err := e.item(c, written)
	if err != nil {
		return item, &storeError{err}
	}
	return item, nil
}

// readBack returns obj as if it had been written and read again, which for one thing turns an empty list into none.
func (e *Endpoint) readBack(obj kind.Object) (kind.Object, error) {
	if e.served.JSON {
		_, err := e.served.Stored().Normalize(obj)
		return obj, err
	}
	value, err := codec.Encode(obj, codec.Protobuf)
	if err != nil {
		return nil, err
	}
	obj, _, err = codec.DecodeStored(value, e.served.Resource)
	return obj, err
}

// item returns an entry in the endpoint's version: as it is cached, if it was stored in that one.
func (e *Endpoint) item(ctx context.Context, entry *cache.Entry) (codec.Item, error) {
	ready, err := entry.Ready(ctx)
	if err != nil {
		return codec.Item{}, err
	}
	if ready.Kind == e.Kind {
		return ready.Item, nil
	}
	obj, err := e.decode(ctx, entry)
	return codec.Item{Object: obj}, err
}

func (e *Endpoint) notFound(c *Call) error {
	return apierrors.NewNotFound(e.Kind.GroupResource(), c.Name)
}

func (e *Endpoint) conflict(c *Call, format string, args ...any) error {
	return apierrors.NewConflict(e.Kind.GroupResource(), c.Name, fmt.Errorf(format, args...))
}
