package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Moment is a state of the store that the archive can bring back.
type Moment struct {
	Revision int64
	// Time is one at which the store was at that revision.
	Time time.Time

	span *span
	// sampled is the time up to which samples of leases, users and roles count.
	sampled stamp
}

func (m Moment) String() string { return point{m.Revision, stampOf(m.Time)}.String() }

func (s *span) end() Moment { return Moment{s.to.revision, s.to.time.time(), s, s.to.time} }

// An OutOfReachError refuses a moment that the archive doesn't hold.
type OutOfReachError struct{ text string }

func (e *OutOfReachError) Error() string { return e.text }

func outOfReach(format string, args ...any) error {
	return &OutOfReachError{fmt.Sprintf(format, args...)}
}

// Find returns the moment that is asked for. Of two timelines with one revision, it takes the later.
func (c *Catalog) Find(ctx context.Context, when When) (Moment, error) {
	if when.Revision == 0 && when.Time.IsZero() {
		if tail, _ := c.tail(); c.broken() {
			return Moment{}, outOfReach("the newest moment, %s, can't be restored, since a piece before it is missing. %s", tail.to, c.restorable())
		}
		return c.newest().end(), nil
	}
	at := stampOf(when.Time)
	for _, s := range slices.Backward(c.spans) {
		switch {
		case when.Revision != 0 && s.from.revision <= when.Revision && when.Revision <= s.to.revision:
			return c.atRevision(ctx, s, when.Revision)
		case when.Revision == 0 && s.from.time <= at && at <= s.to.time:
			return c.atTime(ctx, s, at)
		}
	}
	if when.Revision != 0 {
		return Moment{}, outOfReach("the archive doesn't hold revision %d. %s", when.Revision, c.restorable())
	}
	return Moment{}, outOfReach("the archive doesn't hold %s. %s", at, c.restorable())
}

func (c *Catalog) atRevision(ctx context.Context, s *span, revision int64) (Moment, error) {
	m := Moment{revision, s.from.time.time(), s, s.from.time}
	i := slices.IndexFunc(s.segments, func(p piece) bool { return p.to.revision >= revision })
	if revision == s.from.revision {
		return m, nil
	}
	err := c.scan(ctx, s.segments[i], func(r *record) error {
		if r.kind != changeRecord || r.revision < revision {
			return nil
		}
		m.Time, m.sampled = r.time.time(), r.time
		return errEnough
	})
	return m, err
}

func (c *Catalog) atTime(ctx context.Context, s *span, at stamp) (Moment, error) {
	i := slices.IndexFunc(s.segments, func(p piece) bool { return p.to.time >= at })
	if i < 0 {
		return Moment{s.from.revision, at.time(), s, at}, nil
	}
	p := s.segments[i]
	m := Moment{max(p.from.revision, s.from.revision), at.time(), s, at}
	if p.kind == lateSegment && at > p.from.time && at < p.to.time {
		until := p.to
		for _, next := range s.segments[i:] { // Catching up may have taken several.
			if next.kind != lateSegment {
				break
			}
			until = next.to
		}
		return m, outOfReach("no follower was listening at %s, so the changes between %s and %s have no times. Give one of those two, or a revision between them", at, p.from, until)
	}
	err := c.scan(ctx, p, func(r *record) error {
		if r.kind == changeRecord && r.time > at {
			return errEnough
		} else if r.kind == changeRecord {
			m.Revision = max(m.Revision, r.revision)
		}
		return nil
	})
	return m, err
}

// Before returns the moment just before a version was written.
func (c *Catalog) Before(ctx context.Context, v Version) (Moment, error) {
	if v.Began {
		return Moment{}, outOfReach("the archive holds nothing from just before %s. %s", v.span.from, c.restorable())
	}
	return c.atRevision(ctx, v.span, v.ModRevision-1)
}

// errEnough ends a scan early.
var errEnough = errors.New("enough")

// scan visits a segment's records.
func (c *Catalog) scan(ctx context.Context, p piece, visit func(*record) error) error {
	o, err := c.archive.open(ctx, p)
	if err == nil {
		err = o.each(ctx, o.records(visit))
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// records turns a visitor of records into one of blocks.
func (o *openPiece) records(visit func(*record) error) func([]byte) error {
	return func(plain []byte) error {
		err := eachRecord(plain, visit)
		if errors.Is(err, errMalformed) {
			return &DamageError{o.piece, err.Error()}
		}
		return err
	}
}
