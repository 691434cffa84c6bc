package cache

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// An Entry is one revision of one object. The first to need it makes it ready
// to send, so that neither a start nor the goroutine that applies changes pays for that.
type Entry struct {
	Key      string
	Revision int64

	collection *Collection
	ready      atomic.Pointer[Ready]
	// The bits missing from its Fingerprint; none until it is ready.
	lacksLabels atomic.Uint64
	lacksFields atomic.Uint32
	size        uint32

	// One of these is what ready is made from.
	mu     sync.Mutex
	stored []byte
	source *Entry
}

// Ready is an object in the version that it was stored in: decrypted, pruned, defaulted and with its resourceVersion.
type Ready struct {
	codec.Item
	Labels Pairs
	Fields Pairs
}

// An UnreadableError says that a stored value can't be decrypted or decoded.
type UnreadableError struct {
	Key   string
	Cause error
}

func (e *UnreadableError) Error() string {
	return fmt.Sprintf("can't read %s from the store: %v", e.Key, e.Cause)
}

func (e *UnreadableError) Unwrap() error { return e.Cause }

func (c *Collection) newEntry(kv *mvccpb.KeyValue) *Entry {
	return &Entry{Key: string(kv.Key[len(c.folder.Path):]), Revision: kv.ModRevision, collection: c, size: uint32(len(kv.Value)), stored: kv.Value}
}

func (e *Entry) storeKey() string { return e.collection.folder.Path + e.Key }

// Size returns the length of the stored value. A nil entry has none.
func (e *Entry) Size() int64 {
	if e == nil {
		return 0
	}
	return int64(e.size)
}

// Names returns the object's namespace and name.
func (e *Entry) Names() (namespace, name string) {
	if !e.collection.resource.Stored().Namespaced {
		return "", e.Key
	}
	namespace, name, _ = strings.Cut(e.Key, "/")
	return namespace, name
}

// Ready returns the object ready to send. A failure isn't remembered, since a key service may come back.
func (e *Entry) Ready(ctx context.Context) (*Ready, error) {
	if ready := e.ready.Load(); ready != nil {
		return ready, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if ready := e.ready.Load(); ready != nil {
		return ready, nil
	}
	ready, err := e.prepare(ctx)
	if err != nil {
		return nil, &UnreadableError{Key: e.storeKey(), Cause: err}
	}
	e.ready.Store(ready)
	has := FingerprintOf(ready.Labels, ready.Fields)
	e.lacksLabels.Store(^has.labels)
	e.lacksFields.Store(^has.fields)
	e.stored, e.source = nil, nil
	return ready, nil
}

// Decode returns an object that belongs to the caller.
func (e *Entry) Decode(ctx context.Context) (kind.Object, error) {
	ready, err := e.Ready(ctx)
	if err != nil {
		return nil, err
	}
	obj, err := ready.Decode()
	if err != nil {
		return nil, err
	}
	return obj.(kind.Object), nil
}

// Peek returns the object's bytes without making it ready, so they may lack defaults and the resourceVersion.
func (e *Entry) Peek(ctx context.Context) (codec.Item, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if ready := e.ready.Load(); ready != nil {
		return ready.Item, nil
	}
	if e.source != nil {
		return e.source.Peek(ctx)
	}
	plain, _, err := e.collection.folder.Decrypt(ctx, e.Key, e.stored)
	if err != nil {
		return codec.Item{}, err
	}
	return codec.Identify(plain, e.collection.resource)
}

func (e *Entry) prepare(ctx context.Context) (*Ready, error) {
	if ready := e.takeDraft(); ready != nil {
		return ready, nil
	}
	obj, k, err := e.decodeOrigin(ctx)
	if err != nil {
		return nil, err
	}
	return e.collection.newReady(obj, k, e.Revision)
}

func (c *Collection) newReady(obj kind.Object, k *kind.Kind, revision int64) (*Ready, error) {
	obj.SetResourceVersion(strconv.FormatInt(revision, 10))
	raw, err := codec.Marshal(obj, c.folder.Format())
	if err != nil {
		return nil, err
	}
	return c.describe(obj, codec.Encoded(slices.Clip(raw), c.folder.Format(), k).Shared()), nil
}

// describe adds to an item what selectors need of its object.
func (c *Collection) describe(obj kind.Object, item codec.Item) *Ready {
	labels, fields := make([]string, 0, 32), make([]string, 0, 32)
	for key, value := range obj.GetLabels() {
		labels = append(labels, key, value)
	}
	for name, get := range item.Kind.Fields {
		if value := get(obj); value != "" { // A field selector takes a missing field for an empty one.
			fields = append(fields, name, value)
		}
	}
	return &Ready{Item: item, Labels: NewPairs(labels...), Fields: NewPairs(fields...)}
}

func (e *Entry) decodeOrigin(ctx context.Context) (kind.Object, *kind.Kind, error) {
	if e.source != nil {
		obj, err := e.source.Decode(ctx)
		if err != nil {
			return nil, nil, err
		}
		return obj, e.source.ready.Load().Kind, nil
	}
	plain, _, err := e.collection.folder.Decrypt(ctx, e.Key, e.stored)
	if err != nil {
		return nil, nil, err
	}
	return codec.DecodeStored(plain, e.collection.resource)
}

// MayHave is false only if the entry lacks one of the labels or fields. It spares a scan the walk to each entry's pairs.
func (e *Entry) MayHave(pairs Fingerprint) bool {
	return e.lacksLabels.Load()&pairs.labels == 0 && e.lacksFields.Load()&pairs.fields == 0
}
