package watch

import (
	"errors"
	"fmt"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// historyBudget is about how many bytes one read of history covers. It takes whole revisions, however large.
const historyBudget = 1 << 20

// page is what one read of history gives.
type page struct {
	changes []*change
	through mvcc.Revision
}

// readPage lets all who want the same page at the same time share one copy, as clients do that resume together.
// A read's name has the compaction, so that whoever has heard of one is never given what it removed.
func (h *Hub) readPage(span mvcc.Span, from mvcc.Revision) (page, error) {
	name := fmt.Sprintf("%d %d %d %s%s", h.store.Compacted(), from, len(span.From), span.From, span.To)
	shared, err, _ := h.reading.Do(name, func() (any, error) { return h.loadPage(span, from) })
	return shared.(page), err
}

func (h *Hub) loadPage(span mvcc.Span, from mvcc.Revision) (page, error) {
	kvs, through, err := h.store.Changes(span, from, historyBudget)
	if errors.Is(err, mvcc.ErrCompacted) {
		return page{}, &CompactedError{int64(h.store.Compacted())}
	} else if err != nil {
		return page{}, err
	}
	p := page{make([]*change, len(kvs)), through}
	for i, kv := range kvs {
		p.changes[i] = newChange(kv)
	}
	return p, nil
}
