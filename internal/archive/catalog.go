package archive

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/snapshot"
)

// A Catalog is one listing of an archive.
type Catalog struct {
	archive *Archive
	// pieces are in order of timeline and then of time.
	pieces []piece
	spans  []*span
	// unpacked are the snapshots that have been read.
	unpacked map[piece]*snapshot.File
}

// A span is a stretch of a timeline in which every revision can be restored. It begins with a snapshot.
type span struct {
	from, to            point
	snapshots, segments []piece
}

func (s *span) timeline() stamp { return s.snapshots[0].timeline }

func newCatalog(a *Archive, pieces []piece) *Catalog {
	slices.SortFunc(pieces, func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.timeline, b.timeline), cmp.Compare(a.from.time, b.from.time), cmp.Compare(b.to.time, a.to.time), cmp.Compare(a.kind, b.kind))
	})
	c := &Catalog{archive: a, pieces: pieces, unpacked: map[piece]*snapshot.File{}}
	for _, p := range pieces {
		if !p.isSnapshot() {
			continue
		}
		if last := c.newest(); last != nil && last.timeline() == p.timeline && p.to.revision <= last.to.revision {
			last.snapshots = append(last.snapshots, p)
		} else {
			c.spans = append(c.spans, c.spanFrom(p))
		}
	}
	return c
}

// spanFrom follows the segments from a snapshot for as long as no revision is missing.
func (c *Catalog) spanFrom(start piece) *span {
	s := &span{from: start.to, to: start.to, snapshots: []piece{start}}
	for _, p := range c.pieces {
		continues := p.isSegment() && p.timeline == start.timeline && p.from.revision <= s.to.revision
		if continues && (p.to.revision > s.to.revision || p.to.revision == s.to.revision && p.to.time > s.to.time) {
			s.segments, s.to = append(s.segments, p), point{p.to.revision, max(p.to.time, s.to.time)}
		}
	}
	return s
}

func (c *Catalog) newest() *span {
	if len(c.spans) == 0 {
		return nil
	}
	return c.spans[len(c.spans)-1]
}

// tail is the piece that reaches furthest, whether or not it can be restored.
func (c *Catalog) tail() (tail piece, exists bool) {
	for _, p := range c.pieces {
		if p.kind != authPiece && p.kind != periodicSnapshot &&
			cmp.Or(cmp.Compare(p.timeline, tail.timeline), cmp.Compare(p.to.revision, tail.to.revision), cmp.Compare(p.to.time, tail.to.time)) > 0 {
			tail, exists = p, true
		}
	}
	return tail, exists
}

// broken reports whether a piece is missing before the newest changes, so that they can't be restored.
func (c *Catalog) broken() bool {
	tail, exists := c.tail()
	last := c.newest()
	return last == nil || exists && (tail.timeline > last.timeline() || tail.to.revision > last.to.revision)
}

// without is the catalog that is left if some pieces are lost.
func (c *Catalog) without(lost ...piece) *Catalog {
	return newCatalog(c.archive, slices.DeleteFunc(slices.Clone(c.pieces), func(p piece) bool { return slices.Contains(lost, p) }))
}

func (c *Catalog) explainDamage(err error) error {
	if damage, ok := errors.AsType[*DamageError](err); ok {
		return fmt.Errorf("%w. %s", err, c.without(damage.piece).restorable())
	}
	return err
}

// restorable is a sentence that names every moment that can be restored.
func (c *Catalog) restorable() string {
	if len(c.spans) == 0 {
		return "No moment can be restored"
	}
	var texts []string
	for _, s := range c.spans {
		texts = append(texts, fmt.Sprintf("%s to %s", s.from, s.to))
	}
	return "What can be restored: " + strings.Join(texts, "; ")
}

func (p point) String() string { return fmt.Sprintf("%s (revision %d)", p.time, p.revision) }

func (c *Catalog) close() {
	for _, file := range c.unpacked {
		_ = file.Close() // It was only read.
	}
	clear(c.unpacked)
}
