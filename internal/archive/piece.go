package archive

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// A stamp is a time in milliseconds since 1970, by a follower's clock.
type stamp int64

func stampOf(t time.Time) stamp { return stamp(t.UnixMilli()) }

func (s stamp) time() time.Time { return time.UnixMilli(int64(s)) }

func (s stamp) String() string { return FormatTime(s.time()) }

// FormatTime writes a time so that ParseWhen reads it back exactly.
func FormatTime(t time.Time) string { return t.Local().Format("2006-01-02T15:04:05.000Z07:00") }

// A pieceKind says what a piece holds, and for a snapshot why it was taken.
type pieceKind string

const (
	// A timeline begins with a snapshot of one of these three kinds.
	firstSnapshot    pieceKind = "first.db"
	gapSnapshot      pieceKind = "gap.db"
	restoredSnapshot pieceKind = "restored.db"
	periodicSnapshot pieceKind = "periodic.db"

	timedSegment pieceKind = "changes"
	// A late segment was read from the store's history, so its changes are known only to lie within its times.
	lateSegment pieceKind = "late"
	// An auth piece holds the users and roles, whose changes no watch shows.
	authPiece pieceKind = "auth"
)

// A piece is one file. A segment holds the revisions and the times after from, up to and with to. In the other kinds the two are equal.
type piece struct {
	// timeline is when the piece's timeline began.
	timeline stamp
	from, to point
	kind     pieceKind
	size     int64
}

// A point says that the store was at a revision at a time.
type point struct {
	revision int64
	time     stamp
}

var pieceName = regexp.MustCompile(`^(\d{13})_(\d{13})-(\d{13})_r(\d{1,18})-(\d{1,18})\.((?:first|gap|restored|periodic)\.db|changes|late|auth)\.zst$`)

func (p piece) name() string {
	return fmt.Sprintf("%013d_%013d-%013d_r%d-%d.%s.zst", p.timeline, p.from.time, p.to.time, p.from.revision, p.to.revision, p.kind)
}

func parsePiece(name string, size int64) (piece, bool) {
	parts := pieceName.FindStringSubmatch(name)
	if parts == nil {
		return piece{}, false
	}
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(parts[i], 10, 64) // 18 digits fit.
		return n
	}
	return piece{stamp(number(1)), point{number(4), stamp(number(2))}, point{number(5), stamp(number(3))}, pieceKind(parts[6]), size}, true
}

func (p piece) isSegment() bool  { return p.kind == timedSegment || p.kind == lateSegment }
func (p piece) isSnapshot() bool { return !p.isSegment() && p.kind != authPiece }

// replaces reports whether p holds all that another segment does. No two pieces replace each other, so two followers can't remove both.
func (p piece) replaces(other piece) bool {
	return p.kind == timedSegment && other.isSegment() && p.timeline == other.timeline && p.name() != other.name() &&
		p.from.revision <= other.from.revision && p.from.time <= other.from.time && p.to.revision >= other.to.revision && p.to.time >= other.to.time
}
