package mvcc

import (
	"slices"
	"sort"
)

// maxFanout bounds the keys of a leaf and the children of a branch.
const maxFanout = 64

// version is all that is known of one change to a key, short of its value.
type version struct {
	at      position
	created Revision
	number  int64 // 0 marks a deletion.
	lease   int64
	size    int64 // Of the value.
}

func (v version) deleted() bool { return v.number == 0 }

// history holds a key's versions, oldest first. It is never empty.
type history struct {
	key      string
	versions []version
}

func (h *history) latest() version { return h.versions[len(h.versions)-1] }

// upTo counts the versions made at or before rev.
func (h *history) upTo(rev Revision) int {
	if h.latest().at.revision <= rev {
		return len(h.versions)
	}
	return sort.Search(len(h.versions), func(i int) bool { return h.versions[i].at.revision > rev })
}

// at returns the version that was live at rev.
func (h *history) at(rev Revision) (version, bool) {
	n := h.upTo(rev)
	if n == 0 {
		return version{}, false
	}
	return h.versions[n-1], !h.versions[n-1].deleted()
}

// trim drops the versions that neither a read nor a watch from rev on can see.
func (h *history) trim(rev Revision, drop func(*history, version)) {
	n := h.upTo(rev - 1)
	if n > 0 && n == h.upTo(rev) && !h.versions[n-1].deleted() {
		n--
	}
	if n == 0 {
		return
	}
	for _, v := range h.versions[:n] {
		drop(h, v)
	}
	h.versions = slices.Clone(h.versions[n:])
}

// node is a node of a B+tree of histories. Knowing how many keys live below it
// and when one last changed, it can answer a count without a visit to its keys.
type node struct {
	low      string // No key below it belongs here, unless this is a first child.
	keys     []*history
	children []*node // Empty in a leaf.
	live     int64
	changed  Revision
}

func (n *node) leaf() bool { return len(n.children) == 0 }
func (n *node) width() int { return len(n.keys) + len(n.children) }

func (n *node) childFor(key string) int {
	return sort.Search(len(n.children)-1, func(i int) bool { return n.children[i+1].low > key })
}

func (n *node) slotFor(key string) int {
	return sort.Search(len(n.keys), func(i int) bool { return n.keys[i].key >= key })
}

func (n *node) find(key string) *history {
	for !n.leaf() {
		n = n.children[n.childFor(key)]
	}
	if i := n.slotFor(key); i < len(n.keys) && n.keys[i].key == key {
		return n.keys[i]
	}
	return nil
}

// add appends v to key's history and returns the tree's root.
func (n *node) add(key string, v version) *node {
	n.insert(key, v)
	if n.width() <= maxFanout {
		return n
	}
	root := &node{children: []*node{n, n.split()}}
	root.summarize()
	return root
}

// insert returns by how much the number of live keys changed.
func (n *node) insert(key string, v version) (delta int64) {
	if n.leaf() {
		i := n.slotFor(key)
		if i == len(n.keys) || n.keys[i].key != key {
			n.keys = slices.Insert(n.keys, i, &history{key: key})
		} else if !n.keys[i].latest().deleted() {
			delta--
		}
		n.keys[i].versions = append(n.keys[i].versions, v)
		if !v.deleted() {
			delta++
		}
	} else {
		i := n.childFor(key)
		child := n.children[i]
		delta = child.insert(key, v)
		if child.width() > maxFanout {
			n.children = slices.Insert(n.children, i+1, child.split())
		}
	}
	n.live += delta
	n.changed = max(n.changed, v.at.revision)
	return delta
}

// split moves the upper half of n to a new node.
func (n *node) split() *node {
	half, upper := n.width()/2, &node{}
	if n.leaf() {
		n.keys, upper.keys = slices.Clone(n.keys[:half]), slices.Clone(n.keys[half:])
		upper.low = upper.keys[0].key
	} else {
		n.children, upper.children = slices.Clone(n.children[:half]), slices.Clone(n.children[half:])
		upper.low = upper.children[0].low
	}
	n.summarize()
	upper.summarize()
	return upper
}

func (n *node) summarize() {
	n.live, n.changed = 0, 0
	for _, h := range n.keys {
		n.changed = max(n.changed, h.latest().at.revision)
		if !h.latest().deleted() {
			n.live++
		}
	}
	for _, c := range n.children {
		n.changed = max(n.changed, c.changed)
		n.live += c.live
	}
}

// ascend visits the histories in s in order, until visit returns false.
func (n *node) ascend(s Span, visit func(*history) bool) bool {
	if n.leaf() {
		for _, h := range n.keys[n.slotFor(s.From):] {
			if s.endsBefore(h.key) || !visit(h) {
				return false
			}
		}
		return true
	}
	for _, c := range n.children[n.childFor(s.From):] {
		if !c.ascend(s, visit) {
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
	if n.leaf() {
		n.ascend(s, func(h *history) bool {
			if _, live := h.at(rev); live {
				total++
			}
			return true
		})
		return total
	}
	first, last := n.childFor(s.From), len(n.children)-1
	if s.To != "" {
		last = n.childFor(s.To)
	}
	for i := first; i <= last; i++ {
		part := All
		if i == first {
			part.From = s.From
		}
		if i == last {
			part.To = s.To
		}
		total += n.children[i].count(part, rev)
	}
	return total
}

// trim compacts at rev every history that changed at or after since, the
// previous compaction, and merges nodes that have become small.
func (n *node) trim(since, rev Revision, drop func(*history, version)) {
	if n.changed < since {
		return
	}
	n.keys = slices.DeleteFunc(n.keys, func(h *history) bool {
		h.trim(rev, drop)
		return len(h.versions) == 0
	})
	var kept []*node
	for _, c := range n.children {
		c.trim(since, rev, drop)
		switch last := len(kept) - 1; {
		case c.width() == 0:
		case last >= 0 && kept[last].width()+c.width() <= maxFanout/2:
			kept[last].absorb(c)
		default:
			kept = append(kept, c)
		}
	}
	n.children = kept
	n.summarize()
}

// absorb takes over the content of n's next sibling.
func (n *node) absorb(next *node) {
	if !next.leaf() {
		next.children[0].low = next.low // It stops being a first child, so its bound starts to count.
	}
	n.keys = append(n.keys, next.keys...)
	n.children = append(n.children, next.children...)
	n.summarize()
}
