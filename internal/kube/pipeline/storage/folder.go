package storage

import (
	"bytes"
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// A Folder is the keys of one resource. It turns objects into the values that the store holds, and back:
// encoded as kube-apiserver encodes them, and encrypted if the resource has a transformer.
// Its methods take keys within the folder, such as "default/web".
type Folder struct {
	Resource *kind.Resource
	// Path is the start of every key, and ends in a slash.
	Path string

	store       *Store
	transformer value.Transformer
}

// Folder returns the folder of a resource. Without a transformer, its values are stored in the clear.
func (s *Store) Folder(resource *kind.Resource, transformer value.Transformer) *Folder {
	f := &Folder{Resource: resource, Path: s.prefix + resource.Prefix + "/", store: s, transformer: transformer}
	if timed, ok := s.backend.(*timedBackend); ok {
		timed.label(f)
	}
	return f
}

// Encrypted reports whether reading a value may take a call to a key service.
func (f *Folder) Encrypted() bool { return f.transformer != nil }

// Format returns the encoding in which objects are written.
func (f *Folder) Format() codec.Format {
	if f.Resource.JSON {
		return codec.JSON
	}
	return codec.Protobuf
}

// Value returns what the store is to hold for an object, which is in the stored version.
func (f *Folder) Value(ctx context.Context, key string, obj kind.Object) ([]byte, error) {
	plain, err := f.encode(obj)
	if err != nil || f.transformer == nil {
		return plain, err
	}
	return f.transformer.TransformToStorage(ctx, plain, value.DefaultContext(f.Path+key))
}

// encode leaves out the resourceVersion, which is the store's to give.
func (f *Folder) encode(obj kind.Object) ([]byte, error) {
	defer obj.SetResourceVersion(obj.GetResourceVersion())
	obj.SetResourceVersion("")
	obj.SetSelfLink("")
	if f.Resource.StoredAs != "" {
		defer obj.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
		obj.GetObjectKind().SetGroupVersionKind(f.Resource.Label())
	}
	plain, err := codec.Encode(obj, f.Format())
	if err == nil && f.Resource.JSON {
		err = input.CheckDepth(plain) // Patches can deepen an object a little at a time.
	}
	return plain, err
}

// Decrypt returns the encoded object in a value. A stale value was encrypted with a key that is no longer the first.
func (f *Folder) Decrypt(ctx context.Context, key string, stored []byte) (plain []byte, stale bool, err error) {
	if f.transformer == nil {
		return stored, false, nil
	}
	if plain, stale, err = f.transformer.TransformFromStorage(ctx, stored, value.DefaultContext(f.Path+key)); err != nil {
		err = fmt.Errorf("the configured providers can't decrypt it: %w", err)
	}
	return plain, stale, err
}

// Holds reports whether a value is what writing obj would give: the same object, version, encoding and encryption key.
func (f *Folder) Holds(ctx context.Context, key string, stored []byte, obj kind.Object) (bool, error) {
	held, stale, err := f.Decrypt(ctx, key, stored)
	if err != nil || stale {
		return false, err
	}
	plain, err := f.encode(obj)
	return bytes.Equal(plain, held), err
}

// Get returns the current value of a key, or nil.
func (f *Folder) Get(ctx context.Context, key string) (*mvccpb.KeyValue, error) {
	return f.store.Get(ctx, f.Path+key)
}

// Put sends a write to a key within the folder, with the resource's TTL.
func (f *Folder) Put(ctx context.Context, p Put) (Outcome, error) {
	p.Key, p.TTL = f.Path+p.Key, f.Resource.TTL
	return f.store.Put(ctx, p)
}

// Takes reports whether the store's limit on a request lets a key have a value of that size. It writes nothing.
func (f *Folder) Takes(ctx context.Context, key string, size int) (bool, error) {
	const noSuchRevision = -1
	_, err := f.store.Put(ctx, Put{Key: f.Path + key, Revision: noSuchRevision, Headroom: size})
	if IsTooLarge(err) {
		return false, nil
	}
	return true, err
}

// Delete removes a key if it was last changed at the given revision.
func (f *Folder) Delete(ctx context.Context, key string, revision int64) (Outcome, error) {
	return f.store.Delete(ctx, f.Path+key, revision)
}
