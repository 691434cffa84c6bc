package cache

import (
	"runtime/debug"
	"slices"
)

type observer struct {
	collection *Collection
	see        func(*Entry, bool)
}

// Observe calls see for every entry, and then for each change before the cache moves past it.
func (c *Collection) Observe(see func(entry *Entry, deleted bool)) (stop func()) {
	o := &observer{collection: c, see: see}
	c.cache.applying.Lock()
	defer c.cache.applying.Unlock()
	c.mu.Lock()
	entries := c.entries.Copy()
	c.observers = append(slices.Clip(c.observers), o)
	c.mu.Unlock()
	entries.Scan(func(_ string, entry *Entry) bool {
		o.tell(entry, false)
		return true
	})
	return func() {
		c.cache.applying.Lock()
		defer c.cache.applying.Unlock()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.observers = slices.DeleteFunc(slices.Clone(c.observers), func(other *observer) bool { return other == o })
	}
}

func notify(observers []*observer, events []*Event) {
	for _, event := range events {
		for _, o := range observers {
			if event.New == nil {
				o.tell(event.Old, true)
			} else {
				o.tell(event.New, false)
			}
		}
	}
}

// tell survives a panic: the object that caused it is stored, so it would stop every later start too.
func (o *observer) tell(entry *Entry, deleted bool) {
	defer func() {
		if cause := recover(); cause != nil {
			o.collection.cache.logger.Error("an observer failed on a stored object",
				"key", entry.storeKey(), "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	o.see(entry, deleted)
}
