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
	if x.root.overfull() {
		x.root = &node{born: g, children: []*node{x.root, x.root.split(g)}}
		x.root.summarize()
	}
	return previous
}

// writable returns n, or a copy if a reader may see n.
func (n *node) writable(g generation) *node {
	if n.born >= g {
		return n
	}
	own := *n
	own.born, own.keys, own.children = g, n.keys.slice(0, n.keys.len()), slices.Clone(n.children)
	return &own
}

func (n *node) insert(g generation, key []byte, v version) (previous version) {
	if !n.leaf() {
		i := childFor(n, key)
		child := n.children[i].writable(g)
		n.children[i] = child
		if previous = child.insert(g, key, v); child.overfull() {
			n.children = slices.Insert(n.children, i+1, child.split(g))
		}
	} else {
		previous = n.keys.add(key, v)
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
		n.keys, upper.keys = n.keys.slice(0, half), n.keys.slice(half, n.keys.len())
		upper.low = string(upper.keys.key(0))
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
	for i := range n.keys.len() {
		rev, live := n.keys.lastChange(i)
		if n.changed = max(n.changed, rev); live {
			n.live++
		}
	}
	for _, c := range n.children {
		n.changed = max(n.changed, c.changed)
		n.live += c.live
	}
}
