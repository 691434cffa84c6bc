package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/wake"
)

const (
	// mergeCount segments of about one length become one, so that three days are a few hundred files.
	mergeCount     = 60
	maxMergedBytes = 256 << 20
	// A snapshot is due when the changes since the last are this large and twice its size, which bounds a restore's work,
	// or after a quarter of the time that is kept, so that there is something to prune up to.
	snapshotAfterBytes = 256 << 20
	snapshotsPerKeep   = 4
	// abandonedAfter is longer than any write of a piece takes.
	abandonedAfter = 6 * time.Hour
)

// upkeep does a connection's slow work beside its writer: it stores users and roles, takes snapshots, merges and prunes.
// A failure is tried again later, and costs no moment that the archive holds.
type upkeep struct {
	*Follower
	source   Source
	timeline stamp
	due      wake.Signal
	// damaged are the pieces that a merge couldn't read.
	damaged []piece

	mu       sync.Mutex
	segments int
	// stored is what the archive has of users and roles. wanted is what the store has, and since when.
	stored, wanted authState
	since          point
}

func newUpkeep(c *connection) *upkeep {
	u := &upkeep{Follower: c.Follower, source: c.source, timeline: c.timeline, due: wake.New(), stored: c.end.Auth, wanted: c.end.Auth}
	u.due.Raise()
	return u
}

func (u *upkeep) noteSegment() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.segments++; u.segments%mergeCount == 0 || u.stored != u.wanted {
		u.due.Raise()
	}
}

func (u *upkeep) lacks(auth authState) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return auth != u.wanted
}

func (u *upkeep) noteAuth(auth authState, at point) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if auth != u.wanted {
		u.wanted, u.since = auth, at
	}
}

func (u *upkeep) storedAuth() authState {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.stored
}

// errOvertaken ends a connection whose segments would be hidden behind a later timeline, and pruned with the older ones.
var errOvertaken = errors.New("another follower has begun a timeline, for a store with another history")

func (u *upkeep) run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-u.due:
		}
		if err := errors.Join(u.storeAuth(ctx), u.tidy(ctx)); errors.Is(err, errOvertaken) {
			return err
		} else if err != nil && ctx.Err() == nil {
			u.Logger.Warn("the archive's upkeep failed, and will be tried again", "archive", u.Archive.Name, "error", err)
		}
	}
}

// storeAuth takes the users and roles from a snapshot, which alone has the passwords' hashes.
func (u *upkeep) storeAuth(ctx context.Context) error {
	u.mu.Lock()
	wanted, since, stored := u.wanted, u.since, u.stored
	u.mu.Unlock()
	if wanted == stored {
		return nil
	}
	t, err := take(ctx, u.source, 0)
	if err != nil {
		return err
	}
	defer func() { _ = t.Close() }() // It was only read.
	auth, err := t.Auth()
	if err != nil {
		return err
	}
	text, _ := json.Marshal(auth) // Strings and bytes always encode.
	var content bytes.Buffer
	w := &pieceWriter{to: &content}
	_ = w.add(text, nil) // A buffer takes everything.
	p, err := w.finish(piece{timeline: u.timeline, from: since, to: since, kind: authPiece}, t.end)
	if err == nil {
		err = u.Archive.put(ctx, p, bytes.NewReader(content.Bytes()))
	}
	if err == nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.stored = wanted
	}
	return err
}

func (u *upkeep) tidy(ctx context.Context) error {
	c, err := u.Archive.List(ctx)
	if err != nil {
		return err
	}
	if tail, _ := c.tail(); tail.timeline > u.timeline && tail.isSegment() {
		return errOvertaken
	} else if tail.timeline != u.timeline {
		return nil // A timeline that is only a snapshot may still be withdrawn.
	}
	if sound := c.without(u.damaged...); u.snapshotIsDue(sound) {
		err = u.takeSnapshot(ctx)
	}
	err = errors.Join(err, u.merge(ctx, c))
	return errors.Join(err, u.prune(ctx, c))
}

func (u *upkeep) snapshotIsDue(c *Catalog) bool {
	if c.broken() {
		return true
	}
	s := c.newest()
	last, since := s.snapshots[len(s.snapshots)-1], int64(0)
	for _, p := range s.segments {
		if p.to.time > last.to.time {
			since += p.size
		}
	}
	return since > max(snapshotAfterBytes, 2*last.size) || u.Keep > 0 && time.Since(last.to.time.time()) > u.Keep/snapshotsPerKeep
}

