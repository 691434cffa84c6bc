package cache

import (
	"errors"
	"slices"

	"github.com/keelson/keelson/internal/wake"
)

// maxBacklogBytes bounds what waits for one watcher. It is above the history's
// limit, so that a watch that resumes from the oldest change has room to catch up.
const maxBacklogBytes = 2 * maxHistoryBytes

// ErrTooSlow ends a watcher that doesn't keep up. Its client resumes from the last change that it saw.
var ErrTooSlow = errors.New("the watcher fell too far behind")

// A Watcher receives a collection's changes in order, with no gap and no repeat.
// It may get changes outside its topic, but misses none within.
type Watcher struct {
	// Ready has a value when Take has something new.
	Ready wake.Signal

	collection *Collection
	topic      Topic
	after      int64

	// Guarded by the collection's mu.
	backlog []*Event
	bytes   int
	err     error
}

// Watch starts a watcher for the changes after a revision. If it gives ErrNotKept, Replay comes first.
func (c *Collection) Watch(topic Topic, after int64) (*Watcher, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if after < c.history.floor {
		// What the store has from before the load may be another era's, or another definition's.
		if oldest := max(c.loadedAt, c.cache.compacted.Load()); after < oldest {
			return nil, &ExpiredError{Asked: after, Oldest: min(oldest, c.history.floor)}
		}
		return nil, ErrNotKept
	}
	return c.watch(topic, after)
}

// WatchNow returns the collection as it is, and a watcher for the changes after that.
func (c *Collection) WatchNow(topic Topic) (Snapshot, *Watcher, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot := c.present(topic)
	w, err := c.watch(topic, snapshot.Revision)
	return snapshot, w, err
}

func (c *Collection) watch(topic Topic, after int64) (*Watcher, error) {
	if c.closed {
		return nil, ErrClosed
	}
	w := &Watcher{Ready: wake.New(), collection: c, topic: topic, after: after}
	if w.backlog = slices.Clone(c.history.after(after)); len(w.backlog) > 0 {
		w.Ready.Raise()
	}
	c.watchers.add(w)
	return w, nil
}

// Take returns the changes that have waited, and the revision up to which the watcher has then seen all.
func (w *Watcher) Take() (events []*Event, revision int64, err error) {
	w.collection.mu.Lock()
	defer w.collection.mu.Unlock()
	events, w.backlog, w.bytes = w.backlog, nil, 0
	return events, max(w.after, w.collection.current()), w.err
}

// Close ends the watcher.
func (w *Watcher) Close() {
	w.collection.mu.Lock()
	defer w.collection.mu.Unlock()
	w.collection.watchers.remove(w)
}

// push reports whether the watcher goes on.
func (w *Watcher) push(event *Event) bool {
	if event.Revision <= w.after {
		return true
	}
	if w.bytes += event.cost(); w.bytes > maxBacklogBytes {
		w.backlog = nil
		w.end(ErrTooSlow)
		return false
	}
	w.backlog = append(w.backlog, event)
	w.Ready.Raise()
	return true
}

func (w *Watcher) end(err error) {
	w.err = err
	w.Ready.Raise()
}
