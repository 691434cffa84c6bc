package mvcc

import (
	"errors"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

const (
	// maxSearchedKeys is how many keys a search for changes looks at before it leaves the job to Pebble.
	maxSearchedKeys = 16 << 10
	// maxSorted is about how many changes one search puts in order.
	maxSorted = 4 << 10
)

// Changes returns the changes to span from revision from on, in order; a
// deletion has Version 0. It ends with the revision in which it has looked at
// about budget bytes, or sooner, and returns that revision as through.
//
// The index finds the changes of a few keys, whatever has happened to the others.
// Where many keys of the span have changed, it is cheaper to go through all changes in Pebble, which has them in order.
func (s *Store) Changes(span Span, from Revision, budget int) (changes []*mvccpb.KeyValue, through Revision, err error) {
	f, err := s.freeze()
	if err != nil {
		return nil, 0, err
	}
	defer f.release()
	switch {
	case from < f.compacted:
		return nil, 0, ErrCompacted
	case from > f.revision:
		return nil, f.revision, nil
	}
	found, through, ok := f.root.searchChanges(span, from, f.revision)
	if !ok {
		return s.scanChanges(span, from, budget)
	}
	p := page{budget: budget, through: through}
	for _, e := range found {
		if !p.reaches(e.revision) {
			break
		}
		p.take(e.key, e.version)
	}
	return p.kvs, p.through, f.values.fill(p.wants, nil)
}

// searchChanges returns in order the changes to span between two revisions, and lowers the second as long as they are too many.
func (n *node) searchChanges(span Span, from, newest Revision) (found []entry, through Revision, ok bool) {
	through, searched := newest, 0
	ok = n.walk(span, route{skip: func(n *node) bool { return n.changed < from }}, func(h history) bool {
		for i, end := h.upTo(from-1), h.upTo(through); i < end && h.version(i).revision <= through; i++ {
			for found = append(found, entry{h.key, h.version(i)}); len(found) > maxSorted && through > from; {
				through = from + (through-from)/2
				found = slices.DeleteFunc(found, func(e entry) bool { return e.revision > through })
			}
		}
		searched++
		return searched <= maxSearchedKeys
	})
	if ok {
		slices.SortFunc(found, func(a, b entry) int { return a.at().compare(b.at()) })
	}
	return found, through, ok
}

var errEnough = errors.New("enough")

// scanChanges is Changes from Pebble.
func (s *Store) scanChanges(span Span, from Revision, budget int) ([]*mvccpb.KeyValue, Revision, error) {
	s.mu.RLock()
	p, compacted := page{budget: budget, through: s.Revision()}, s.compacted
	c, err := s.openCursor()
	s.mu.RUnlock()
	if err != nil {
		return nil, 0, err
	}
	defer c.Close()
	if from < compacted {
		return nil, 0, ErrCompacted
	}
	lower, upper := position{revision: from}, position{revision: p.through + 1}
	err = scan(c.iter, lower.appendKey(nil, spaceChanges), upper.appendKey(nil, spaceChanges), func(at, data []byte) error {
		key, v, err := parseChange(at, data)
		switch {
		case err != nil:
			return err
		case !p.reaches(v.revision):
			return errEnough
		case span.Contains(string(key)):
			p.take(key, v)
		default:
			p.budget -= len(data)
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, 0, err
	}
	return p.kvs, p.through, c.values.fill(p.wants, nil)
}

// page gathers whole revisions until its budget is spent.
type page struct {
	selection
	budget        int
	last, through Revision
}

// reaches reports whether the next change, which was made at rev, is still within the page. If not, the page ends.
func (p *page) reaches(rev Revision) bool {
	if p.budget <= 0 && rev > p.last {
		p.through = p.last
		return false
	}
	p.last = rev
	return true
}

func (p *page) take(key []byte, v version) {
	p.add(key, v, true)
	p.budget -= int(v.cost(len(key)))
}
