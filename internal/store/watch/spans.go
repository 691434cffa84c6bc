package watch

import (
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// group is the subscribers to one span.
type group struct {
	span        mvcc.Span
	subscribers map[*Subscription]struct{}
	reach       mvcc.Span // Covers the spans of the subtree that this group heads.
}

// spanIndex finds the groups that a key concerns.
type spanIndex struct {
	groups  map[mvcc.Span]*group
	singles map[string]*group
	// ranges is sorted by start and read as a balanced tree: the middle of a slice heads it.
	ranges []*group
	stale  bool // The reaches need measuring.
}

func (x *spanIndex) add(s *Subscription) {
	g := x.groups[s.span]
	if g == nil {
		g = &group{span: s.span, subscribers: map[*Subscription]struct{}{}}
		x.groups[s.span] = g
		if s.span.Single() {
			x.singles[s.span.From] = g
		} else {
			i, _ := slices.BinarySearchFunc(x.ranges, g, byStart)
			x.ranges, x.stale = slices.Insert(x.ranges, i, g), true
		}
	}
	g.subscribers[s] = struct{}{}
}

func byStart(a, b *group) int { return strings.Compare(a.span.From, b.span.From) }

func (x *spanIndex) remove(s *Subscription) {
	g := x.groups[s.span]
	if delete(g.subscribers, s); len(g.subscribers) > 0 {
		return
	}
	delete(x.groups, s.span)
	if s.span.Single() {
		delete(x.singles, s.span.From)
	} else {
		i := slices.Index(x.ranges, g)
		x.ranges, x.stale = slices.Delete(x.ranges, i, i+1), true
	}
}

func (x *spanIndex) each(do func(*Subscription)) {
	for _, g := range x.groups {
		for s := range g.subscribers {
			do(s)
		}
	}
}

func (x *spanIndex) visit(key string, do func(*group)) {
	if g := x.singles[key]; g != nil {
		do(g)
	}
	if x.stale {
		measure(x.ranges)
		x.stale = false
	}
	stab(x.ranges, key, do)
}

func measure(tree []*group) {
	if len(tree) == 0 {
		return
	}
	mid := len(tree) / 2
	head := tree[mid]
	head.reach = mvcc.Span{From: tree[0].span.From, To: head.span.To}
	for _, side := range [][]*group{tree[:mid], tree[mid+1:]} {
		if measure(side); len(side) == 0 || head.reach.To == "" {
			continue
		}
		if to := side[len(side)/2].reach.To; to == "" || to > head.reach.To {
			head.reach.To = to
		}
	}
}

func stab(tree []*group, key string, do func(*group)) {
	mid := len(tree) / 2
	if len(tree) == 0 || !tree[mid].reach.Contains(key) {
		return
	}
	if tree[mid].span.Contains(key) {
		do(tree[mid])
	}
	stab(tree[:mid], key, do)
	stab(tree[mid+1:], key, do)
}
