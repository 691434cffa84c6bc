package registry

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// Never, as Config.CompactEvery, leaves compaction to others.
const Never time.Duration = -1

// An Override keeps some built-in resources in a store of their own, whose revisions are its own too.
type Override struct {
	Backend   storage.Backend
	Resources []schema.GroupResource
}

// followed is a store and the cache that follows it.
type followed struct {
	store *storage.Store
	cache *cache.Cache
}

// follow adds a cache for a store, and keeps the store compacted.
func (r *Registry) follow(ctx context.Context, backend storage.Backend) error {
	store := storage.New(backend, cmp.Or(r.config.Prefix, "/registry"))
	objects, err := cache.Start(ctx, store, r.config.Logger)
	if err != nil {
		return err
	}
	r.stores = append(r.stores, &followed{store, objects})
	if every := cmp.Or(r.config.CompactEvery, 5*time.Minute); every > 0 {
		store.CompactEarly()
		r.stopped.Go(func() { r.compact(ctx, store, objects, every) })
	}
	return nil
}

// storeFor finds a built-in resource's store under any of its names: Events have two.
func (r *Registry) storeFor(resource *kind.Resource) *followed {
	at := slices.IndexFunc(r.config.Overrides, func(o Override) bool {
		return slices.ContainsFunc(resource.Versions, func(k *kind.Kind) bool { return slices.Contains(o.Resources, k.GroupResource()) })
	})
	return r.stores[at+1]
}

// Sync waits until the cache has every write that has been acknowledged anywhere. It leaves out
// a store that holds only Events: nothing depends on them, and they are kept apart so that their troubles don't spread.
func (r *Registry) Sync(ctx context.Context) error {
	for i, f := range r.stores {
		if i > 0 && !slices.ContainsFunc(r.config.Overrides[i-1].Resources, func(gr schema.GroupResource) bool { return gr.Resource != "events" }) {
			continue
		}
		if err := f.cache.Sync(ctx); err != nil {
			return err
		}
	}
	return nil
}

// SyncStore is Sync for one store: 0 is the main one, and the overrides follow.
func (r *Registry) SyncStore(ctx context.Context, index int) error {
	return r.stores[index].cache.Sync(ctx)
}

func (r *Registry) compact(ctx context.Context, store *storage.Store, objects *cache.Cache, every time.Duration) {
	compactor := storage.NewCompactor(store)
	for {
		revision, err := compactor.Round(ctx)
		if err == nil {
			objects.Compact(revision)
		} else if ctx.Err() == nil {
			r.config.Logger.Warn("compaction failed; the next round will try again", "err", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
		}
	}
}
