package registry

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// errRaced says that the key changed since it was read. The cache has that change by now.
var errRaced = errors.New("the object changed meanwhile")

// retry runs an attempt against the cached entry, which is nil if there is none, until it doesn't lose a race.
//
// The cache may lag behind another server's write. An attempt that reaches the store is safe from that, since the store
// refuses a write that rests on a stale entry. Every other result rests on the cache's word alone: a refusal, a dry run,
// a delete of what is already being deleted. Such a result counts only once the cache has caught up and still has the same entry.
func (e *Endpoint) retry(c *Call, attempt func(current *cache.Entry) (codec.Item, error)) (codec.Item, error) {
	objects, err := e.served.collection(c)
	if err != nil {
		return codec.Item{}, err
	}
	if !c.DryRun {
		defer e.served.writers.await(c, c.key())()
	}
	for caughtUp := false; ; caughtUp = true {
		if err := c.Err(); err != nil {
			return codec.Item{}, err
		}
		current, err := objects.Get(c.key())
		if err != nil {
			return codec.Item{}, err
		}
		c.outcome = kind.NotStored
		item, result := attempt(current)
		if errors.Is(result, errRaced) {
			continue
		}
		if caughtUp || c.outcome != kind.NotStored {
			return item, result
		}
		if err := e.served.cache.Sync(c); err != nil {
			return codec.Item{}, err
		}
		if latest, err := objects.Get(c.key()); err == nil && latest == current {
			return item, result
		}
	}
}

// maxTurn is how long one write keeps the next one of its object waiting.
const maxTurn = 250 * time.Millisecond

// writerQueues lets this server's writes of one object take turns. Left to race, all but one of them would do their
// work in vain, again and again. Only the store's comparison of revisions makes a write safe, so a turn may end
// early: a write that waits for a slow webhook, or for one that writes the same object, doesn't hold up the rest.
type writerQueues struct {
	mu    sync.Mutex
	byKey map[string]*writerQueue
}

type writerQueue struct {
	turn    chan struct{}
	writers int
}

// await returns when it is the caller's turn, or when ctx ends.
func (w *writerQueues) await(ctx context.Context, key string) (done func()) {
	q := w.join(key)
	select {
	case q.turn <- struct{}{}:
	case <-ctx.Done():
		return func() { w.leave(key, q) }
	}
	overdue := time.AfterFunc(maxTurn, func() { <-q.turn })
	return func() {
		if overdue.Stop() {
			<-q.turn
		}
		w.leave(key, q)
	}
}

func (w *writerQueues) join(key string) *writerQueue {
	w.mu.Lock()
	defer w.mu.Unlock()
	q := w.byKey[key]
	if q == nil {
		if w.byKey == nil {
			w.byKey = map[string]*writerQueue{}
		}
		q = &writerQueue{turn: make(chan struct{}, 1)}
		w.byKey[key] = q
	}
	q.writers++
	return q
}

func (w *writerQueues) leave(key string, q *writerQueue) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if q.writers--; q.writers == 0 {
		delete(w.byKey, key)
	}
}
