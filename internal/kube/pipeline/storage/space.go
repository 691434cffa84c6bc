package storage

import (
	"context"
	"strconv"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// Usage is how full a store is.
type Usage struct {
	// Size counts live data and history. Quota is 0 if there is none, or if the store doesn't tell it.
	Size, Quota int64
	// Refusing says that the store takes no new data: its quota was reached, or its disk is full.
	Refusing bool
}

// NearlyFull reports whether the store is past the point from which its history is compacted early.
func (u Usage) NearlyFull() bool { return u.Quota > 0 && u.Size > u.Quota/10*7 }

const (
	// firstCheck is more than a start writes, so that a start doesn't ask.
	firstCheck = 512 << 10
	// blindCheck is the allowance on a store whose quota isn't known.
	blindCheck = 64 << 20
)

// A spaceKeeper sees to it that history alone never fills the store's quota.
//
// The timed compaction keeps five to ten minutes of history, and a client that rewrites a large object can fill
// any quota sooner. Polling the store's size would cost an idle server something and still come too late for a
// busy one, so the keeper counts bytes instead. Each check of the size grants an allowance of at most a quarter of
// the free space, and the write that uses it up makes the next check. If the store is nearly full by then, history is
// compacted up to the check before, so the newest changes stay for watches that resume.
//
// Other clients of the store can fill it unseen. So a write that is refused for space compacts all history and is tried once more.
type spaceKeeper struct {
	backend Backend
	// allowance is how many more bytes may be written before the next check.
	allowance atomic.Int64
	// busy is a lock that a request can give up waiting for. It guards the revisions.
	busy chan struct{}
	// checked is the store's revision at the last check, and emptied its revision when all history was last compacted.
	checked, emptied int64
}

// CompactEarly makes writes compact the store's history when its quota nears. It comes before the first write.
func (s *Store) CompactEarly() {
	s.space = &spaceKeeper{backend: s.backend, busy: make(chan struct{}, 1)}
	s.space.allowance.Store(firstCheck)
}

// Usage asks the store how full it is.
func (s *Store) Usage(ctx context.Context) (Usage, error) { return s.backend.Usage(ctx) }

// Relieve compacts all history of a store that refuses data, unless compaction is left to others.
func (s *Store) Relieve(ctx context.Context) {
	if k := s.space; k != nil && k.lock(ctx) {
		defer k.unlock()
		k.compactAll(ctx)
	}
}

func (k *spaceKeeper) lock(ctx context.Context) bool {
	select {
	case k.busy <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (k *spaceKeeper) unlock() { <-k.busy }

// spend comes before a write of that size. It reports no error: the write meets the same trouble, or had room after all.
func (k *spaceKeeper) spend(ctx context.Context, size int64) {
	if k.allowance.Add(-size) >= 0 || !k.lock(ctx) {
		return
	}
	defer k.unlock()
	if k.allowance.Load() < 0 || k.allowance.Add(-size) < 0 { // Unless another write has just checked.
		k.allowance.Store(k.check(ctx, size))
	}
}

// check makes room for a write, and returns the next allowance.
func (k *spaceKeeper) check(ctx context.Context, size int64) int64 {
	usage, err := k.backend.Usage(ctx)
	switch {
	case err != nil:
		return firstCheck
	case usage.Quota == 0:
		return blindCheck
	}
	previous := k.checked
	if k.checked, err = k.backend.Revision(ctx); err != nil {
		return 0
	}
	free := usage.Quota - usage.Size - size
	if free < size+usage.Quota/20 {
		k.compactAll(ctx)
	} else if usage.NearlyFull() && previous > k.emptied {
		_, _ = k.compact(ctx, previous) // The next check tries again.
	}
	return min(max(free/4, usage.Quota/1024), usage.Quota/16)
}

// compactAll does nothing if nothing has changed since it last ran, as while live data fills the store.
func (k *spaceKeeper) compactAll(ctx context.Context) {
	revision, err := k.backend.Revision(ctx)
	if err != nil || revision == k.emptied {
		return
	}
	if noted, err := k.compact(ctx, revision); err == nil {
		k.emptied = revision
		if noted == revision+1 { // Only the note came after it.
			k.emptied = noted
		}
	}
}

// compact drops the history before a revision, and notes that for the other servers' compactors. It returns the note's revision, or 0.
func (k *spaceKeeper) compact(ctx context.Context, revision int64) (noted int64, err error) {
	note := &pb.PutRequest{Key: []byte(compactKey), Value: strconv.AppendInt(nil, revision, 10)}
	// A full etcd refuses the note, and still compacts.
	if answer, err := k.backend.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: note}}}}); err == nil {
		noted = answer.Header.Revision
	}
	if _, err = k.backend.Compact(ctx, &pb.CompactionRequest{Revision: revision}); IsCompacted(err) {
		err = nil
	}
	return noted, err
}
