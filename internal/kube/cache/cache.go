// Package cache holds every served object, encoded, and follows the store's changes.
//   - One goroutine applies all changes, in the store's order.
//   - Once Revision has reached r, every collection and every observer has seen r.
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
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/kube/storage"
)

const (
	// progressRetry is how soon a request for progress is repeated, since etcd may drop one.
	progressRetry = 100 * time.Millisecond
	reloadRetry   = time.Second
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
	feed        storage.Feed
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
		feed: store.Follow(revision), advanced: make(chan struct{}), collections: map[string]*Collection{},
	}
	c.revision.Store(revision)
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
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

// Sync waits until the cache has every write that has been acknowledged.
func (c *Cache) Sync(ctx context.Context) error {
	revision, err := c.store.Revision(ctx)
	if err != nil {
		return err
	}
	return c.Reach(ctx, revision)
}

// Reach waits for any revision of the store, even one that changed no key of ours.
func (c *Cache) Reach(ctx context.Context, revision int64) error {
	for c.Revision() < revision {
		c.mu.Lock()
		feed := c.feed
		c.mu.Unlock()
		feed.RequestProgress()
		patience, cancel := context.WithTimeout(ctx, progressRetry)
		err := c.Await(patience, revision)
		cancel()
		if err != nil && (ctx.Err() != nil || err == ErrClosed) {
			return err
		}
	}
	return nil
}

// Await waits for the revision of a write below our prefix, which arrives without being asked for.
func (c *Cache) Await(ctx context.Context, revision int64) error {
	for {
		c.mu.Lock()
		advanced := c.advanced
		c.mu.Unlock()
		if c.Revision() >= revision {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		case <-c.done:
			return ErrClosed
		}
	}
}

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

func (c *Cache) follow(ctx context.Context) {
	defer close(c.done)
	for ctx.Err() == nil {
		batch, err := c.feed.Next(ctx)
		if err == nil {
			c.apply(batch)
			continue
		}
		c.feed.Close()
		// A store that is shutting down also breaks the feed; that needs no warning.
		for pause(ctx, progressRetry); ctx.Err() == nil && err != nil; {
			c.logger.Warn("lost track of the store's changes; reading everything again", "err", err)
			if err = c.reload(ctx); err != nil {
				pause(ctx, reloadRetry)
			}
		}
	}
	c.feed.Close()
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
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

// reload starts over from the store's present, which after a restore may be our past.
func (c *Cache) reload(ctx context.Context) error {
	revision, err := c.store.Revision(ctx)
	if err != nil {
		return err
	}
	c.applying.Lock()
	defer c.applying.Unlock()
	for _, collection := range c.open() {
		if err := collection.reload(ctx); err != nil {
			return err
		}
	}
	c.mu.Lock()
	c.feed = c.store.Follow(revision)
	c.mu.Unlock()
	c.compacted.Store(0)
	c.advance(revision)
	return nil
}
