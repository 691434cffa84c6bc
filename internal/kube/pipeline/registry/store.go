package registry

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/trace"
)

// Deleting an object may first make it longer, by a timestamp, a finalizer and a condition.
// So an object may grow only to within deletionHeadroom of the store's limit. Smaller ones than headroomFrom are far from any limit in use.
const (
	deletionHeadroom = 1 << 10
	headroomFrom     = 32 << 10
)

// store writes obj over current, which is nil for a create, and returns what a read would now give.
func (e *Endpoint) store(c *Call, obj kind.Object, current *cache.Entry) (codec.Item, error) {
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
	if unchanged, err := e.served.holds(c, current, stored); err != nil {
		return codec.Item{}, e.fromStore(c, err)
	} else if unchanged {
		return e.item(c, current)
	}
	written, err := e.served.put(c, stored, current)
	if storage.IsTooLarge(err) && !c.applies && len(stored.GetManagedFields()) > 0 {
		// Tracking must not cost a client an object that fits without it. Only an apply depends on it.
		stored.SetManagedFields(nil)
		written, err = e.served.put(c, stored, current)
	}
	if err != nil {
		return codec.Item{}, e.fromStore(c, err)
	}
	return e.item(c, written)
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

// holds reports whether storing obj over current, which may be nil, would change nothing.
func (s *served) holds(c *Call, current *cache.Entry, obj kind.Object) (bool, error) {
	if current == nil {
		return false, nil
	}
	ready, err := current.Ready(c)
	if err != nil {
		return false, err
	}
	if same, err := ready.Encodes(obj); !same {
		return false, err
	}
	// Only the store knows whether the entry is still current, and in which version and under which key it is held.
	kv, err := s.folder.Get(c, current.Key)
	if err != nil {
		return false, err
	}
	if kv == nil || kv.ModRevision != current.Revision {
		if err := s.cache.Sync(c); err != nil {
			return false, err
		}
		return false, errRaced
	}
	held, err := s.folder.Holds(c, current.Key, kv.Value, obj)
	if held {
		c.outcome = kind.Stored
	}
	return held, err
}

// put stores obj, which is in the stored version and may be pruned and defaulted on the way.
func (s *served) put(c *Call, obj kind.Object, current *cache.Entry) (*cache.Entry, error) {
	objects, err := s.collection(c)
	if err != nil {
		return nil, err
	}
	key := c.key()
	value, err := s.folder.Value(c, key, obj)
	if err != nil {
		return nil, err
	}
	defer objects.Draft(key, obj, value)()
	trace.EndStep(c, trace.Encoding)
	put := storage.Put{Key: key, Value: value}
	if current != nil {
		put.Revision, put.Deleting = current.Revision, s.furthersDeletion(c, obj, int64(len(value))-current.Size())
	}
	if int64(len(value)) > max(headroomFrom, current.Size()) && obj.GetDeletionTimestamp() == nil {
		put.Headroom = deletionHeadroom
	}
	revision, err := s.send(c, func() (storage.Outcome, error) { return s.folder.Put(c, put) })
	if err != nil {
		return nil, err
	}
	return objects.Written(c, key, revision, value), nil
}

// furthersDeletion reports whether a write that adds so many bytes to an object may overdraw a full store.
// Of the objects that are being deleted, only those that report on their contents may grow at will, and tenants write none of them.
func (s *served) furthersDeletion(c *Call, obj kind.Object, growth int64) bool {
	_, deletes := c.Options.(*metav1.DeleteOptions)
	return obj.GetDeletionTimestamp() != nil && (deletes || growth <= 0 || s.Stored().Terminate != nil)
}

// erase takes an entry out of the store, and returns the revision of its removal.
func (e *Endpoint) erase(c *Call, current *cache.Entry) (int64, error) {
	revision, err := e.served.send(c, func() (storage.Outcome, error) { return e.served.folder.Delete(c, current.Key, current.Revision) })
	return revision, e.fromStore(c, err)
}

// send makes one conditional write and notes its outcome in the call. It returns the write's revision once the cache has that.
func (s *served) send(c *Call, write func() (storage.Outcome, error)) (int64, error) {
	if err := c.Err(); err != nil {
		return 0, err
	}
	before := s.cache.Position()
	outcome, err := write()
	trace.EndStep(c, trace.Store)
	if err != nil {
		if !storage.IsRefusal(err) {
			c.outcome = kind.MaybeStored
		}
		return 0, err
	}
	defer trace.EndStep(c, trace.Cache)
	if outcome.Done {
		c.outcome = kind.Stored
	}
	if err = s.cache.Await(c, before, outcome); err == nil && !outcome.Done {
		err = errRaced
	}
	return outcome.Revision, err
}

// An unfitError refuses an object that the store can't hold, whatever the state of the store.
type unfitError struct{ *apierrors.StatusError }

// fromStore words the failure of a write for its client.
func (e *Endpoint) fromStore(c *Call, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, input.ErrTooDeep):
		return unfitError{apierrors.NewBadRequest(err.Error())}
	case storage.IsTooLarge(err):
		return unfitError{apierrors.NewRequestEntityTooLargeError("the object is larger than the store takes: etcdserver: request is too large")}
	case storage.IsBusy(err):
		return apierrors.NewTooManyRequests("the store is overloaded or near its memory limit: etcdserver: too many requests", 1)
	case storage.IsFull(err):
		return e.served.registry.explainFull(c, e.served.followed)
	case errors.Is(err, cache.ErrClosed) && c.outcome != kind.NotStored: // The server is stopping. Starting over could write twice.
		return context.Canceled
	}
	return err
}
