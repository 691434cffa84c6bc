package cache

import (
	"context"
	"slices"
	"sync"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

const (
	// maxBatchBytes bounds the objects of one conversion, so that a webhook's answer stays far below its limit.
	maxBatchBytes = 1 << 20
	// A collection keeps converted objects of up to keptPerStored times its own size, and keptBeyond more.
	keptPerStored = 2
	keptBeyond    = 16 << 20
)

// In returns the entry in one of the resource's versions.
func (e *Entry) In(ctx context.Context, k *kind.Kind) (*Ready, error) {
	if ready := e.ready.Load(); ready != nil && ready.Kind == k {
		return ready, nil
	}
	readies, err := AppendIn(ctx, nil, []*Entry{e}, k)
	if err != nil {
		return nil, err
	}
	return readies[0], nil
}

// AppendIn appends entries of one collection, each in one of the resource's versions.
// A resource that can convert many objects at once is asked in batches, and the results are kept.
func AppendIn(ctx context.Context, readies []*Ready, entries []*Entry, k *kind.Kind) ([]*Ready, error) {
	var waiting batch
	readies = slices.Grow(readies, len(entries)) // The batch points into it.
	for _, entry := range entries {
		ready, err := entry.Ready(ctx)
		if err != nil {
			return nil, err
		}
		readies = append(readies, ready)
		if ready.Kind == k {
			continue
		}
		c, slot := entry.collection, &readies[len(readies)-1]
		if c.resource.ConvertAll == nil {
			*slot, err = entry.convertAlone(ctx, k)
		} else if *slot = c.conversions.find(entry, k); *slot == nil {
			if waiting.add(entry, slot, ready.Size()); waiting.bytes >= maxBatchBytes {
				err = waiting.convert(ctx, k)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return readies, waiting.convert(ctx, k)
}

func (e *Entry) convertAlone(ctx context.Context, k *kind.Kind) (*Ready, error) {
	obj, err := e.Decode(ctx)
	if err == nil {
		obj, err = e.collection.resource.In(ctx, obj, k)
	}
	if err != nil {
		return nil, err
	}
	return e.collection.describe(obj, codec.Item{Object: obj, Kind: k}), nil
}

// A batch is entries that wait to be converted, and where each result goes.
type batch struct {
	entries []*Entry
	slots   []**Ready
	bytes   int
}

func (b *batch) add(entry *Entry, slot **Ready, size int) {
	b.entries, b.slots, b.bytes = append(b.entries, entry), append(b.slots, slot), b.bytes+size
}

// convert fills the slots, and leaves the batch empty.
func (b *batch) convert(ctx context.Context, k *kind.Kind) (err error) {
	if len(b.entries) == 0 {
		return nil
	}
	c, objects := b.entries[0].collection, make([]kind.Object, len(b.entries))
	for i, entry := range b.entries {
		if objects[i], err = entry.Decode(ctx); err != nil {
			return err
		}
	}
	if objects, err = c.resource.AllIn(ctx, objects, k); err != nil {
		return err
	}
	for i, entry := range b.entries {
		if *b.slots[i], err = c.newReady(objects[i], k, entry.Revision); err != nil {
			return err
		}
		c.keep(entry, *b.slots[i])
	}
	*b = batch{}
	return nil
}

// keep remembers a conversion, unless the entry has been replaced: nothing would then make the collection forget it.
func (c *Collection) keep(entry *Entry, converted *Ready) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if current, _ := c.entries.Get(entry.Key); current == entry {
		c.conversions.add(entry, converted, keptPerStored*c.bytes+keptBeyond)
	}
}

// conversions holds current entries in other versions than they are stored in.
// When there is no more room, the version that was read longest ago goes.
type conversions struct {
	mu       sync.Mutex
	versions []*convertedVersion // the most recently read is last
	bytes    int64
}

type convertedVersion struct {
	kind    *kind.Kind
	entries map[*Entry]*Ready
}

func (r *Ready) cost() int64 {
	const overhead = 200
	return int64(r.Size()) + overhead
}

// use returns a version, which it makes the most recently read.
func (x *conversions) use(k *kind.Kind) *convertedVersion {
	switch at := slices.IndexFunc(x.versions, func(v *convertedVersion) bool { return v.kind == k }); {
	case at < 0:
		x.versions = append(x.versions, &convertedVersion{k, map[*Entry]*Ready{}})
	case at < len(x.versions)-1:
		v := x.versions[at]
		x.versions = append(slices.Delete(x.versions, at, at+1), v)
	}
	return x.versions[len(x.versions)-1]
}

func (x *conversions) find(entry *Entry, k *kind.Kind) *Ready {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.use(k).entries[entry]
}

func (x *conversions) add(entry *Entry, converted *Ready, limit int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	v := x.use(converted.Kind)
	for x.bytes+converted.cost() > limit && len(x.versions) > 1 {
		for _, dropped := range x.versions[0].entries {
			x.bytes -= dropped.cost()
		}
		x.versions = slices.Delete(x.versions, 0, 1)
	}
	if v.entries[entry] == nil && x.bytes+converted.cost() <= limit {
		v.entries[entry] = converted
		x.bytes += converted.cost()
	}
}

func (x *conversions) forget(entry *Entry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, v := range x.versions {
		if converted := v.entries[entry]; converted != nil {
			x.bytes -= converted.cost()
			delete(v.entries, entry)
		}
	}
}

func (x *conversions) clear() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.versions, x.bytes = nil, 0
}
