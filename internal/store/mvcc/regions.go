package mvcc

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Pebble frees a rewrite's old tables only when it has written all the new ones. So the values are parted into
// regions that no table crosses, and rewritten one region at a time: a nearly full disk has room for that.

// maxRegions bounds the tables, and so the syncs, that a flush of deletions takes.
const maxRegions = 32

// drawRegions must precede deletions, whose tables would otherwise span all values.
func (e *engine) drawRegions() error {
	levels, err := e.SSTables()
	if err != nil {
		return err
	}
	tables := slices.DeleteFunc(slices.Concat(levels...), func(t pebble.SSTableInfo) bool { return t.Smallest.UserKey[0] != spaceValues })
	slices.SortFunc(tables, func(a, b pebble.SSTableInfo) int { return bytes.Compare(a.Smallest.UserKey, b.Smallest.UserKey) })
	var total, size uint64
	for _, t := range tables {
		total += t.Size
	}
	var ends [][]byte
	var last []byte
	for _, t := range tables {
		if size >= max(total/maxRegions, uint64(e.memTableSize)/2) && bytes.Compare(last, t.Smallest.UserKey) < 0 {
			ends, size = append(ends, last), 0
		}
		if size += t.Size; bytes.Compare(t.Largest.UserKey, last) > 0 {
			last = bytes.Clone(t.Largest.UserKey)
		}
	}
	e.regionEnds.Store(&ends)
	return nil
}

func keyAfter(key []byte) []byte { return append(slices.Clip(key), 0) }

// tableLimit ends a table with its region, and where the values begin. Tables of
// new values then overlap no others, and move down the tree without being rewritten.
func (e *engine) tableLimit(start []byte) (pebble.SpanPolicy, []byte, error) {
	if len(start) == 0 || start[0] < spaceValues {
		return pebble.SpanPolicy{}, []byte{spaceValues}, nil
	}
	ends := *e.regionEnds.Load()
	if i, _ := slices.BinarySearchFunc(ends, start, bytes.Compare); i < len(ends) {
		return pebble.SpanPolicy{}, keyAfter(ends[i]), nil
	}
	return pebble.SpanPolicy{}, nil, nil
}

// rewrite gives back the space of what has been deleted before a position.
func (e *engine) rewrite(ctx context.Context, before position) error {
	start, limit := []byte{spaceValues}, before.appendKey(nil, spaceValues)
	var postponed error
	for _, end := range append(slices.Clip(*e.regionEnds.Load()), limit) {
		if bytes.Compare(start, limit) >= 0 {
			break
		}
		if err := e.Compact(ctx, start, end, false); errors.Is(err, ErrPostponed) {
			postponed = err // Another region may fit, and make room for this one.
		} else if err != nil {
			return err
		}
		start = keyAfter(end)
	}
	return errors.Join(postponed, e.Compact(ctx, []byte{spaceChanges}, before.appendKey(nil, spaceChanges), false))
}
