package mvcc

import (
	"encoding/binary"
	"slices"
	"sort"
)

// leaf holds histories in order of key. Leaves are most of a member's memory, so they are packed,
// and they have no pointer for the garbage collector to follow unless a key has several versions.
type leaf struct {
	// records has one for each key: a byte for the length of its latest version, that version's fields as varints, and the key.
	records []byte
	ends    []uint32     // Of each record.
	older   []*[]version // Nil, or history.older for each key.
}

const maxPackedVersion = 1 + 6*binary.MaxVarintLen64

func (v version) pack(b []byte) []byte {
	b = append(b[:0], 0)
	for _, n := range [...]uint64{uint64(v.revision), uint64(v.number), uint64(v.revision - v.created), uint64(v.lease), uint64(v.step), uint64(v.size)} {
		b = binary.AppendUvarint(b, n)
	}
	b[0] = byte(len(b))
	return b
}

// varints reads what pack has written, so it needs no checks.
type varints struct {
	data []byte
	at   int
}

func (r *varints) next() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := r.data[r.at]
		if n, r.at = n|uint64(b&0x7f)<<shift, r.at+1; b < 0x80 {
			return n
		}
	}
}

func (l *leaf) len() int { return len(l.ends) }

func (l *leaf) start(i int) uint32 {
	if i == 0 {
		return 0
	}
	return l.ends[i-1]
}

// key returns bytes that the next change of the leaf may overwrite.
func (l *leaf) key(i int) []byte {
	record := l.records[l.start(i):l.ends[i]]
	return record[record[0]:]
}

func (l *leaf) history(i int) (h history) {
	r, v := varints{l.records, int(l.start(i)) + 1}, &h.latest
	v.revision, v.number = Revision(r.next()), int64(r.next())
	v.created, v.lease, v.step, v.size = v.revision-Revision(r.next()), int64(r.next()), uint32(r.next()), uint32(r.next())
	if h.key = l.records[r.at:l.ends[i]]; l.older != nil {
		h.older = l.older[i]
	}
	return h
}

// lastChange reads no more of a history than a count needs.
func (l *leaf) lastChange(i int) (rev Revision, live bool) {
	r := varints{l.records, int(l.start(i)) + 1}
	return Revision(r.next()), r.next() != 0
}

func (l *leaf) liveAt(i int, rev Revision) bool {
	changed, live := l.lastChange(i)
	if changed > rev {
		h := l.history(i)
		_, live = h.at(rev)
	}
	return live
}

// slotFor returns where key is, or where it belongs.
func slotFor[K string | []byte](l *leaf, key K) (i int, found bool) {
	i = sort.Search(l.len(), func(i int) bool { return string(l.key(i)) >= string(key) })
	return i, i < l.len() && string(l.key(i)) == string(key)
}

// add makes v the latest version of key, and returns the one that was, or a deletion if there is none.
func (l *leaf) add(key []byte, v version) (previous version) {
	packed := v.pack(make([]byte, 0, maxPackedVersion))
	i, found := slotFor(l, key)
	if !found {
		l.ends = replace(l.ends, i, i, l.start(i))
		if l.older != nil {
			l.older = replace(l.older, i, i, nil)
		}
		l.rewrite(i, 0, append(packed, key...))
		return version{}
	}
	h := l.history(i)
	if l.older == nil {
		l.older = make([]*[]version, l.len())
	}
	l.older[i] = new(append(h.earlier(), h.latest))
	l.rewrite(i, int(l.records[l.start(i)]), packed)
	return h.latest
}

// rewrite replaces the first bytes of a record.
func (l *leaf) rewrite(i, length int, with []byte) {
	start := int(l.start(i))
	l.records = replace(l.records, start, start+length, with...)
	for ; i < l.len(); i++ {
		l.ends[i] += uint32(len(with) - length)
	}
}

// replace is slices.Replace, but grows s by an eighth where that would double it.
func replace[T any](s []T, from, to int, with ...T) []T {
	if need := len(s) - (to - from) + len(with); need > cap(s) {
		s = append(slices.Grow([]T(nil), need+need/8), s...)
	}
	return slices.Replace(s, from, to, with...)
}

// extend appends the keys of other from first up to, but without, end.
func (l *leaf) extend(other *leaf, first, end int) {
	count, from := l.len(), other.start(first)
	if other.older != nil && slices.ContainsFunc(other.older[first:end], func(older *[]version) bool { return older != nil }) {
		l.older = append(append(l.older, make([]*[]version, count-len(l.older))...), other.older[first:end]...)
	} else if l.older != nil {
		l.older = append(l.older, make([]*[]version, end-first)...)
	}
	l.ends = append(l.ends, other.ends[first:end]...)
	for i := count; i < l.len(); i++ {
		l.ends[i] += uint32(len(l.records)) - from
	}
	l.records = append(l.records, other.records[from:other.start(end)]...)
}

// slice returns a copy of some keys, with no room to spare.
func (l *leaf) slice(first, end int) (part leaf) {
	part.extend(l, first, end)
	return part
}

// trim compacts each history at rev, and removes those of which nothing is left.
func (l *leaf) trim(rev Revision, drop func(key []byte, v version)) {
	for i := l.len() - 1; i >= 0; i-- {
		h := l.history(i)
		left := h.trim(rev, drop)
		if l.older != nil {
			l.older[i] = h.older
		}
		if !left {
			l.rewrite(i, int(l.ends[i]-l.start(i)), nil)
			if l.ends = slices.Delete(l.ends, i, i+1); l.older != nil {
				l.older = slices.Delete(l.older, i, i+1)
			}
		}
	}
	*l = l.slice(0, l.len())
}
