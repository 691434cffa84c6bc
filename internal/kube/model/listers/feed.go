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
	start   func() error
	set     func(namespace, name string, obj kind.Object)
	logger  *slog.Logger
	retryAt atomic.Pointer[time.Time] // Nil if there is nothing to retry, or a retry is under way.

	mu     sync.Mutex
	unread map[types.NamespacedName]*kind.Change
}

// NewFeed calls set for each change from the first Refresh on, with nil for an object that is deleted or can't be read.
func NewFeed(api kind.API, resource schema.GroupVersionResource, logger *slog.Logger, set func(namespace, name string, obj kind.Object)) *Feed {
	f := &Feed{set: set, logger: logger.With("resource", resource.Resource), unread: map[types.NamespacedName]*kind.Change{}}
	f.start = FollowLater(api, resource, f.see)
	return f
}

// Refresh belongs before each use of the index. It has what was unreadable read again, and doesn't wait for that.
func (f *Feed) Refresh() error {
	if due := f.retryAt.Load(); due != nil && !time.Now().Before(*due) && f.retryAt.CompareAndSwap(due, nil) {
		go f.retry()
	}
	return f.start()
}

func (f *Feed) see(c kind.Change) {
	var obj kind.Object
	var err error
	if !c.Deleted {
		obj, err = c.Object()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	key := types.NamespacedName{Namespace: c.Namespace, Name: c.Name}
	if delete(f.unread, key); err != nil {
		f.logger.Error("an object grants nothing while it can't be read", "namespace", c.Namespace, "name", c.Name, "error", err)
		obj, f.unread[key] = nil, new(c)
		f.retryLater()
	}
	f.set(c.Namespace, c.Name, obj)
}

func (f *Feed) retryLater() { f.retryAt.Store(new(time.Now().Add(retryAfter))) }

func (f *Feed) retry() {
	f.mu.Lock()
	pending := maps.Clone(f.unread)
	f.mu.Unlock()
	for key, c := range pending {
		obj, err := c.Object() // Outside the lock, since a key service may be slow.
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
	}
}
