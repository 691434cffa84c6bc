package mvcc

import "sort"

// maxFanout bounds the keys of a leaf and the children of a branch.
const maxFanout = 64

// node is a node of the index. Knowing how many keys live below it and when
// one last changed, it can answer a count without a visit to its keys.
type node struct {
	low      string // No key below it belongs here, unless this is a first child.
	keys     []history
	children []*node // Empty in a leaf.
	live     int64
	changed  Revision
	born     generation
}

func (n *node) leaf() bool { return len(n.children) == 0 }
func (n *node) width() int { return len(n.keys) + len(n.children) }

func childFor[K string | []byte](n *node, key K) int {
	return sort.Search(len(n.children)-1, func(i int) bool { return n.children[i+1].low > string(key) })
}

func slotFor[K string | []byte](n *node, key K) int {
	return sort.Search(len(n.keys), func(i int) bool { return n.keys[i].key >= string(key) })
}

// find returns key's history, if it has one. The next change of the tree may move it.
func find[K string | []byte](n *node, key K) *history {
	for !n.leaf() {
		n = n.children[childFor(n, key)]
	}
	if i := slotFor(n, key); i < len(n.keys) && n.keys[i].key == string(key) {
		return &n.keys[i]
	}
	return nil
}

// within returns the keys or children of n that s touches: from first up to, but without, end.
func (n *node) within(s Span) (first, end int) {
	switch end = n.width(); {
	case n.leaf() && s.To != "":
		return slotFor(n, s.From), slotFor(n, s.To)
	case n.leaf():
		return slotFor(n, s.From), end
	case s.To != "":
		end = childFor(n, s.To) + 1
	}
	return childFor(n, s.From), end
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
func (n *node) walk(s Span, r route, visit func(*history) bool) bool {
	if s.Single() {
		h := find(n, s.From)
		return h == nil || visit(h)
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
		if n.leaf() && !visit(&n.keys[i]) || !n.leaf() && !n.children[i].walk(s.part(i, first, end), r, visit) {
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
		} else if _, live := n.keys[i].at(rev); live {
			total++
		}
	}
	return total
}
