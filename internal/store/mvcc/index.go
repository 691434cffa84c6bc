package mvcc

import (
	"slices"
	"sync/atomic"
)

// index is a B+tree of histories that is copied on write while anyone reads it.
//
// A reader freezes the tree, which starts a new generation, and then walks it with no lock for as long as it likes.
// The writer changes only nodes of the newest generation, which no reader has seen, and copies any other that is in its
// way. When nobody reads, it copies nothing. The store's lock keeps a freeze and a change apart.
type index struct {
	root    *node
	readers atomic.Int64
	freezes atomic.Uint64
}

// A generation is the number of freezes before a node was made.
type generation uint64

func newIndex() *index { return &index{root: &node{}} }

// freeze returns a tree that stays as it is until thaw.
func (x *index) freeze() *node {
	x.readers.Add(1)
	x.freezes.Add(1)
	return x.root
}

func (x *index) thaw() { x.readers.Add(-1) }

// unseen returns the oldest generation that no reader can be looking at.
func (x *index) unseen() generation {
	if x.readers.Load() == 0 {
		return 0
	}
	return generation(x.freezes.Load())
}

// add appends v to key's history, and returns the version that it follows, or a deletion if there is none.
func (x *index) add(key []byte, v version) (previous version) {
	g := x.unseen()
	x.root = x.root.writable(g)
	previous = x.root.insert(g, key, v)
	if x.root.width() > maxFanout {
		x.root = &node{born: g, children: []*node{x.root, x.root.split(g)}}
		x.root.summarize()
	}
	return previous
}

// trim compacts at rev every history that changed at or after since, the previous compaction.
func (x *index) trim(since, rev Revision, drop func(*history, version)) {
	x.root = x.root.trim(x.unseen(), since, rev, drop)
	for len(x.root.children) == 1 {
		x.root = x.root.children[0]
	}
}

// writable returns n, or a copy if a reader may see n.
func (n *node) writable(g generation) *node {
	if n.born >= g {
		return n
	}
	own := *n
	own.born, own.keys, own.children = g, slices.Clone(n.keys), slices.Clone(n.children)
	return &own
}

func (n *node) insert(g generation, key []byte, v version) (previous version) {
	if !n.leaf() {
		i := childFor(n, key)
		child := n.children[i].writable(g)
		n.children[i] = child
		if previous = child.insert(g, key, v); child.width() > maxFanout {
			n.children = slices.Insert(n.children, i+1, child.split(g))
		}
	} else if i := slotFor(n, key); i < len(n.keys) && n.keys[i].key == string(key) {
		previous = n.keys[i].latest
		n.keys[i].add(v)
	} else {
		if len(n.keys) == cap(n.keys) { // Leaves are most of a member's memory, so they don't double.
			n.keys = append(slices.Grow([]history(nil), min(len(n.keys)+maxFanout/8, maxFanout+1)), n.keys...)
		}
		n.keys = slices.Insert(n.keys, i, history{key: string(key), latest: v})
	}
	if !previous.deleted() {
		n.live--
	}
	if !v.deleted() {
		n.live++
	}
	n.changed = max(n.changed, v.revision)
	return previous
}

// split moves the upper half of n to a new node.
func (n *node) split(g generation) *node {
	half, upper := n.width()/2, &node{born: g}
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
	for i := range n.keys {
		v := &n.keys[i].latest
		if n.changed = max(n.changed, v.revision); !v.deleted() {
			n.live++
		}
	}
	for _, c := range n.children {
		n.changed = max(n.changed, c.changed)
		n.live += c.live
	}
}

// trim returns what is left of n, with the nodes that have become small merged.
func (n *node) trim(g generation, since, rev Revision, drop func(*history, version)) *node {
	if n.changed < since {
		return n
	}
	n = n.writable(g)
	keys := n.keys[:0]
	for i := range n.keys {
		if n.keys[i].trim(rev, drop) {
			keys = append(keys, n.keys[i])
		}
	}
	if len(keys) < len(n.keys) {
		n.keys = append([]history(nil), keys...)
	}
	var kept []*node
	for _, c := range n.children {
		c = c.trim(g, since, rev, drop)
		switch last := len(kept) - 1; {
		case c.width() == 0:
		case last >= 0 && kept[last].width()+c.width() <= maxFanout/2:
			kept[last] = kept[last].writable(g)
			kept[last].absorb(g, c)
		default:
			kept = append(kept, c)
		}
	}
	n.children = kept
	n.summarize()
	return n
}

// absorb takes over the content of n's next sibling.
func (n *node) absorb(g generation, next *node) {
	first := len(n.children)
	n.keys = append(n.keys, next.keys...)
	n.children = append(n.children, next.children...)
	if !next.leaf() { // Its first child stops being one, so that child's bound starts to count.
		n.children[first] = n.children[first].writable(g)
		n.children[first].low = next.low
	}
	n.summarize()
}
