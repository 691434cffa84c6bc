package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/trace"
)

// ErrRaced says that the key changed since it was read. The cache has that change by now.
var ErrRaced = errors.New("the object changed meanwhile")

// Put stores obj, which is in the stored version, over old, or as a new key if old is nil.
// It returns once the cache has the write. It may prune and default obj.
func (c *Collection) Put(ctx context.Context, key string, obj kind.Object, old *Entry) (*Entry, error) {
	plain, err := c.encode(obj)
	if err != nil {
		return nil, err
	}
	stored := plain
	if c.transformer != nil {
		if stored, err = c.transformer.TransformToStorage(ctx, plain, value.DefaultContext(c.folder+key)); err != nil {
			return nil, err
		}
	}
	if d := c.newDraft(obj, stored, c.cache.Revision()+1); d != nil {
		c.drafts.Store(key, d)
		defer c.drafts.CompareAndDelete(key, d)
	}
	trace.Mark(ctx, trace.Encoding)
	var replaces int64
	if old != nil {
		replaces = old.Revision
	}
	before := c.cache.mark()
	outcome, err := c.cache.store.Put(ctx, c.folder+key, stored, replaces, c.resource.TTL)
	if err := c.settle(ctx, before, outcome, err); err != nil {
		return nil, err
	}
	entry, _ := c.Get(key)
	if entry == nil || entry.Revision != outcome.Revision { // Already overwritten, but the writer is owed what it wrote.
		entry = &Entry{Key: key, Revision: outcome.Revision, collection: c, stored: stored}
	}
	_, _ = entry.Ready(ctx) // While the draft is there. Whoever reads the entry is told of a failure.
	return entry, nil
}

// Delete removes an entry, and returns the revision of its removal once the cache has that.
func (c *Collection) Delete(ctx context.Context, old *Entry) (int64, error) {
	before := c.cache.mark()
	outcome, err := c.cache.store.Delete(ctx, old.storeKey(), old.Revision)
	return outcome.Revision, c.settle(ctx, before, outcome, err)
}

func (c *Collection) settle(ctx context.Context, before mark, outcome storage.Outcome, err error) error {
	trace.Mark(ctx, trace.Store)
	defer trace.Mark(ctx, trace.Cache)
	if err != nil {
		return err
	}
	if outcome.Done {
		// A write makes a new revision, and its change arrives without being asked for.
		if err := c.cache.checkAgainst(ctx, before, outcome.Revision-1); err != nil {
			return err
		}
		return c.cache.await(ctx, outcome.Revision, nil)
	}
	if err := c.cache.catchUp(ctx, before, outcome.Revision); err != nil {
		return err
	}
	return ErrRaced
}

// Holds reports whether storing obj over old would change nothing: not the
// object, its version, its encoding or the key that it is encrypted with.
func (c *Collection) Holds(ctx context.Context, old *Entry, obj kind.Object) (bool, error) {
	ready, err := old.Ready(ctx)
	if err != nil {
		return false, err
	}
	raw, err := codec.Marshal(obj, ready.Format)
	if err != nil || !bytes.Equal(raw, ready.Raw) {
		return false, err
	}
	// Only the store knows whether what it holds is stale, and whether old is still current.
	kv, err := c.cache.store.Get(ctx, old.storeKey())
	if err != nil {
		return false, err
	}
	if kv == nil || kv.ModRevision != old.Revision {
		if err := c.cache.Sync(ctx); err != nil {
			return false, err
		}
		return false, ErrRaced
	}
	held, stale, err := c.decrypt(ctx, old.Key, kv.Value)
	if err != nil || stale {
		return false, err
	}
	plain, err := c.encode(obj)
	return bytes.Equal(plain, held), err
}

func (c *Collection) format() codec.Format {
	if c.resource.JSON {
		return codec.JSON
	}
	return codec.Protobuf
}

// encode gives obj as it is stored: without its resourceVersion, which is the store's to give.
func (c *Collection) encode(obj kind.Object) ([]byte, error) {
	defer obj.SetResourceVersion(obj.GetResourceVersion())
	obj.SetResourceVersion("")
	obj.SetSelfLink("")
	if c.resource.StoredAs != "" {
		defer obj.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
		obj.GetObjectKind().SetGroupVersionKind(c.resource.Label())
	}
	plain, err := codec.Encode(obj, c.format())
	if err == nil && c.resource.JSON {
		err = codec.CheckDepth(plain) // Patches can deepen an object a little at a time.
	}
	return plain, err
}

func (c *Collection) decrypt(ctx context.Context, key string, stored []byte) (plain []byte, stale bool, err error) {
	if c.transformer == nil {
		return stored, false, nil
	}
	if plain, stale, err = c.transformer.TransformFromStorage(ctx, stored, value.DefaultContext(c.folder+key)); err != nil {
		err = fmt.Errorf("the configured providers can't decrypt it: %w", err)
	}
	return plain, stale, err
}
