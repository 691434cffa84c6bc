// Package cache holds every served object, encoded, and follows the store's changes. It never writes.
//   - One goroutine applies all changes, in the store's order.
//   - Once Revision has reached r, every collection and every observer has seen r.
//   - When the store's history breaks off, as after a restore, all is read again, and no consistent read is answered until then.
//   - Applying never waits for a watcher: one that falls too far behind is ended.
package cache

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// A Cache is the collections of one store.
type Cache struct {
	store  *storage.Store
	logger *slog.Logger
	stop   context.CancelFunc
	done   chan struct{}

	// applying is held while changes go to collections and their observers.
	applying  sync.Mutex
	revision  atomic.Int64
	compacted atomic.Int64

	mu          sync.Mutex
	era         *era
	advanced    chan struct{} // closed and replaced when revision moves
	collections map[string]*Collection
}

// Start follows the store from its current revision.
func Start(ctx context.Context, store *storage.Store, logger *slog.Logger) (*Cache, error) {
	revision, err := store.Revision(ctx)
	if err != nil {
		return nil, err
	}
	c := &Cache{
		store: store, logger: logger, done: make(chan struct{}),
		advanced: make(chan struct{}), collections: map[string]*Collection{},
	}
	c.revision.Store(revision)
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	if c.era, err = c.newEra(ctx, revision); err != nil {
		c.stop()
		return nil, err
	}
	go c.follow(ctx)
	return c, nil
}

// Close stops following and ends every watch.
func (c *Cache) Close() {
	c.stop()
	<-c.done
	for _, collection := range c.open() {
		collection.Close()
	}
}

// Revision returns how far the cache has followed the store.
func (c *Cache) Revision() int64 { return c.revision.Load() }

// Compact forgets the history that the store no longer has.
func (c *Cache) Compact(revision int64) {
	c.compacted.Store(revision)
	for _, collection := range c.open() {
		collection.compact(revision)
	}
}

func (c *Cache) open() []*Collection {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.collections))
}

func (c *Cache) apply(batch storage.Batch) {
	c.applying.Lock()
	defer c.applying.Unlock()
	// A run of changes to one collection goes in at once, so that no list sees half a revision.
	for events := batch.Events; len(events) > 0; {
		collection, run := c.collectionOf(events[0]), 1
		for run < len(events) && c.collectionOf(events[run]) == collection {
			run++
		}
		if collection != nil {
			collection.apply(events[:run])
		}
		events = events[run:]
	}
	c.advance(max(batch.Revision, c.Revision()))
}

// collectionOf finds the collection whose folder, one or two segments below the prefix, holds the event's key.
func (c *Cache) collectionOf(event *mvccpb.Event) *Collection {
	key, end := string(event.Kv.Key), len(c.store.Prefix())
	c.mu.Lock()
	defer c.mu.Unlock()
	for range 2 {
		end += strings.IndexByte(key[end:], '/') + 1
		if collection := c.collections[key[:end]]; collection != nil {
			return collection
		}
	}
	return nil
}

func (c *Cache) advance(revision int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.revision.Store(revision)
	close(c.advanced)
	c.advanced = make(chan struct{})
}
