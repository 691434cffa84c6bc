package listers

import (
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// retryAfter is the least time between two attempts to read an object.
const retryAfter = time.Second

// A Feed keeps an index of a resource's objects up to date.
type Feed struct {
	start    func() error
	set      func(namespace, name string, obj kind.Object)
	logger   *slog.Logger
	starting atomic.Bool
	retryAt  atomic.Pointer[time.Time] // Nil if there is nothing to retry, or a retry is under way.

	mu     sync.Mutex
	unread map[types.NamespacedName]*kind.Change
}

// NewFeed calls set for each change from the first Refresh on, with nil for an object that is deleted or can't be read.
func NewFeed(api kind.API, resource schema.GroupVersionResource, logger *slog.Logger, set func(namespace, name string, obj kind.Object)) *Feed {
	f := &Feed{set: set, logger: logger.With("resource", resource.Resource), unread: map[types.NamespacedName]*kind.Change{}}
	f.start = untilDone(func() error {
		if k := Find(api, resource); k == nil || k.Unserved { // What can't be seen or revoked must grant nothing.
			return nil
		}
		// Every write waits while an observer is shown the objects that exist, so they are only noted, and decoded afterwards.
		f.starting.Store(true)
		err := Follow(api, resource, f.see)
		f.starting.Store(false)
		f.readUnread(true)
		return err
	})
	return f
}

// Refresh belongs before each use of the index. It has what was unreadable read again, and doesn't wait for that.
func (f *Feed) Refresh() error {
	if due := f.retryAt.Load(); due != nil && !time.Now().Before(*due) && f.retryAt.CompareAndSwap(due, nil) {
		go f.readUnread(false)
	}
	return f.start()
}

func (f *Feed) see(c kind.Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := types.NamespacedName{Namespace: c.Namespace, Name: c.Name}
	delete(f.unread, key)
	var obj kind.Object
	switch {
	case c.Deleted:
	case f.starting.Load():
		f.unread[key] = new(c)
		return
	default:
		var err error
		if obj, err = c.Object(); err != nil {
			obj, f.unread[key] = nil, new(c)
			f.report(f.unread[key], err)
			f.retryLater()
		}
	}
	f.set(c.Namespace, c.Name, obj)
}

func (f *Feed) report(c *kind.Change, err error) {
	f.logger.Error("an object grants nothing while it can't be read", "namespace", c.Namespace, "name", c.Name, "error", err)
}

func (f *Feed) retryLater() { f.retryAt.Store(new(time.Now().Add(retryAfter))) }

func (f *Feed) readUnread(firstTry bool) {
	f.mu.Lock()
	pending := maps.Clone(f.unread)
	f.mu.Unlock()
	for key, c := range pending {
		obj, err := c.Object() // Outside the lock, since a key service may be slow.
		if err != nil && firstTry {
			f.report(c, err)
		}
		f.mu.Lock()
		if err == nil && f.unread[key] == c {
			delete(f.unread, key)
			f.set(c.Namespace, c.Name, obj)
		}
		f.mu.Unlock()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.unread) > 0 {
		f.retryLater()
	} else {
		f.unread = map[types.NamespacedName]*kind.Change{} // A map never shrinks.
		f.retryAt.Store(nil)
	}
}
