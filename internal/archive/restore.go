package archive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/snapshot"
)

const (
	// unknownTTL, in seconds, is for a lease that had ended before a follower could ask for its TTL.
	unknownTTL = 60
	// samplesAhead is how many timed segments after a moment are searched for a lease that was sampled later than its key.
	samplesAhead = 3
)

// base is the snapshot from which a moment is replayed.
func (m Moment) base() piece {
	base := m.span.snapshots[0]
	for _, p := range m.span.snapshots {
		if p.to.revision <= m.Revision && p.to.time <= m.sampled {
			base = p
		}
	}
	return base
}

// unpack opens a snapshot, which stays open for as long as the catalog is read.
func (c *Catalog) unpack(ctx context.Context, p piece) (*snapshot.File, error) {
	if file := c.unpacked[p]; file != nil {
		return file, nil
	}
	o, err := c.archive.open(ctx, p)
	if err != nil {
		return nil, err
	}
	file, err := spool(p.name(), snapshot.Options{SkipHashCheck: true}, func(to *os.File) error { // The blocks have checksums.
		return o.each(ctx, func(plain []byte) error {
			_, err := to.Write(plain)
			return err
		})
	})
	if err == nil {
		c.unpacked[p] = file
	}
	return file, err
}

// spool opens the snapshot that write gives, from a temporary file.
func spool(name string, options snapshot.Options, write func(*os.File) error) (*snapshot.File, error) {
	temp, err := tempFile()
	if err != nil {
		return nil, err
	}
	if err := write(temp); err != nil {
		return nil, errors.Join(err, temp.Close())
	}
	return snapshot.Adopt(name, temp, options)
}

// replay visits the versions of a moment's base, and then each record up to the moment, once.
func (c *Catalog) replay(ctx context.Context, m Moment, visit func(*record)) error {
	base := m.base()
	file, err := c.unpack(ctx, base)
	if err != nil {
		return err
	}
	err = file.Versions(func(kv *mvccpb.KeyValue) error {
		visit(new(recordOf(kv)))
		return ctx.Err()
	})
	reached, repeated := base.to.revision, false
	for _, p := range m.span.segments {
		if err != nil || p.from.revision > m.Revision || p.from.revision == m.Revision && p.from.time >= m.sampled {
			break
		} else if p.to.revision <= base.to.revision && p.to.time <= base.to.time {
			continue
		}
		err = c.scan(ctx, p, func(r *record) error {
			if r.kind != changeRecord {
				// Leases are sampled after the changes that they come with, so a sample counts as soon as one of those does.
				if r.time > base.to.time && (r.revision < m.Revision || r.time <= m.sampled) {
					visit(r)
				}
				return nil
			}
			if r.step == 0 { // Two followers' segments may both hold a revision.
				repeated = r.revision <= reached
			}
			switch {
			case r.revision > m.Revision:
				return errEnough
			case !repeated && r.step == 0 && r.revision != reached+1:
				return &DamageError{p, "it skips a revision"}
			case !repeated:
				reached = r.revision
				visit(r)
			}
			return nil
		})
		if c.archive.Progress != nil {
			c.archive.Progress(reached-base.to.revision, max(1, m.Revision-base.to.revision))
		}
	}
	if err == nil && reached != m.Revision {
		return outOfReach("the changes end at revision %d, before %s", reached, m)
	}
	return err
}

// Keys returns the keys that exist at a moment and that match, in order.
func (c *Catalog) Keys(ctx context.Context, m Moment, match func(key []byte) bool) ([]*mvccpb.KeyValue, error) {
	found := map[string]*mvccpb.KeyValue{}
	err := c.replay(ctx, m, func(r *record) {
		if r.kind == changeRecord && r.version == 0 {
			delete(found, string(r.key))
		} else if r.kind == changeRecord && match(r.key) {
			found[string(r.key)] = r.keyValue()
		}
	})
	return slices.SortedFunc(maps.Values(found), func(a, b *mvccpb.KeyValue) int { return slices.Compare(a.Key, b.Key) }), err
}

// A liveKey is what is remembered of a key while a moment is replayed. Values stay in the archive.
type liveKey struct {
	created, revision, version, lease int64
	sum                               uint32
}

func liveKeyOf(r *record) liveKey {
	return liveKey{r.created, r.revision, r.version, r.lease, checksum(r.value)}
}

