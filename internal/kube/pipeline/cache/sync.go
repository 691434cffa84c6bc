package cache

import (
	"context"
	"time"

	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

const (
	// progressDelay is how long changes that are on their way get to arrive, before the store is asked for progress.
	progressDelay = 2 * time.Millisecond
	// progressRetry is how soon that request is repeated, since etcd may drop one.
	progressRetry = 100 * time.Millisecond
)

// A Position is where the cache stood before the store was asked something. The store's answer can't be older.
type Position struct {
	era      *era
	revision int64
}

// Position returns where the cache stands.
func (c *Cache) Position() Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Position{c.era, c.Revision()}
}

// Await waits until the cache has a write that was sent after before, or else the change that the write lost to.
func (c *Cache) Await(ctx context.Context, before Position, outcome storage.Outcome) error {
	if !outcome.Done {
		return c.catchUp(ctx, before, outcome.Revision)
	}
	// A write makes a new revision, and its change arrives without being asked for.
	if err := c.checkAgainst(ctx, before, outcome.Revision-1); err != nil {
		return err
	}
	return c.await(ctx, outcome.Revision, nil)
}

// Sync waits until the cache has every write that has been acknowledged.
func (c *Cache) Sync(ctx context.Context) error {
	before := c.Position()
	revision, err := c.store.Revision(ctx)
	if err != nil {
		return err
	}
	return c.catchUp(ctx, before, revision)
}

func (c *Cache) catchUp(ctx context.Context, before Position, revision int64) error {
	if err := c.checkAgainst(ctx, before, revision); err != nil {
		return err
	}
	return c.Reach(ctx, revision)
}

// checkAgainst waits for a reload if one is due: the store has gone back, which the feed may not have noticed yet.
func (c *Cache) checkAgainst(ctx context.Context, before Position, revision int64) error {
	if revision < before.revision {
		before.era.end(storage.ErrRewound)
	}
	if before.era.Err() == nil {
		return nil
	}
	select {
	case <-before.era.replaced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.done:
		return ErrClosed
	}
}

// Reach waits for any revision of the store, even one that changed no key of ours.
func (c *Cache) Reach(ctx context.Context, revision int64) error {
	if c.Revision() >= revision {
		return nil
	}
	ask := time.NewTimer(progressDelay)
	defer ask.Stop()
	return c.await(ctx, revision, ask)
}

// await waits for a revision, and asks the store for progress each time that ask, which may be nil, fires.
func (c *Cache) await(ctx context.Context, revision int64, ask *time.Timer) error {
	var due <-chan time.Time
	if ask != nil {
		due = ask.C
	}
	for {
		c.mu.Lock()
		advanced, feed := c.advanced, c.era.feed
		c.mu.Unlock()
		if c.Revision() >= revision {
			return nil
		}
		select {
		case <-advanced:
		case <-due:
			feed.RequestProgress()
			ask.Reset(progressRetry)
		case <-ctx.Done():
			return ctx.Err()
		case <-c.done:
			return ErrClosed
		}
	}
}
