package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// maxLargest is how many of the largest parts of a store's data are named.
const maxLargest = 3

// A fullError refuses a write because the store takes no new data. Any client may see it, so it names no namespace.
type fullError struct {
	usage   storage.Usage
	largest []health.Share
	// compacts is false where compaction is left to others.
	compacts bool
}

func (e *fullError) Error() string {
	var text strings.Builder
	text.WriteString("the store is full (etcdserver: mvcc: database space exceeded)")
	if e.usage.Quota > 0 {
		fmt.Fprintf(&text, ": it holds %s of its quota of %s", health.Mebibytes(e.usage.Size), health.Mebibytes(e.usage.Quota))
	}
	if len(e.largest) > 0 {
		text.WriteString("; the most live data is in " + health.ListShares(e.largest))
	}
	switch {
	case e.usage.Quota > 0 && !e.usage.NearlyFull():
		text.WriteString("; free space on its disk, or on etcd defragment and disarm the alarm")
	case e.compacts:
		text.WriteString("; history has been compacted, so delete objects or raise the store's --quota-backend-bytes")
	default:
		text.WriteString("; this server doesn't compact, so compact its history, delete objects or raise the store's --quota-backend-bytes")
	}
	return text.String()
}

func (r *Registry) explainFull(ctx context.Context, f *followed) error {
	full := &fullError{compacts: r.config.CompactEvery >= 0}
	full.usage, _ = f.store.Usage(ctx) // A store that doesn't tell is full all the same.
	for s, objects := range r.loadedFrom(f) {
		full.largest = append(full.largest, health.Share{Resource: s.Stored().GroupResource().String(), Bytes: objects.Bytes()})
	}
	full.largest = largest(full.largest)
	return full
}

// CheckSpace fails while a store refuses new data: 0 is the main one, and the overrides follow.
// It compacts such a store, since a server that isn't ready gets no write that would.
func (r *Registry) CheckSpace(ctx context.Context, index int) error {
	f := r.stores[index]
	if usage, err := f.store.Usage(ctx); err != nil || !usage.Refusing { // The store's roles may keep its status from this server.
		return nil
	}
	f.store.Relieve(ctx)
	return r.explainFull(ctx, f)
}

// Largest says what takes the most room in the stores that are nearly full or refuse data, by resource and namespace.
func (r *Registry) Largest(ctx context.Context) []health.Share {
	var shares []health.Share
	for _, f := range r.stores {
		if usage, err := f.store.Usage(ctx); err != nil || !usage.Refusing && !usage.NearlyFull() {
			continue
		}
		for s, objects := range r.loadedFrom(f) {
			for namespace, bytes := range bytesByNamespace(ctx, objects) {
				shares = append(shares, health.Share{Resource: s.Stored().GroupResource().String(), Namespace: namespace, Bytes: bytes})
			}
		}
	}
	return largest(shares)
}

func bytesByNamespace(ctx context.Context, objects *cache.Collection) map[string]int64 {
	bytes := map[string]int64{}
	if snapshot, err := objects.Snapshot(0, cache.Topic{}); err == nil { // Unless the resource was just withdrawn.
		_ = snapshot.Scan(ctx, "", "", func(entry *cache.Entry) bool { // The present is in memory, so this can't fail.
			namespace, _ := entry.Names()
			bytes[namespace] += entry.Size()
			return true
		})
	}
	return bytes
}

// loadedFrom returns the collections of a store that the server has in memory.
func (r *Registry) loadedFrom(f *followed) map[*served]*cache.Collection {
	loaded := map[*served]*cache.Collection{}
	for _, s := range r.routes.Load().resources {
		if objects := s.objects.Load(); s.followed == f && objects != nil && objects.Len() > 0 {
			loaded[s] = objects
		}
	}
	return loaded
}

func largest(shares []health.Share) []health.Share {
	slices.SortFunc(shares, func(a, b health.Share) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Namespace, b.Namespace))
	})
	if len(shares) > 0 { // Next to the largest, a hundredth of it explains nothing.
		least := shares[0].Bytes / 100
		shares = slices.DeleteFunc(shares, func(s health.Share) bool { return s.Bytes < least })
	}
	return shares[:min(len(shares), maxLargest)]
}
