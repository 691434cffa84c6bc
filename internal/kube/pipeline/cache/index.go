package cache

import (
	"context"
	"runtime"

	"github.com/tidwall/btree"
)

// An index orders a collection's entries by one field, so that a node's list costs its own Pods and not the cluster's.
// A collection has at most one for each selectable field, from the first time that it is asked for.
type index struct {
	facet Facet
	*btree.BTreeG[indexed]
}

type indexed struct {
	value string
	*Entry
}

func newIndex(facet Facet) *index {
	less := func(a, b indexed) bool { return a.value < b.value || a.value == b.value && a.Key < b.Key }
	return &index{facet, btree.NewBTreeGOptions(less, btree.Options{Degree: treeDegree, NoLocks: true})}
}

// follow reports false if the index can't place an entry, and so is no longer whole.
func (x *index) follow(event *Event) bool {
	if event.Old != nil {
		value, _ := x.facet.of(event.Old) // It was known when the entry went in.
		x.Delete(indexed{value, event.Old})
	}
	if event.New == nil {
		return true
	}
	value, known := x.facet.of(event.New)
	x.Set(indexed{value, event.New})
	return known
}

// Index makes later snapshots of a topic quick, if it is one value of a field.
func (c *Collection) Index(ctx context.Context, topic Topic) {
	if topic.Facet.Sort != Field || c.folder.Encrypted() || c.hasIndex(topic.Facet) {
		return
	}
	c.indexing.Lock()
	defer c.indexing.Unlock()
	if c.hasIndex(topic.Facet) {
		return
	}
	c.mu.Lock()
	live, frozen, revision := c.entries, c.entries.Copy(), c.revision
	c.mu.Unlock()

	ctx, stopHelpers := context.WithCancel(ctx)
	defer stopHelpers()
	prepareAhead(ctx, frozen)
	// Changes go on meanwhile, and are taken from the history afterwards.
	x, whole := newIndex(topic.Facet), true
	frozen.Scan(func(_ string, entry *Entry) bool {
		whole = ctx.Err() == nil && x.follow(&Event{New: entry})
		return whole
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if !whole || c.entries != live || c.history.floor > revision {
		return
	}
	for _, event := range c.history.after(revision) {
		if !x.follow(event) {
			return
		}
	}
	c.indexes[topic.Facet] = x
}

// prepareAhead has the other processors make entries ready before a scan from the start reaches them.
// After a restart, every node's list waits for that scan.
func prepareAhead(ctx context.Context, entries *tree) {
	const smallestShare = 1000
	shares := min(runtime.GOMAXPROCS(0), entries.Len()/smallestShare)
	for i := 1; i < shares; i++ {
		first, _, _ := entries.GetAt(i * entries.Len() / shares)
		go func() {
			defer func() { _ = recover() }() // The scan meets the same failure, where its request can report it.
			entries.Ascend(first, func(_ string, entry *Entry) bool {
				_, err := entry.Ready(ctx)
				return err == nil && ctx.Err() == nil
			})
		}()
	}
}

func (c *Collection) hasIndex(facet Facet) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.indexes[facet] != nil
}

// present returns the entries as they are: all, or if it has an index only those of the topic. The caller holds mu.
func (c *Collection) present(topic Topic) Snapshot {
	s := Snapshot{Revision: c.current(), collection: c}
	if x := c.indexes[topic.Facet]; x != nil {
		s.index, s.value = x.Copy(), topic.Value
	} else {
		s.entries = c.entries.Copy()
	}
	return s
}
