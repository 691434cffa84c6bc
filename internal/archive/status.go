package archive

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Status says what an archive can bring back. Its JSON is promised to scripts.
type Status struct {
	Spans  []Span `json:"spans"`
	Pieces int    `json:"pieces"`
	Bytes  int64  `json:"bytes"`
	// Problems name pieces that are missing or damaged.
	Problems []string `json:"problems"`
}

// A Span is a stretch in which every revision can be restored.
type Span struct {
	Stretch
	// After says what lies between the span before and this one.
	After string `json:"after,omitempty"`
	// Untimed are the stretches within it that can be restored only by revision.
	Untimed []Stretch `json:"untimed,omitempty"`
}

// A Stretch lies between two moments.
type Stretch struct {
	From         time.Time `json:"from"`
	To           time.Time `json:"to"`
	FromRevision int64     `json:"fromRevision"`
	ToRevision   int64     `json:"toRevision"`
}

func stretch(from, to point) Stretch {
	return Stretch{from.time.time(), to.time.time(), from.revision, to.revision}
}

// Status describes the catalog. With verify it first reads every byte, and leaves out what is damaged.
func (c *Catalog) Status(ctx context.Context, verify bool) (status Status, err error) {
	status = Status{Spans: []Span{}, Pieces: len(c.pieces), Problems: []string{}}
	for _, p := range c.pieces {
		status.Bytes += p.size
	}
	sound := c
	if verify {
		damage, err := c.verify(ctx, status.Bytes)
		if err != nil {
			return status, err
		}
		for _, d := range damage {
			sound, status.Problems = sound.without(d.piece), append(status.Problems, d.Error())
		}
	}
	for i, s := range sound.spans {
		described := Span{Stretch: stretch(s.from, s.to), Untimed: s.untimed()}
		switch {
		case i == 0:
		case s.snapshots[0].kind == gapSnapshot:
			described.After = "a gap: the store had compacted changes that no follower had read"
		case s.snapshots[0].kind == periodicSnapshot:
			described.After = "a gap: a piece is missing or damaged"
		default:
			described.After = "a new timeline: the store was restored"
		}
		status.Spans = append(status.Spans, described)
	}
	status.Problems = append(status.Problems, sound.missing()...)
	return status, nil
}

func (s *span) untimed() (stretches []Stretch) {
	for i, p := range s.segments {
		if p.kind == lateSegment && i > 0 && s.segments[i-1].kind == lateSegment {
			last := &stretches[len(stretches)-1]
			last.To, last.ToRevision = p.to.time.time(), p.to.revision
		} else if p.kind == lateSegment {
			stretches = append(stretches, stretch(p.from, p.to))
		}
	}
	return stretches
}

// missing names the holes that the pieces around them give away.
func (c *Catalog) missing() (problems []string) {
	var reached piece
	for _, p := range c.pieces {
		switch {
		case p.kind == authPiece:
			continue
		case p.timeline != reached.timeline:
			if reached = p; c.spanOf(p.timeline) == nil {
				problems = append(problems, fmt.Sprintf("the timeline that began at %s has no snapshot", p.timeline))
			}
		case p.isSegment() && p.from.revision > reached.to.revision:
			problems = append(problems, fmt.Sprintf("the changes from revision %d to %d are missing", reached.to.revision+1, p.from.revision))
		}
		if p.isSegment() && p.to.revision > reached.to.revision {
			reached = p
		}
	}
	return problems
}

func (c *Catalog) spanOf(timeline stamp) *span {
	for _, s := range c.spans {
		if s.timeline() == timeline {
			return s
		}
	}
	return nil
}

func (c *Catalog) verify(ctx context.Context, total int64) (damage []*DamageError, err error) {
	var done int64
	for _, p := range c.pieces {
		err := c.verifyPiece(ctx, p)
		if d, damaged := errors.AsType[*DamageError](err); damaged {
			damage = append(damage, d)
		} else if err != nil {
			return nil, err
		}
		if done += p.size; c.archive.Progress != nil {
			c.archive.Progress(done, total)
		}
	}
	return damage, nil
}

func (c *Catalog) verifyPiece(ctx context.Context, p piece) error {
	if p.isSegment() {
		return c.scan(ctx, p, func(*record) error { return nil })
	}
	o, err := c.archive.open(ctx, p)
	if err != nil {
		return err
	}
	return o.each(ctx, func([]byte) error { return nil })
}