// state finds the keys and the leases that exist at a moment.
func (c *Catalog) state(ctx context.Context, m Moment) (keys map[string]liveKey, leases map[int64]int64, err error) {
	base, err := c.unpack(ctx, m.base())
	if err != nil {
		return nil, nil, err
	}
	if leases, err = base.Leases(); err != nil {
		return nil, nil, err
	}
	keys, ended := map[string]liveKey{}, map[int64]int64{}
	err = c.replay(ctx, m, func(r *record) {
		switch {
		case r.kind == leaseGranted:
			leases[r.lease] = r.version
		case r.kind == leaseEnded:
			ended[r.lease] = leases[r.lease]
			delete(leases, r.lease)
		case r.kind == leasesReset:
			maps.Copy(ended, leases)
			clear(leases)
		case r.version == 0:
			delete(keys, string(r.key))
		default:
			keys[string(r.key)] = liveKeyOf(r)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	later := sync.OnceValue(func() map[int64]int64 { return c.leasesAfter(ctx, m) })
	for _, k := range keys { // A key proves that its lease existed, whatever the samples say.
		if _, known := leases[k.lease]; k.lease != 0 && !known {
			leases[k.lease] = cmp.Or(later()[k.lease], ended[k.lease], unknownTTL)
		}
	}
	return keys, leases, ctx.Err()
}

// leasesAfter returns the TTLs in the first samples after a moment.
func (c *Catalog) leasesAfter(ctx context.Context, m Moment) map[int64]int64 {
	ttls, searched := map[int64]int64{}, 0
	for _, p := range m.span.segments {
		if p.to.time < m.sampled || searched == samplesAhead {
			continue
		} else if p.kind == timedSegment {
			searched++
		}
		_ = c.scan(ctx, p, func(r *record) error { // Damage after a moment mustn't stand in its way.
			if r.kind == leaseGranted && r.time >= m.sampled && ttls[r.lease] == 0 {
				ttls[r.lease] = r.version
			}
			return nil
		})
	}
	return ttls
}

// auth returns the users and roles as they were last sampled before a moment.
func (c *Catalog) auth(ctx context.Context, m Moment) (auth snapshot.Auth, err error) {
	base := m.base()
	for _, p := range slices.Backward(c.pieces) {
		if p.kind != authPiece || p.timeline != base.timeline || p.to.time < base.to.time || p.to.revision >= m.Revision && p.to.time > m.sampled {
			continue
		}
		o, err := c.archive.open(ctx, p)
		if err == nil {
			err = o.each(ctx, func(plain []byte) error { return json.Unmarshal(plain, &auth) })
		}
		return auth, err
	}
	file, err := c.unpack(ctx, base)
	if err != nil {
		return nil, err
	}
	return file.Auth()
}

// export writes a moment as a snapshot in etcd's format, with no history before it. Memory grows only with the number of keys.
func (c *Catalog) export(ctx context.Context, m Moment, to io.Writer) error {
	keys, leases, err := c.state(ctx, m)
	if err != nil {
		return err
	}
	auth, err := c.auth(ctx, m)
	if err != nil {
		return err
	}
	current := func(visit func(*mvccpb.KeyValue) error) (failure error) {
		err := c.replay(ctx, m, func(r *record) {
			if k := keys[string(r.key)]; failure == nil && r.kind == changeRecord && k.revision == r.revision && k.version == r.version {
				failure = visit(r.keyValue())
			}
		})
		return errors.Join(err, failure)
	}
	return snapshot.Content{Revision: m.Revision, Keys: current, Leases: leases, Auth: auth}.Write(to)
}

// Export finds a moment and writes it to an empty file.
func (a *Archive) Export(ctx context.Context, when When, to *os.File) (m Moment, err error) {
	err = a.Read(ctx, func(c *Catalog) error {
		if m, err = c.Find(ctx, when); err == nil {
			err = c.exportAfresh(ctx, m, to)
		}
		return err
	})
	return m, err
}

// ExportNewestSound is for a recovery, which no person guides: it takes the newest moment that no missing or damaged piece stands before.
func (a *Archive) ExportNewestSound(ctx context.Context, to *os.File) (m Moment, err error) {
	err = a.Read(ctx, func(c *Catalog) error {
		for s := c.newest(); s != nil; s = c.newest() {
			m = s.end()
			err := c.exportAfresh(ctx, m, to)
			damage, damaged := errors.AsType[*DamageError](err)
			if c.close(); !damaged {
				return err
			}
			c = c.without(damage.piece)
		}
		return outOfReach("%s", c.restorable())
	})
	return m, err
}

func (c *Catalog) exportAfresh(ctx context.Context, m Moment, to *os.File) error {
	_, err := to.Seek(0, io.SeekStart)
	if err = errors.Join(err, to.Truncate(0)); err != nil {
		return err
	}
	return c.export(ctx, m, to)
}

// Snapshot opens a moment as a snapshot. The caller closes it.
func (a *Archive) Snapshot(ctx context.Context, when When) (file *snapshot.File, m Moment, err error) {
	file, err = spool(a.Name, snapshot.Options{Progress: a.Progress}, func(to *os.File) error {
		m, err = a.Export(ctx, when, to)
		return err
	})
	return file, m, err
}
