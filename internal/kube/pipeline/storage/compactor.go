package storage

import (
	"context"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// compactKey is where API servers agree on whose turn it is to compact. It holds the revision last compacted.
const compactKey = "compact_rev_key"

// A Compactor drops the history from before its previous round, unless another server has done so meanwhile.
type Compactor struct {
	store *Store
	// As of the previous round: the last change to compactKey, and the store's revision.
	claimed, revision int64
}

// NewCompactor returns a Compactor whose first round compacts nothing.
func NewCompactor(store *Store) *Compactor { return &Compactor{store: store} }

// Round takes one turn, and returns the revision below which history is now gone.
func (c *Compactor) Round(ctx context.Context) (compacted int64, err error) {
	target := c.revision
	if target > 0 {
		outcome, err := c.store.put(ctx, Put{Key: compactKey, Value: strconv.AppendInt(nil, target, 10), Revision: c.claimed})
		if err != nil {
			return 0, err
		}
		if outcome.Done {
			c.claimed, c.revision = outcome.Revision, outcome.Revision
			if _, err := c.store.backend.Compact(ctx, &pb.CompactionRequest{Revision: target}); err != nil && !IsCompacted(err) {
				return 0, err
			}
			return target, nil
		}
	}
	answer, err := c.store.backend.Range(ctx, &pb.RangeRequest{Key: []byte(compactKey)})
	if err != nil {
		return 0, err
	}
	c.claimed, c.revision = 0, answer.Header.Revision
	if len(answer.Kvs) == 0 {
		return 0, nil
	}
	c.claimed = answer.Kvs[0].ModRevision
	return strconv.ParseInt(string(answer.Kvs[0].Value), 10, 64)
}
