package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	minPageSize = 1 << 10
	maxPageSize = 64 << 10
	maxDepth    = 64
	// maxNodeBytes bounds a page with its overflow. bbolt leaves at most four large values in one.
	maxNodeBytes = 1 << 30
)

// Reader reads the buckets of a file.
type Reader struct {
	file    io.ReaderAt
	meta    meta
	names   []string
	buckets map[string][]byte
}

// NewReader opens a file of the given size.
func NewReader(file io.ReaderAt, size int64) (*Reader, error) {
	m, found := newestMeta(file)
	switch {
	case !found:
		return nil, errors.New("it does not begin like a bbolt database; if it is compressed or an archive, unpack it first")
	case m.Pages > uint64(size)/uint64(m.PageSize):
		return nil, fmt.Errorf("it is truncated: %d bytes don't hold its %d pages of %d bytes", size, m.Pages, m.PageSize)
	}
	r := &Reader{file: file, meta: m, buckets: map[string][]byte{}}
	w := r.walker(func(e element) error {
		if e.flags != isBucket || len(e.value) < bucketLen {
			return fmt.Errorf("%q is not a bucket", e.key)
		}
		r.names, r.buckets[string(e.key)] = append(r.names, string(e.key)), bytes.Clone(e.value)
		return nil
	})
	return r, w.descend(m.Root, 0)
}

// newestMeta doesn't rely on page 0 for the page size, since a crash may have torn it.
func newestMeta(file io.ReaderAt) (newest meta, found bool) {
	for pageSize := int64(minPageSize); pageSize <= maxPageSize && !found; pageSize *= 2 {
		for page := range int64(2) {
			b := make([]byte, metaLen)
			if _, err := file.ReadAt(b, page*pageSize+headerLen); err != nil {
				continue
			}
			if m, valid := decodeMeta(b); valid && int64(m.PageSize) == pageSize && m.Transaction >= newest.Transaction {
				newest, found = m, true
			}
		}
	}
	return newest, found
}

// Size returns the bytes of the pages that the database has used.
func (r *Reader) Size() int64 { return int64(r.meta.Pages) * int64(r.meta.PageSize) }

// Buckets returns the buckets' names, in order.
func (r *Reader) Buckets() []string { return r.names }

// Each visits a bucket's entries in order. A missing bucket has none. What visit gets is valid only during the call.
func (r *Reader) Each(bucket string, visit func(key, value []byte) error) error {
	header, exists := r.buckets[bucket]
	if !exists {
		return nil
	}
	w := r.walker(func(e element) error { return visit(e.key, e.value) })
	if root := order.Uint64(header); root != 0 {
		return w.descend(root, 0)
	}
	return w.walk(header[bucketLen:], 0)
}

// walker goes through one tree. Keys must rise, so a page that is linked twice ends the walk.
type walker struct {
	*Reader
	visit func(element) error
	last  []byte
	pages [maxDepth][]byte // A buffer for each level.
	left  uint64           // Pages that may still be read.
}

func (r *Reader) walker(visit func(element) error) *walker {
	return &walker{Reader: r, visit: visit, left: r.meta.Pages}
}

func (w *walker) descend(number uint64, depth int) error {
	if depth >= maxDepth || number >= w.meta.Pages {
		return fmt.Errorf("the link to page %d is broken", number)
	}
	page, err := w.read(number, 1, depth)
	if err != nil {
		return err
	}
	count := 1 + uint64(order.Uint32(page[12:]))
	if order.Uint64(page) != number || count > min(w.left, w.meta.Pages-number, maxNodeBytes/uint64(w.meta.PageSize)) {
		return fmt.Errorf("page %d has a broken header", number)
	}
	if w.left -= count; count > 1 {
		if page, err = w.read(number, count, depth); err != nil {
			return err
		}
	}
	return w.walk(page, depth)
}

func (w *walker) read(number, count uint64, depth int) ([]byte, error) {
	pageSize := uint64(w.meta.PageSize)
	if uint64(len(w.pages[depth])) < count*pageSize {
		w.pages[depth] = make([]byte, count*pageSize)
	}
	page := w.pages[depth][:count*pageSize]
	_, err := w.file.ReadAt(page, int64(number*pageSize))
	return page, err
}

func (w *walker) walk(page []byte, depth int) error {
	if len(page) < headerLen {
		return errors.New("a bucket has no page")
	}
	number, kind, count := order.Uint64(page), order.Uint16(page[8:]), int(order.Uint16(page[10:]))
	if kind != leafPage && kind != branchPage || headerLen+count*elementLen > len(page) {
		return fmt.Errorf("page %d has a broken header", number)
	}
	for i := range count {
		var err error
		if at := page[headerLen+i*elementLen:]; kind == branchPage {
			err = w.descend(order.Uint64(at[8:]), depth+1)
		} else if e, ok := leafElement(at); ok && bytes.Compare(e.key, w.last) > 0 {
			w.last = append(w.last[:0], e.key...)
			err = w.visit(e)
		} else {
			err = fmt.Errorf("entry %d of page %d is out of place", i, number)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leafElement decodes the element that rest, the remainder of a page, begins with.
func leafElement(rest []byte) (e element, ok bool) {
	key := uint64(order.Uint32(rest[4:]))
	value := key + uint64(order.Uint32(rest[8:]))
	end := value + uint64(order.Uint32(rest[12:]))
	if end > uint64(len(rest)) {
		return e, false
	}
	return element{key: rest[key:value], value: rest[value:end], flags: order.Uint32(rest)}, true
}
