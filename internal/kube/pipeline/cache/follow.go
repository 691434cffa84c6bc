package cache

import (
	"context"
	"time"

	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

const (
	// feedGrace spares a warning when the feed breaks because the store is shutting down along with the server.
	feedGrace   = 100 * time.Millisecond
	reloadRetry = time.Second
)

// An era is a stretch of the store's history that the cache has followed without a gap.
//
// Within an era a revision names one state, so whoever needs a state waits until the cache's revision has reached it.
// That stops being true when the feed breaks off. The changes that were missed may have been compacted. Worse, the
// store may have been restored from a backup: it then counts again from an earlier revision, and gives numbers that the
// cache has already seen to other changes. A reader that compared only numbers would think the cache up to date, and
// be served objects that no longer exist.
//
// So the cache never mends a gap. It ends the era, reads every collection again and starts the next. Watchers are told
// to list again, and observers are told the difference. An era ends when its feed fails, or when a request learns first:
// each notes the cache's Position before it asks the store, and an answer with an older revision proves a restore.
// A request whose era has ended waits until the era is replaced, and only then compares revisions.
type era struct {
	context.Context
	end  context.CancelCauseFunc
	feed storage.Feed
	// replaced is closed once the cache holds what the next era began with.
	replaced chan struct{}
}

func (c *Cache) newEra(ctx context.Context, revision int64) (*era, error) {
	e := &era{feed: c.store.Follow(revision), replaced: make(chan struct{})}
	e.Context, e.end = context.WithCancelCause(ctx)
	if err := e.feed.Open(e); err != nil {
		e.discard(err)
		return nil, err
	}
	return e, nil
}

func (e *era) discard(cause error) {
	e.end(cause)
	e.feed.Close()
}

func (c *Cache) follow(ctx context.Context) {
	defer close(c.done)
	for ctx.Err() == nil {
		e := c.Position().era
		for e.Err() == nil {
			if batch, err := e.feed.Next(e); err != nil {
				e.end(err)
			} else {
				c.apply(batch)
			}
		}
		e.feed.Close()
		if pause(ctx, feedGrace); ctx.Err() == nil {
			c.logger.Warn("lost track of the store's changes; reading everything again", "err", context.Cause(e))
		}
		for ctx.Err() == nil && c.reload(ctx) != nil {
			pause(ctx, reloadRetry)
		}
	}
	c.Position().era.feed.Close()
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// reload starts over from the store's present, which after a restore may be our past.
func (c *Cache) reload(ctx context.Context) error {
	revision, err := c.store.Revision(ctx)
	if err != nil {
		return err
	}
	next, err := c.newEra(ctx, revision)
	if err != nil {
		return err
	}
	c.applying.Lock()
	defer c.applying.Unlock()
	c.advance(0) // Meanwhile each collection stands for its own revision, and reads that name one wait.
	for _, collection := range c.open() {
		if err := collection.reload(ctx); err != nil {
			next.discard(err)
			return err
		}
	}
	c.compacted.Store(0)
	c.mu.Lock()
	over := c.era
	c.era = next
	c.mu.Unlock()
	c.advance(revision)
	close(over.replaced)
	return nil
}
