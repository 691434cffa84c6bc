package archive

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"golang.org/x/sync/errgroup"
)

// parallelReads hides the latency of S3.
const parallelReads = 16

// A Version is one change to a key. A deletion has Version 0.
type Version struct {
	*mvccpb.KeyValue
	// Time is when a follower saw the change. If it is Late, the change may have been made long before.
	Time time.Time
	Late bool
	// Began says that the key was found so where a stretch of the archive begins.
	Began bool

	span *span
}

// Versions returns all that the archive has of some keys, oldest first. A name that ends in a slash stands for the keys right in that folder.
// Only the blocks that may hold them are read.
func (c *Catalog) Versions(ctx context.Context, names ...string) (all []Version, err error) {
	wanted, sums := map[string]bool{}, map[uint32]bool{}
	for _, name := range names {
		wanted[name], sums[checksum([]byte(name))] = true, true
	}
	match := func(key []byte) bool { return wanted[string(key)] || wanted[string(folderOf(key))] }
	last := map[string]Version{}
	for _, s := range c.spans {
		changes, err := c.changesIn(ctx, s, sums, match)
		if err != nil {
			return nil, err
		}
		var found []Version
		// The snapshot is costly to read, and can't hold a key whose first change creates it.
		if created := len(names) == 1 && len(changes) > 0 && string(changes[0].Key) == names[0] && changes[0].Version == 1; !created {
			if found, err = c.foundAtStart(ctx, s, match); err != nil {
				return nil, err
			}
		}
		for _, v := range slices.Concat(differences(last, found, s), changes) {
			all, last[string(v.Key)] = append(all, v), v
		}
	}
	return all, nil
}

func (c *Catalog) foundAtStart(ctx context.Context, s *span, match func([]byte) bool) (found []Version, err error) {
	keys, err := c.Keys(ctx, Moment{Revision: s.from.revision, span: s}, match)
	for _, kv := range keys {
		found = append(found, Version{kv, s.from.time.time(), true, true, s})
	}
	return found, err
}

// differences returns what has happened out of sight, between the last versions of one span and the start of the next.
func differences(last map[string]Version, found []Version, s *span) (changes []Version) {
	exists := map[string]bool{}
	for _, v := range found {
		exists[string(v.Key)] = true
		if before, known := last[string(v.Key)]; !known || before.ModRevision != v.ModRevision || !slices.Equal(before.Value, v.Value) {
			changes = append(changes, v)
		}
	}
	for key, v := range last {
		if v.Version != 0 && !exists[key] {
			changes = append(changes, Version{&mvccpb.KeyValue{Key: v.Key, ModRevision: s.from.revision}, s.from.time.time(), true, true, s})
		}
	}
	return changes
}

func (c *Catalog) changesIn(ctx context.Context, s *span, sums map[uint32]bool, match func([]byte) bool) ([]Version, error) {
	found := make([][]Version, len(s.segments))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, p := range s.segments {
		if p.from.revision == p.to.revision {
			continue
		}
		group.Go(func() error {
			o, err := c.archive.open(ctx, p)
			if err != nil {
				return err
			}
			return o.eachChosen(ctx, func(b block) bool { return b.mayHold(sums) }, o.records(func(r *record) error {
				if r.kind == changeRecord && r.revision > s.from.revision && match(r.key) {
					found[i] = append(found[i], Version{r.keyValue(), r.time.time(), p.kind == lateSegment, false, s})
				}
				return nil
			}))
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	latest := map[string]int64{}
	return slices.DeleteFunc(slices.Concat(found...), func(v Version) bool { // Two followers' segments may both hold a change.
		repeated := v.ModRevision <= latest[string(v.Key)]
		latest[string(v.Key)] = max(v.ModRevision, latest[string(v.Key)])
		return repeated
	}), nil
}
