package raftlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/durable"
)

// ErrNoLog says that a directory holds no log.
var ErrNoLog = errors.New("raftlog: no log")

// FormatError reports a log that a later release wrote.
type FormatError struct{ Found uint32 }

func (e *FormatError) Error() string {
	return fmt.Sprintf("its format is version %d, and this release reads up to %d", e.Found, Format)
}

func segmentNumber(name string) (number uint64, ok bool) {
	_, err := fmt.Sscanf(name, segmentPattern, &number)
	return number, err == nil && name == fmt.Sprintf(segmentPattern, number)
}

// Open reads a log back. It changes nothing unless it succeeds.
func Open(opts Options) (*Log, error) {
	names, err := opts.FS.List(opts.Dir)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	l := &Log{opts: opts}
	for _, name := range names {
		number, ok := segmentNumber(name)
		if !ok {
			continue
		}
		s := &segment{path: opts.FS.PathJoin(opts.Dir, name), number: number}
		if s.file, err = opts.FS.OpenReadWrite(s.path, vfs.WriteCategoryUnspecified); err != nil {
			return nil, errors.Join(err, l.Close())
		}
		l.segments = append(l.segments, s)
	}
	if len(l.segments) == 0 {
		return nil, ErrNoLog
	}
	if err := l.recover(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) recover() error {
	var content []byte
	first := 0
	for i, s := range l.segments {
		info, err := s.file.Stat()
		if err != nil {
			return err
		}
		content = slices.Grow(content[:0], int(info.Size()))[:info.Size()]
		if n, err := s.file.ReadAt(content, 0); n < len(content) {
			return &DamageError{s.path, fmt.Sprintf("it can't be read: %v", err)}
		}
		h, err := readHeader(s, content)
		if err != nil {
			return err
		}
		// Deletions are not synced, so a crash can bring back segments from before a gap or a snapshot.
		if i == 0 || s.number != l.active.number+1 || h.After.Generation != l.base.Generation {
			first, l.base, l.slots = i, h.After, nil
		} else if index, term := l.last(); index != h.After.Index || term != h.After.Term {
			return &DamageError{l.active.path, fmt.Sprintf("it ends at entry %d and should end at %d", index, h.After.Index)}
		}
		l.origin, l.hard, l.active = h.Origin, h.Hard, s
		if err := l.replay(s, content); err != nil {
			return err
		}
	}
	if err := l.settle(content); err != nil {
		return err
	}
	l.leftovers, l.segments = l.segments[:first], l.segments[first:]
	return nil
}

// DropLeftovers deletes the segments that Open found before a gap. Call it once the state is known to
// reach the log's base: if it doesn't, the gap is damage, and they may help to mend it.
func (l *Log) DropLeftovers() error {
	leftovers := l.leftovers
	l.leftovers = nil
	return l.remove(leftovers)
}

// Gap returns the path of the segment whose absence parts the leftovers from the log, if there is one.
func (l *Log) Gap() (path string, found bool) {
	missing := l.segments[0].number - 1
	return l.segmentPath(missing), len(l.leftovers) > 0 && l.leftovers[len(l.leftovers)-1].number != missing
}

// Trimmed returns how many bytes Open wiped as a torn tail, and in which file.
func (l *Log) Trimmed() (path string, size int) { return l.active.path, l.trimmed }

func readHeader(s *segment, content []byte) (h header, err error) {
	if len(content) < preambleLen || !bytes.HasPrefix(content, []byte(segmentMagic)) {
		return h, &DamageError{s.path, "it does not begin as a log does"}
	}
	if format := order.Uint32(content[len(segmentMagic):]); format > Format {
		return h, &FormatError{format}
	}
	payload, ok := readFrame(content, 0, int64(preambleLen))
	if !ok || json.Unmarshal(payload, &h) != nil {
		return h, &DamageError{s.path, "its header fails its checksum"}
	}
	s.after, s.salt, s.size = h.After.Index, h.Salt, int64(preambleLen+frameHeaderLen+len(payload))
	return h, nil
}

// replay reads frames until one is not whole, and leaves s.size there. It leaves l.synced at what the last frame vouches for.
func (l *Log) replay(s *segment, content []byte) error {
	l.synced = s.size
	for {
		payload, ok := readFrame(content, s.salt, s.size)
		if !ok {
			break
		}
		if err := l.replayFrame(s, payload); err != nil {
			return &DamageError{s.path, fmt.Sprintf("%v at byte %d", err, s.size)}
		}
		l.synced = min(syncedBefore(content, s.size), s.size)
		s.size += int64(frameHeaderLen + len(payload))
	}
	if vouchedFor(content, s.salt, s.size) {
		return &DamageError{s.path, fmt.Sprintf("synced data at byte %d fails its checksum", s.size)}
	}
	return nil
}

func (l *Log) replayFrame(s *segment, payload []byte) error {
	if len(payload) < hardStateLen {
		return errMalformed
	}
	l.hard = HardState{order.Uint64(payload), order.Uint64(payload[8:]), order.Uint64(payload[16:])}
	for at := hardStateLen; at < len(payload); {
		e, err := parseEntry(payload[at:])
		if err != nil {
			return err
		}
		switch last, _ := l.last(); {
		case e.GetIndex() > last+1:
			return errors.New("a gap between entries")
		case e.GetIndex() <= l.base.Index: // It replaced an entry of a segment that is gone.
			l.base.Index, l.base.Term, l.slots = e.GetIndex(), e.GetTerm(), nil
		default:
			l.place(e.GetIndex(), slot{term: e.GetTerm(), segment: s, offset: s.size + int64(frameHeaderLen+at), size: entryLen(e)})
		}
		at += entryLen(e)
	}
	return nil
}

// settle wipes a torn tail, so that none of it can follow a later frame, and makes all that was read durable.
//
// A sync alone would not do that. When a sync fails, Linux marks the pages clean and goes on showing them, so that
// the next start reads frames that will never reach the disk. Whatever no frame vouches for is therefore written again.
func (l *Log) settle(content []byte) error {
	s := l.active
	tail := bytes.TrimRight(content[s.size:], "\x00")
	l.trimmed = len(tail)
	clear(tail)
	if unproven := content[l.synced : s.size+int64(len(tail))]; len(unproven) > 0 {
		if _, err := s.file.WriteAt(unproven, l.synced); err != nil {
			return err
		}
	}
	l.synced = s.size
	if err := s.file.SyncData(); err != nil {
		return err
	}
	return durable.SyncDir(l.opts.FS, l.opts.Dir)
}
