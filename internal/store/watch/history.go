package watch

import (
	"errors"
	"sync"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// historyBudget is about how many bytes one read of history covers. It takes whole revisions, however large.
const historyBudget = 1 << 20

// page is what one read of history gives.
type page struct {
	changes []*change
	through mvcc.Revision
}

// pageID names a read. It has the compaction, so that whoever has heard of one is never given what it removed.
type pageID struct {
	span            mvcc.Span
	from, compacted mvcc.Revision
}

// readPage lets all who want the same page at the same time share one copy, as clients do that resume together.
func (h *Hub) readPage(span mvcc.Span, from mvcc.Revision) (page, error) {
	id := pageID{span, from, h.store.Compacted()}
	h.readingMu.Lock()
	read := h.reading[id]
	if read == nil {
		read = sync.OnceValues(func() (page, error) {
			defer h.endRead(id)
			return h.loadPage(span, from)
		})
		h.reading[id] = read
	}
	h.readingMu.Unlock()
	return read()
}

func (h *Hub) endRead(id pageID) {
	h.readingMu.Lock()
	defer h.readingMu.Unlock()
	delete(h.reading, id)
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
