package bolt

import (
	"io"
	"slices"
)

const (
	pageSize = 4096
	// A leaf of at least this many entries wastes little of its last page, however large they are.
	minLeafEntries = 4
	branchEntries  = 96 // With etcd's keys, a page's worth.
	freelistNumber = 2
	firstTreePage  = 3
)

// Bucket is a name and a source of entries.
type Bucket struct {
	Name string
	// Fill puts the entries in order of key, and the same ones each time. Put copies its arguments.
	Fill func(put func(key, value []byte) error) error
	// Outline, if set, puts entries of the same lengths as Fill does, at less cost.
	Outline func(put func(key, value []byte) error) error
}

// Plan is a file that has been measured. Its first pages describe its last, so its buckets are gone through twice.
type Plan struct {
	buckets     []Bucket
	root, pages uint64
}

// Measure plans a file of buckets, which must be in order of name.
func Measure(buckets []Bucket) (*Plan, error) {
	w := &pageWriter{next: firstTreePage}
	root, err := w.writeBuckets(buckets)
	return &Plan{buckets, root, w.next}, err
}

// Size returns the file's length.
func (p *Plan) Size() int64 { return int64(p.pages) * pageSize }

// Write writes the file.
func (p *Plan) Write(to io.Writer) error {
	w := &pageWriter{to: to}
	for transaction := range uint64(2) {
		m := meta{Magic: magic, Version: formatVersion, PageSize: pageSize, Root: p.root, Freelist: freelistNumber, Pages: p.pages, Transaction: transaction}
		if err := w.end(append(w.begin(metaPage, 0, 1), m.encode()...)); err != nil {
			return err
		}
	}
	if err := w.end(w.begin(freelistPage, 0, 1)); err != nil {
		return err
	}
	_, err := w.writeBuckets(p.buckets)
	return err
}

// pageWriter numbers pages, and writes them unless it only measures.
type pageWriter struct {
	to     io.Writer
	next   uint64
	buffer []byte
}

func (w *pageWriter) begin(kind uint16, elements, pages int) []byte {
	b := order.AppendUint64(w.buffer[:0], w.next)
	w.next += uint64(pages)
	return order.AppendUint32(order.AppendUint16(order.AppendUint16(b, kind), uint16(elements)), uint32(pages-1))
}

func (w *pageWriter) end(page []byte) error {
	w.buffer = append(page, make([]byte, -len(page)&(pageSize-1))...)
	_, err := w.to.Write(w.buffer)
	return err
}

func (w *pageWriter) writeNode(kind uint16, elements []element) (number uint64, err error) {
	size := headerLen
	for _, e := range elements {
		size += e.size()
	}
	number = w.next
	b := w.begin(kind, len(elements), (size+pageSize-1)/pageSize)
	if w.to == nil {
		return number, nil
	}
	distance := len(elements) * elementLen // From an element to its key.
	for _, e := range elements {
		if kind == leafPage {
			b = order.AppendUint32(b, e.flags)
		}
		b = order.AppendUint32(order.AppendUint32(b, uint32(distance)), uint32(len(e.key)))
		if kind == leafPage {
			b = order.AppendUint32(b, uint32(len(e.value)))
		} else {
			b = order.AppendUint64(b, e.child)
		}
		distance += len(e.key) + len(e.value) - elementLen
	}
	for _, e := range elements {
		b = append(append(b, e.key...), e.value...)
	}
	return number, w.end(b)
}

func (w *pageWriter) writeBuckets(buckets []Bucket) (root uint64, err error) {
	top := tree{pages: w}
	for _, bucket := range buckets {
		t, fill := tree{pages: w}, bucket.Fill
		if w.to == nil && bucket.Outline != nil {
			fill = bucket.Outline
		}
		if err := fill(func(key, value []byte) error { return t.put(element{key: key, value: value}) }); err != nil {
			return 0, err
		}
		if root, err = t.finish(); err != nil {
			return 0, err
		}
		header := order.AppendUint64(order.AppendUint64(nil, root), 0)
		if err := top.put(element{key: []byte(bucket.Name), value: header, flags: isBucket}); err != nil {
			return 0, err
		}
	}
	return top.finish()
}

// tree builds a B+tree from the left, with one open node on each level.
type tree struct {
	pages     *pageWriter
	leaf      []element
	leafBytes int
	copies    []byte      // The leaf's keys and values.
	branches  [][]element // The lowest first.
}

func (t *tree) put(e element) error {
	if len(t.leaf) >= minLeafEntries && headerLen+t.leafBytes+e.size() > pageSize {
		if err := t.close(leafPage, t.leaf, 0); err != nil {
			return err
		}
		t.leaf, t.leafBytes, t.copies = t.leaf[:0], 0, t.copies[:0]
	}
	if t.pages.to != nil { // Measuring needs only the lengths.
		start := len(t.copies)
		t.copies = append(append(t.copies, e.key...), e.value...)
		e.key, e.value = t.copies[start:][:len(e.key)], t.copies[start+len(e.key):]
	}
	t.leaf, t.leafBytes = append(t.leaf, e), t.leafBytes+e.size()
	return nil
}

// close writes a node, and links it from the open branch of a level.
func (t *tree) close(kind uint16, node []element, level int) error {
	number, err := t.pages.writeNode(kind, node)
	if err != nil {
		return err
	}
	if level == len(t.branches) {
		t.branches = append(t.branches, nil)
	}
	open := append(t.branches[level], element{key: slices.Clone(node[0].key), child: number})
	if len(open) == branchEntries+2 { // Two stay behind: bbolt panics when it rebalances a branch with one child.
		err = t.close(branchPage, open[:branchEntries], level+1)
		open = slices.Delete(open, 0, branchEntries)
	}
	t.branches[level] = open
	return err
}

func (t *tree) finish() (root uint64, err error) {
	kind, node := uint16(leafPage), t.leaf
	for level := 0; level < len(t.branches); level++ {
		if err := t.close(kind, node, level); err != nil {
			return 0, err
		}
		kind, node = branchPage, t.branches[level]
	}
	return t.pages.writeNode(kind, node)
}
