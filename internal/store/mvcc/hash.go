package mvcc

import (
	"errors"
	"slices"
)

// Digest sums up the history between two revisions.
type Digest struct {
	Hash      uint32
	Compacted Revision
	Revision  Revision
}

// Hash digests every uncompacted version up to rev, values included; 0 means the newest.
func (s *Store) Hash(rev Revision) (Digest, error) { return s.hash(rev, true) }

// HashLive digests the keys as they were at rev, so that no compaction changes it.
func (s *Store) HashLive(rev Revision) (Digest, error) { return s.hash(rev, false) }

func (s *Store) hash(rev Revision, withHistory bool) (Digest, error) {
	f, c, err := s.freezeWithCursor()
	if err != nil {
		return Digest{}, err
	}
	defer c.Close()
	d := Digest{Compacted: f.compacted, Revision: f.revision}
	if rev <= 0 {
		rev = d.Revision
	}
	if err := readable(rev, d.Compacted, d.Revision); err != nil {
		f.release()
		return d, err
	}
	d.Revision = rev
	// Pebble has compacted versions until a sweep, so the index says which of the early ones count.
	allFrom := rev + 1
	if withHistory {
		allFrom = d.Compacted
	}
	kept := f.root.survivors(allFrom, f.compacted)
	f.release()

	sum, values := newChecksum(), readAhead{pin: c.values}
	sum.Write(position{revision: rev}.appendKey(nil, spaceChanges))
	var scratch []byte
	err = c.changes(func(key []byte, v version) error {
		switch {
		case v.revision > rev:
			return errEnough
		case v.revision >= allFrom:
		case len(kept) > 0 && kept[0] == v.at():
			kept = kept[1:]
		default:
			return nil
		}
		value, err := values.value(v)
		scratch = appendChange(v.at().appendKey(scratch[:0], spaceChanges), key, v)
		sum.Write(scratch)
		sum.Write(value)
		return err
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	d.Hash = sum.Sum32()
	return d, err
}

func (s *Store) freezeWithCursor() (frozen, cursor, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c, err := s.openCursor()
	if err != nil {
		return frozen{}, c, err
	}
	return s.freezeLocked(), c, nil
}

// survivors returns in order the positions of the versions that were live just before rev.
// One that was replaced in the compacted revision is not among them, though the compaction may not have reached it yet.
func (n *node) survivors(rev, compacted Revision) (kept []position) {
	n.walk(All, route{}, func(h history) bool {
		if v, live := h.at(rev - 1); live && h.upTo(compacted) <= h.upTo(rev-1) {
			kept = append(kept, v.at())
		}
		return true
	})
	slices.SortFunc(kept, position.compare)
	return kept
}
