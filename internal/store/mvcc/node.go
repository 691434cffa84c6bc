package mvcc

import "sort"

const (
	// maxFanout bounds the keys of a leaf and the children of a branch.
	maxFanout = 64
	// A leaf is also split once it is past maxLeafBytes, since a change may have to move or copy all of it.
	maxLeafBytes = 16 << 10
)

// node is a node of the index. Knowing how many keys live below it and when
// one last changed, it can answer a count without a visit to its keys.
type node struct {
	low      string // No key below it belongs here, unless this is a first child.
	keys     leaf
	children []*node // Empty in a leaf.
	live     int64
	changed  Revision
	born     generation
}

func (n *node) leaf() bool { return len(n.children) == 0 }
func (n *node) width() int { return n.keys.len() + len(n.children) }

func (n *node) overfull() bool {
	return n.width() > maxFanout || n.width() > 1 && len(n.keys.records) > maxLeafBytes
}

func childFor[K string | []byte](n *node, key K) int {
	return sort.Search(len(n.children)-1, func(i int) bool { return n.children[i+1].low > string(key) })
}

// find returns key's history, if it has one.
func find[K string | []byte](n *node, key K) (h history, found bool) {
	for !n.leaf() {
		n = n.children[childFor(n, key)]
	}
	if i, found := slotFor(&n.keys, key); found {
		return n.keys.history(i), true
	}
	return history{}, false
}

// within returns the keys or children of n that s touches: from first up to, but without, end.
func (n *node) within(s Span) (first, end int) {
	switch end = n.width(); {
	case s.To == "":
	case n.leaf():
		end, _ = slotFor(&n.keys, s.To)
	default:
		end = childFor(n, s.To) + 1
	}
	switch {
	case s.From == "":
	case n.leaf():
		first, _ = slotFor(&n.keys, s.From)
	default:
		first = childFor(n, s.From)
	}
	return first, end
}

// part returns s for child i of those that it touches, without the bounds that can't cut that child.
func (s Span) part(i, first, end int) (part Span) {
	if i == first {
		part.From = s.From
	}
	if i == end-1 {
		part.To = s.To
	}
	return part
}

// A route says how a walk goes. The zero value is all histories, in order of key.
type route struct {
	descending bool
	// skip, if set, names nodes that have nothing of interest. The walk may leave them out.
	skip func(*node) bool
}

// walk visits the histories in s until visit returns false, and reports whether it got through.
func (n *node) walk(s Span, r route, visit func(history) bool) bool {
	if s.Single() {
		h, found := find(n, s.From)
		return !found || visit(h)
	}
	if r.skip != nil && r.skip(n) {
		return true
	}
	first, end := n.within(s)
	for step := range end - first {
		i := first + step
		if r.descending {
			i = end - 1 - step
		}
		if n.leaf() && !visit(n.keys.history(i)) || !n.leaf() && !n.children[i].walk(s.part(i, first, end), r, visit) {
			return false
		}
	}
	return true
}

// count returns how many keys of s were live at rev. It descends only along
// the two edges of s and toward keys that changed after rev.
func (n *node) count(s Span, rev Revision) (total int64) {
	if s == All && n.changed <= rev {
		return n.live
	}
	first, end := n.within(s)
	for i := first; i < end; i++ {
		if !n.leaf() {
			total += n.children[i].count(s.part(i, first, end), rev)
		} else if n.keys.liveAt(i, rev) {
			total++
		}
	}
	return total
}