// takeSnapshot stores a snapshot only if the watch lasted throughout, and so it is of this timeline.
func (u *upkeep) takeSnapshot(ctx context.Context) error {
	t, err := take(ctx, u.source, u.written())
	if err != nil {
		return err
	}
	defer func() { _ = t.Close() }() // It was only read.
	if _, err = u.Archive.putSnapshot(ctx, t, u.timeline, periodicSnapshot); err == nil {
		// Not every key may list unfinished uploads, and only a snapshot above 5 GiB can leave one in S3.
		_ = u.Archive.store.RemoveAbandoned(ctx, u.Archive.prefix, time.Now().Add(-abandonedAfter))
	}
	return err
}

// merge joins runs of segments of about one length: first those of a tick, and in time the results of that.
func (u *upkeep) merge(ctx context.Context, c *Catalog) error {
	s := c.newest()
	if s == nil {
		return nil
	}
	var row []piece
	var size int64
	for _, p := range s.segments {
		mergeable := p.kind == timedSegment && u.rank(p) < 2 && p.size < maxMergedBytes/2 && !slices.Contains(u.damaged, p)
		if !mergeable || len(row) > 0 && u.rank(p) != u.rank(row[0]) {
			row, size = nil, 0
		}
		if !mergeable {
			continue
		}
		if row, size = append(row, p), size+p.size; len(row) < mergeCount && size < maxMergedBytes {
			continue
		}
		err := u.Archive.join(ctx, row)
		if damage, ok := errors.AsType[*DamageError](err); ok {
			u.damaged = append(u.damaged, damage.piece)
			u.due.Raise()
		}
		if row, size = nil, 0; err != nil {
			return err
		}
	}
	return nil
}

// rank is about how often a segment has been merged.
func (u *upkeep) rank(p piece) (rank int) {
	for length := p.to.time.time().Sub(p.from.time.time()); length >= u.tick*mergeCount/2; length /= mergeCount / 2 {
		rank++
	}
	return rank
}

// join writes one segment for a row of them, and only then removes those.
func (a *Archive) join(ctx context.Context, row []piece) error {
	joined, err := a.putLarge(ctx, func(w *pieceWriter) (piece, error) {
		var end fingerprint
		for _, p := range row {
			o, err := a.open(ctx, p)
			if err == nil {
				end, err = o.End, o.eachPacked(ctx, w.addPacked)
			}
			if err != nil {
				return p, err
			}
		}
		return w.finish(piece{timeline: row[0].timeline, from: row[0].from, to: row[len(row)-1].to, kind: timedSegment}, end)
	})
	if err != nil {
		return err
	}
	return a.remove(ctx, slices.DeleteFunc(row, func(p piece) bool { return !joined.replaces(p) })...)
}

func (a *Archive) remove(ctx context.Context, pieces ...piece) error {
	for _, p := range pieces {
		if err := a.store.Remove(ctx, a.prefix+p.name()); err != nil {
			return fmt.Errorf("remove %s: %w", p.name(), err)
		}
	}
	return nil
}

// prune removes what a killed merge left, and all that comes before the last snapshot from which every kept moment can be replayed.
func (u *upkeep) prune(ctx context.Context, c *Catalog) error {
	var base, cover piece
	for _, s := range c.spans {
		for _, p := range s.snapshots {
			if u.Keep > 0 && time.Since(p.to.time.time()) > u.Keep {
				base = p
			}
		}
	}
	var replaced, old []piece
	for _, p := range c.pieces {
		switch {
		case p.timeline < base.timeline, p.timeline == base.timeline && p.to.time < base.to.time && p.to.revision <= base.to.revision:
			old = append(old, p)
		case cover.replaces(p) && !slices.Contains(u.damaged, cover):
			replaced = append(replaced, p)
		case p.isSegment():
			cover = p
		}
	}
	if len(old) > 0 { // Never give up a good copy for one that hasn't been read back.
		if err := c.verifyPiece(ctx, base); err != nil {
			return err
		}
	}
	// They go from last to first, so that an interruption leaves the oldest moments whole.
	slices.Reverse(old)
	return u.Archive.remove(ctx, append(replaced, old...)...)
}
