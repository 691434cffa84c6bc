package mvcc

import "runtime"

// trimSlice is how many leaves a compaction trims at a time. Readers and the writer wait for no more than that.
const trimSlice = 64

// A trimming is a compaction on its way through the index, in order of key. Until it has passed a key, that key has
// versions which no read can ask for any more. They count toward Size, and are otherwise harmless.
type trimming struct {
	since, rev Revision // What hasn't changed from since on, an earlier compaction has trimmed.
	from       string   // The keys before it are done.
	drop       func(key []byte, v version)
	budget     int // How many more leaves this slice may take.
}

// compact needs s.mu held. It does the first slice, which in a small store is all, and reports whether more is left.
func (s *Store) compact(rev Revision) (more bool) {
	since := s.compacted
	if s.trimming != nil {
		since = s.trimming.since
	}
	s.compacted, s.trimming = rev, &trimming{since: since, rev: rev, drop: s.discard}
	return s.trimSome()
}

func (s *Store) discard(key []byte, v version) {
	s.garbage.add(v.at())
	s.garbage.bytes += v.cost(len(key))
	s.size.Add(-v.cost(len(key)))
}

// trimSome needs s.mu held.
func (s *Store) trimSome() (more bool) {
	if s.trimming != nil && !s.index.trim(s.trimming) {
		s.trimming = nil
	}
	return s.trimming != nil
}

// FinishCompaction returns once Size no longer counts what has been compacted. It helps with the work, and holds nobody else up.
func (s *Store) FinishCompaction() {
	s.finishing.Lock()
	defer s.finishing.Unlock()
	for {
		s.mu.Lock()
		more := s.engine != nil && s.trimSome()
		if s.mu.Unlock(); !more {
			return
		}
		runtime.Gosched() // Or it would have the lock again before those who waited for it.
	}
}

// trim does one slice, and reports whether more is left.
func (x *index) trim(t *trimming) (more bool) {
	t.budget = trimSlice
	x.root, more = x.root.trim(x.unseen(), t)
	for len(x.root.children) == 1 {
		x.root = x.root.children[0]
	}
	return more
}

// trim returns what is left of n, with the nodes that have become small merged. If more of n is to be done, it has moved t.from there.
func (n *node) trim(g generation, t *trimming) (left *node, more bool) {
	switch {
	case n.changed < t.since, n.leaf() && n.keys.older == nil && n.live == int64(n.keys.len()):
		return n, false
	case n.leaf():
		n = n.writable(g)
		n.keys.trim(t.rev, t.drop)
		t.budget--
	default:
		n = n.writable(g)
		more = n.trimChildren(g, t)
	}
	n.summarize()
	return n, more
}

func (n *node) trimChildren(g generation, t *trimming) (more bool) {
	i := childFor(n, t.from)
	kept := append([]*node(nil), n.children[:i]...)
	for ; i < len(n.children) && !more; i++ {
		c := n.children[i]
		if c, more = c.trim(g, t); !more && t.budget <= 0 && i+1 < len(n.children) {
			t.from, more = n.children[i+1].low, true
		}
		switch last := len(kept) - 1; {
		case c.width() == 0:
		case last >= 0 && kept[last].hasRoomFor(c):
			kept[last] = kept[last].writable(g)
			kept[last].absorb(g, c)
		default:
			kept = append(kept, c)
		}
	}
	n.children = append(kept, n.children[i:]...)
	return more
}

// hasRoomFor reports whether the two would together be at most half full.
func (n *node) hasRoomFor(next *node) bool {
	return n.width()+next.width() <= maxFanout/2 && len(n.keys.records)+len(next.keys.records) <= maxLeafBytes/2
}

// absorb takes over the content of n's next sibling.
func (n *node) absorb(g generation, next *node) {
	first := len(n.children)
	n.keys.extend(&next.keys, 0, next.keys.len())
	n.children = append(n.children, next.children...)
	if !next.leaf() { // Its first child stops being one, so that child's bound starts to count.
		n.children[first] = n.children[first].writable(g)
		n.children[first].low = next.low
	}
	n.summarize()
}
