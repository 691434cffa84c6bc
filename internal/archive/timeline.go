package archive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/snapshot"
)

const (
	// snapshotBlockBytes is larger than a segment's, since a snapshot is read whole.
	snapshotBlockBytes = 4 << 20
	// sampleSize is how many of a store's oldest keys are looked for in the archive, to tell a restored store from a stranger.
	sampleSize = 100
)

// ErrStranger says that the archive holds another cluster's data.
var ErrStranger = errors.New("it holds another cluster's data")

// A taken snapshot is on its way from the store to the archive.
type taken struct {
	*snapshot.File
	at  point
	end fingerprint
}

func take(ctx context.Context, source Source, notBefore stamp) (*taken, error) {
	t := &taken{at: point{time: max(stampOf(time.Now()), notBefore)}}
	auth, err := askAuth(ctx, source) // Asked first, so that a change in between is noticed as one.
	if err != nil {
		return nil, err
	}
	if t.File, err = spool("the store's snapshot", snapshot.Options{}, func(to *os.File) error { return source.Snapshot(ctx, to) }); err != nil {
		return nil, fmt.Errorf("take a snapshot: %w", err)
	}
	t.at.revision, t.end.Auth = t.Revision(), auth
	return t, nil
}

// putSnapshot packs a snapshot and stores it.
func (a *Archive) putSnapshot(ctx context.Context, t *taken, timeline stamp, kind pieceKind) (piece, error) {
	return a.putLarge(ctx, func(w *pieceWriter) (piece, error) {
		content, buffer := t.Content(), make([]byte, snapshotBlockBytes)
		for {
			n, err := io.ReadFull(content, buffer)
			if errors.Is(err, io.EOF) {
				return w.finish(piece{timeline: timeline, from: t.at, to: t.at, kind: kind}, t.end)
			} else if err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
				err = errors.Join(ctx.Err(), w.add(buffer[:n], nil))
			}
			if err != nil {
				return piece{}, err
			}
		}
	})
}

// putLarge stores a piece by way of a temporary file.
func (a *Archive) putLarge(ctx context.Context, write func(*pieceWriter) (piece, error)) (piece, error) {
	temp, err := tempFile()
	if err != nil {
		return piece{}, err
	}
	defer func() { _ = temp.Close() }() // It has no name.
	buffer := bufio.NewWriterSize(temp, tailGuess)
	p, err := write(&pieceWriter{to: buffer})
	if err = errors.Join(err, buffer.Flush()); err != nil {
		return p, err
	}
	return p, a.put(ctx, p, temp)
}

func (a *Archive) put(ctx context.Context, p piece, content io.ReaderAt) error {
	if err := a.store.Put(ctx, a.prefix+p.name(), content, p.size); err != nil {
		return fmt.Errorf("write to %s: %w", a.Name, err)
	}
	return nil
}

// beginTimeline stores a snapshot of a store that the archive can't simply go on with.
func (f *Follower) beginTimeline(ctx context.Context, source Source, c *Catalog) (piece, fingerprint, error) {
	tail, exists := c.tail()
	if exists && tail.to.time > f.written() && time.Since(tail.to.time.time()).Abs() < 2*f.heartbeat {
		return piece{}, fingerprint{}, errors.New("another follower has just written to the archive, for a store with another history")
	}
	t, err := take(ctx, source, tail.to.time+1)
	if err != nil {
		return piece{}, fingerprint{}, err
	}
	defer func() { _ = t.Close() }() // It was only read.
	kind, err := c.relate(ctx, t)
	if errors.Is(err, ErrStranger) && f.Adopt {
		kind, err = restoredSnapshot, nil
	}
	if err != nil {
		return piece{}, fingerprint{}, err
	}
	p, err := f.Archive.putSnapshot(ctx, t, t.at.time, kind)
	if err != nil {
		return p, t.end, err
	}
	// Of two followers that begin at once, at least one sees the other here, and gives way.
	after, err := f.Archive.List(ctx)
	if err == nil && slices.ContainsFunc(after.pieces, func(other piece) bool { return other.timeline > tail.timeline && other != p }) {
		err = errors.Join(errors.New("another follower has just begun a timeline"), f.Archive.remove(ctx, p))
	}
	return p, t.end, err
}

// relate says how a snapshot follows on from the archive, and completes its fingerprint.
func (c *Catalog) relate(ctx context.Context, t *taken) (pieceKind, error) {
	var known map[string]liveKey
	last := c.newest()
	if last != nil {
		var err error
		known, _, err = c.state(ctx, last.end())
		if _, damaged := errors.AsType[*DamageError](err); damaged { // Nothing can be compared, and a good snapshot is badly needed.
			last = nil
		} else if err != nil {
			return "", err
		}
	}
	var oldest []*mvccpb.KeyValue
	continues := last != nil && t.at.revision >= last.to.revision
	err := t.Current(func(kv *mvccpb.KeyValue) error {
		t.end.Keys++
		if t.end.note(kv); len(oldest) < sampleSize {
			oldest = append(oldest, kv)
		}
		// In one history, a key that is older than the archive's end is there, and unchanged unless it was written since.
		if was := known[string(kv.Key)]; continues && kv.CreateRevision <= last.to.revision {
			continues = was.created == kv.CreateRevision && (kv.ModRevision > last.to.revision || was.revision == kv.ModRevision && was.sum == t.end.Sum)
		}
		return nil
	})
	switch {
	case err != nil || len(c.pieces) == 0:
		return firstSnapshot, err
	case last == nil, continues && t.at.revision-last.to.revision < snapshot.DefaultBump/2 && t.Compacted() > last.to.revision:
		return gapSnapshot, nil
	case continues && t.Compacted() > last.to.revision, len(known) == 0:
		return restoredSnapshot, nil
	}
	return restoredSnapshot, c.recognize(ctx, oldest)
}

// recognize fails unless the archive has seen most of these versions. A restore keeps versions as they were.
func (c *Catalog) recognize(ctx context.Context, sample []*mvccpb.KeyValue) error {
	var keys []string
	sample = slices.DeleteFunc(sample, func(kv *mvccpb.KeyValue) bool { return kv.ModRevision > c.newest().to.revision })
	for _, kv := range sample {
		keys = append(keys, string(kv.Key))
	}
	versions, err := c.Versions(ctx, keys...)
	if err != nil {
		return err
	}
	seen := 0
	for _, kv := range sample {
		same := func(v Version) bool {
			return v.ModRevision == kv.ModRevision && slices.Equal(v.Key, kv.Key) && slices.Equal(v.Value, kv.Value)
		}
		if slices.ContainsFunc(versions, same) {
			seen++
		}
	}
	// In a small store, the writes since the restore can outnumber what it brought back. They are the newest.
	if oldestSeen := len(sample) < sampleSize && seen > 0 && slices.ContainsFunc(versions, func(v Version) bool { return proto.Equal(v.KeyValue, sample[0]) }); 2*seen <= len(sample) && !oldestSeen {
		return fmt.Errorf("%s is not followed: %w. Give this store an archive of its own", c.archive.Name, ErrStranger)
	}
	return nil
}
