package cache

import (
	"context"
	"errors"
	"maps"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// ErrClosed says that the server is stopping, or that the resource was replaced or withdrawn.
var ErrClosed = errors.New("the resource is no longer served in this form")

// A Collection is the objects of one resource, and their recent changes.
type Collection struct {
	cache       *Cache
	resource    *kind.Resource
	folder      *storage.Folder
	drafts      sync.Map   // key → *draft, for the writes under way
	indexing    sync.Mutex // held while an index is built
	conversions conversions

	mu        sync.Mutex
	entries   *tree           // nil while loading
	bytes     int64           // of the entries, as they are stored
	early     []*mvccpb.Event // what arrived while loading
	overtaken bool            // by a reload while loading, so changes may be missing
	loadedAt  int64
	revision  int64 // of the load, or the last change since
	history   history
	indexes   map[Facet]*index
	watchers  watcherIndex
	observers []*observer
	closed    bool
}

// Key returns an object's key within its collection.
func Key(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

// Open loads a resource and keeps it current until it is closed. At most one may be open for a prefix.
func (c *Cache) Open(ctx context.Context, folder *storage.Folder) (*Collection, error) {
	col := &Collection{cache: c, resource: folder.Resource, folder: folder}
	// Listen first and read afterwards, so that no change falls between the two.
	c.mu.Lock()
	c.collections[folder.Path] = col
	c.mu.Unlock()
	for {
		entries, revision, err := col.read(ctx)
		if err != nil {
			col.Close()
			return nil, err
		}
		if col.finishOpening(entries, revision) {
			return col, nil
		}
	}
}

// finishOpening reports false if the collection must be read again.
func (c *Collection) finishOpening(entries *tree, revision int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.overtaken {
		c.overtaken = false
		return false
	}
	c.reset(entries, revision)
	c.record(c.early)
	c.early = nil
	return true
}

// Close ends the collection's watches and observers.
func (c *Collection) Close() {
	c.cache.mu.Lock()
	if c.cache.collections[c.folder.Path] == c {
		delete(c.cache.collections, c.folder.Path)
	}
	c.cache.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed, c.observers = true, nil
	c.watchers.endAll(ErrClosed)
}

// Get returns the entry of a key, or nil.
func (c *Collection) Get(key string) (*Entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, ErrClosed
	}
	entry, _ := c.entries.Get(key)
	return entry, nil
}

// Len returns the number of objects.
func (c *Collection) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.Len()
}

// Bytes returns the size of the objects as they are stored.
func (c *Collection) Bytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}

func (c *Collection) read(ctx context.Context) (*tree, int64, error) {
	entries := newTree()
	revision, err := c.cache.store.Scan(ctx, c.folder.Path, c.folder.Path, 0, func(kv *mvccpb.KeyValue) bool {
		entry := c.newEntry(kv)
		entries.Load(entry.Key, entry)
		return true
	})
	return entries, revision, err
}

func (c *Collection) reset(entries *tree, revision int64) {
	c.entries, c.loadedAt, c.revision, c.history = entries, revision, revision, history{floor: revision}
	c.indexes, c.bytes = map[Facet]*index{}, 0
	entries.Scan(func(_ string, entry *Entry) bool {
		c.bytes += entry.Size()
		return true
	})
	c.conversions.clear()
}

// current returns the revision that the entries stand for. The caller holds mu.
func (c *Collection) current() int64 { return max(c.revision, c.cache.Revision()) }

func (c *Collection) apply(changes []*mvccpb.Event) {
	c.mu.Lock()
	if c.entries == nil {
		c.early = append(c.early, changes...)
		c.mu.Unlock()
		return
	}
	events, observers := c.record(changes), c.observers
	c.mu.Unlock()
	notify(observers, events)
}

func (c *Collection) record(changes []*mvccpb.Event) []*Event {
	events := make([]*Event, 0, len(changes))
	for _, change := range changes {
		if change.Kv.ModRevision <= c.loadedAt {
			continue
		}
		entry := c.newEntry(change.Kv)
		event := &Event{Revision: entry.Revision}
		if change.Type == mvccpb.DELETE {
			event.Old, _ = c.entries.Delete(entry.Key)
		} else {
			event.New = entry
			event.Old, _ = c.entries.Set(entry.Key, entry)
		}
		c.revision = event.Revision
		if event.Old == nil && event.New == nil {
			continue
		}
		c.bytes += event.New.Size() - event.Old.Size()
		c.conversions.forget(event.Old)
		maps.DeleteFunc(c.indexes, func(_ Facet, x *index) bool { return !x.follow(event) })
		c.history.add(event)
		c.watchers.deliver(event)
		events = append(events, event)
	}
	return events
}

func (c *Collection) compact(revision int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history.dropUpTo(revision)
}

// reload reads the collection afresh. Watchers must list again; observers are told the difference.
func (c *Collection) reload(ctx context.Context) error {
	entries, revision, err := c.read(ctx)
	if err != nil {
		return err
	}
	c.mu.Lock()
	if c.entries == nil {
		c.overtaken, c.early = true, nil
		c.mu.Unlock()
		return nil
	}
	before, observers := c.entries, c.observers
	c.reset(entries.Copy(), revision)
	c.watchers.endAll(&ExpiredError{Oldest: revision})
	c.mu.Unlock()
	if len(observers) > 0 {
		notify(observers, difference(before, entries, revision))
	}
	return nil
}

func difference(before, after *tree, revision int64) (events []*Event) {
	before.Scan(func(key string, old *Entry) bool {
		if _, kept := after.Get(key); !kept {
			events = append(events, &Event{Revision: revision, Old: old})
		}
		return true
	})
	after.Scan(func(_ string, entry *Entry) bool {
		events = append(events, &Event{Revision: revision, New: entry})
		return true
	})
	return events
}
