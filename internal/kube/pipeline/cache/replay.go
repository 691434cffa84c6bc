package cache

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

var (
	// ErrNotKept says that the changes after a revision have left the cache's memory, and that the store may still have them.
	ErrNotKept = errors.New("the changes are no longer in memory")
	// ErrInterrupted ends a replay whose store stopped answering. Its client resumes from the last change that it saw.
	ErrInterrupted = errors.New("the store's older changes can't be read just now")
)

// Replay reads the changes after a revision from the store, until it reaches those in memory, and returns how far it got.
// Scope is an object's key, a namespace and a slash, or empty for all. It reads no faster than visit takes the changes.
func (c *Collection) Replay(ctx context.Context, scope string, after int64, visit func([]*Event) error) (int64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	start := c.cache.Position()
	defer context.AfterFunc(start.era, cancel)()
	c.mu.Lock()
	goal := c.current() // The store may be ahead, and a watcher must not be.
	c.mu.Unlock()

	feed := c.cache.store.Replay(c.folder.Path+scope, after)
	defer feed.Close()
	go askForProgress(ctx, feed)
	for after < goal && after < c.oldestKept() {
		batch, err := feed.Next(ctx)
		events, whole := c.replayed(batch.Events, goal)
		switch {
		case start.era.Err() != nil || storage.IsCompacted(err) || !whole:
			return 0, &ExpiredError{Asked: after, Oldest: c.oldestKept()}
		case err != nil:
			return 0, fmt.Errorf("%w: %w", ErrInterrupted, err)
		}
		if err := visit(events); err != nil {
			return 0, err
		}
		after = min(batch.Revision, goal)
	}
	return after, nil
}

// askForProgress makes a feed say how far it is, even if none of its keys has changed.
func askForProgress(ctx context.Context, feed storage.Feed) {
	for ctx.Err() == nil {
		feed.RequestProgress()
		pause(ctx, progressRetry)
	}
}

func (c *Collection) oldestKept() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.history.floor
}

// replayed makes events of the changes up to a revision. They aren't whole if a compaction has taken a previous value.
func (c *Collection) replayed(changes []*mvccpb.Event, goal int64) (events []*Event, whole bool) {
	for _, change := range changes {
		if change.Kv.ModRevision > goal {
			break
		}
		event := &Event{Revision: change.Kv.ModRevision}
		if change.Type != mvccpb.DELETE {
			event.New = c.newEntry(change.Kv)
		}
		if change.PrevKv != nil {
			event.Old = c.newEntry(change.PrevKv)
		} else if change.Kv.CreateRevision != change.Kv.ModRevision {
			return nil, false
		}
		events = append(events, event)
	}
	return events, true
}
