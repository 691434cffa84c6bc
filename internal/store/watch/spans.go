package watch

import (
	"cmp"
	"math/rand/v2"
	"strings"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// group is the subscribers to one span.
type group struct {
	span        mvcc.Span
	subscribers []*Subscription // Each knows its place.
	published   run             // Empty except during Publish.

	// The groups of ranges form a treap: a search tree by span, and a heap by a random priority, which keeps it shallow.
	left, right *group
	priority    uint32
	reach       string // The furthest end of a span in this subtree. Like a span's, it is empty for no end.
}

// spanIndex finds the groups that a key concerns. Adding, removing and finding each take O(log n).
type spanIndex struct {
	singles map[string]*group
	ranges  *group
}

func (x *spanIndex) add(s *Subscription, span mvcc.Span) {
	g := x.groupOf(span)
	if g == nil {
		if g = (&group{span: span, priority: rand.Uint32(), reach: span.To}); span.Single() {
			x.singles[span.From] = g
		} else {
			x.ranges = x.ranges.with(g)
		}
	}
	s.group, s.place = g, len(g.subscribers)
	g.subscribers = append(g.subscribers, s)
}

func (x *spanIndex) groupOf(span mvcc.Span) *group {
	if span.Single() {
		return x.singles[span.From]
	}
	g := x.ranges
	for g != nil && g.span != span {
		g = *g.side(span)
	}
	return g
}

func (x *spanIndex) remove(s *Subscription) {
	g := s.group
	last := len(g.subscribers) - 1
	g.subscribers[last].place = s.place
	g.subscribers[s.place], g.subscribers[last] = g.subscribers[last], nil
	switch g.subscribers = g.subscribers[:last]; {
	case last > 0:
	case g.span.Single():
		delete(x.singles, g.span.From)
	default:
		x.ranges = x.ranges.without(g)
		g.left, g.right = nil, nil // A closed subscription keeps its group, which must not keep others.
	}
}

func (x *spanIndex) each(do func(*Subscription)) {
	for _, g := range x.singles {
		g.each(do)
	}
	x.ranges.each(do)
}

func (x *spanIndex) visit(key []byte, do func(*group)) {
	if g := x.singles[string(key)]; g != nil {
		do(g)
	}
	x.ranges.stab(key, do)
}

// side returns the link from g under which span belongs.
func (g *group) side(span mvcc.Span) **group {
	if cmp.Or(strings.Compare(span.From, g.span.From), strings.Compare(span.To, g.span.To)) < 0 {
		return &g.left
	}
	return &g.right
}

// with returns the tree g with the group added.
func (g *group) with(added *group) *group {
	if g == nil {
		return added
	}
	link := g.side(added.span)
	child := (*link).with(added)
	switch *link = child; {
	case child.priority <= g.priority:
		return g.measure()
	case link == &g.left:
		g.left, child.right = child.right, g
	default:
		g.right, child.left = child.left, g
	}
	g.measure()
	return child.measure()
}

// without returns the tree g without one of its groups.
func (g *group) without(removed *group) *group {
	if g == removed {
		return join(g.left, g.right)
	}
	link := g.side(removed.span)
	*link = (*link).without(removed)
	return g.measure()
}

// join makes one tree of two, of which all of the first come before the second.
func join(low, high *group) *group {
	switch {
	case low == nil || high == nil:
		return cmp.Or(low, high)
	case low.priority > high.priority:
		low.right = join(low.right, high)
		return low.measure()
	}
	high.left = join(low, high.left)
	return high.measure()
}

// measure sets the reach of g from that of its children, and returns g.
func (g *group) measure() *group {
	g.reach = g.span.To
	for _, child := range [...]*group{g.left, g.right} {
		if child != nil && g.reach != "" && (child.reach == "" || child.reach > g.reach) {
			g.reach = child.reach
		}
	}
	return g
}

// stab visits the groups of the tree g whose spans hold key.
func (g *group) stab(key []byte, do func(*group)) {
	for ; g != nil && endsAfter(g.reach, key); g = g.right {
		if g.left.stab(key, do); string(key) < g.span.From {
			return
		}
		if endsAfter(g.span.To, key) {
			do(g)
		}
	}
}

func endsAfter(end string, key []byte) bool { return end == "" || string(key) < end }

func (g *group) each(do func(*Subscription)) {
	for ; g != nil; g = g.right {
		g.left.each(do)
		for _, s := range g.subscribers {
			do(s)
		}
	}
}
