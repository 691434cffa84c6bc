package cache

import (
	"context"
	"slices"
	"strings"

	"github.com/tidwall/btree"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// A Snapshot is a collection at one revision. Later changes don't touch it.
type Snapshot struct {
	Revision   int64
	collection *Collection
	// With neither entries nor index, only the store reaches back that far.
	entries *tree
	index   *btree.BTreeG[indexed]
	value   string // of the indexed field
}

// Snapshot returns the collection at a revision that the cache has reached, or with 0 as it is now.
// It may leave out the entries that aren't of the topic.
func (c *Collection) Snapshot(revision int64, topic Topic) (Snapshot, error) {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return Snapshot{}, ErrClosed
	}
	if revision == 0 {
		defer c.mu.Unlock()
		return c.present(topic), nil
	}
	if revision < max(c.history.floor, c.cache.compacted.Load()) {
		c.mu.Unlock()
		return Snapshot{Revision: revision, collection: c}, nil
	}
	entries, undo := c.entries.Copy(), slices.Clone(c.history.after(revision))
	c.mu.Unlock()
	for _, event := range slices.Backward(undo) {
		if event.Old == nil {
			entries.Delete(event.New.Key)
		} else {
			entries.Set(event.Old.Key, event.Old)
		}
	}
	return Snapshot{Revision: revision, collection: c, entries: entries}, nil
}

// Scan visits in order the entries whose keys have the prefix, which is empty or a
// namespace and a slash. It starts at the key from, and goes on until visit returns false.
func (s Snapshot) Scan(ctx context.Context, prefix, from string, visit func(*Entry) bool) error {
	from = max(from, prefix)
	if s.index != nil {
		s.index.Ascend(indexed{s.value, &Entry{Key: from}}, func(item indexed) bool {
			return item.value == s.value && strings.HasPrefix(item.Key, prefix) && visit(item.Entry)
		})
		return nil
	}
	if s.entries == nil {
		c := s.collection
		_, err := c.cache.store.Scan(ctx, c.folder.Path+prefix, c.folder.Path+from, s.Revision, func(kv *mvccpb.KeyValue) bool { return visit(c.entryOf(kv)) })
		return s.orExpired(err)
	}
	left := countFrom(s.entries, prefix, from) // Comparing each key with the prefix would cost a cache miss.
	s.entries.Ascend(from, func(_ string, entry *Entry) bool {
		left--
		return left >= 0 && visit(entry)
	})
	return nil
}

// Count returns how many entries Scan would visit.
func (s Snapshot) Count(ctx context.Context, prefix, from string) (count int64, err error) {
	if from = max(from, prefix); s.entries != nil {
		return int64(countFrom(s.entries, prefix, from)), nil
	}
	if s.index == nil {
		c := s.collection
		count, err = c.cache.store.Count(ctx, c.folder.Path+prefix, c.folder.Path+from, s.Revision)
		return count, s.orExpired(err)
	}
	err = s.Scan(ctx, prefix, from, func(*Entry) bool {
		count++
		return true
	})
	return count, err
}

func (s Snapshot) orExpired(storeErr error) error {
	if storage.IsCompacted(storeErr) {
		return &ExpiredError{Asked: s.Revision, Oldest: s.collection.cache.compacted.Load()}
	}
	return storeErr
}

// entryOf returns the cache's own entry if the object hasn't changed since, so that it isn't made ready a second time.
func (c *Collection) entryOf(kv *mvccpb.KeyValue) *Entry {
	entry := c.newEntry(kv)
	if current, _ := c.Get(entry.Key); current != nil && current.Revision == entry.Revision { // A closed collection has none.
		return current
	}
	return entry
}
