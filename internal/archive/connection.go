package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/internal/wake"
)

const (
	// maxPendingBytes bounds the changes that wait for the storage. Further ones are read again from the store's history.
	maxPendingBytes = 64 << 20
	// segmentBytes of changes are written without waiting for the next tick.
	segmentBytes = 8 << 20
	// parallelQuestions bounds the requests for new leases' TTLs.
	parallelQuestions = 16
)

// A connection is one unbroken watch. A receiver adds its changes to the pending ones, a writer stores those at each tick,
// and upkeep does what takes long. When the watch breaks, the next connection checks afresh that the store is still the archive's.
type connection struct {
	*Follower
	source   Source
	timeline stamp
	// stored is where the archive ends, and leases are those that it knows, or nil before the first sample. They are the writer's.
	stored point
	leases map[int64]int64
	// arrived wakes a writer that waits for a revision, and full one that waits for its tick.
	arrived, full wake.Signal
	upkeep        *upkeep

	mu      sync.Mutex
	pending []run
	// received is the last change, and end the store's fingerprint after it.
	received point
	end      fingerprint
	// backlog is the store's revision when the watch began. Changes up to it were made at unknown times.
	backlog int64
}

// A run is changes that will be one segment.
type run struct {
	batch
	kind pieceKind
	to   point
	end  fingerprint
}

// follow runs one connection until it fails, or until stopping ends and the last changes are stored.
func (f *Follower) follow(stopping context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stopping))
	defer cancel()
	defer context.AfterFunc(stopping, func() { time.AfterFunc(farewellTimeout, cancel) })()
	source, err := f.Connect(ctx)
	if err != nil {
		return fmt.Errorf("connect to the store: %w", err)
	}
	c := &connection{Follower: f, source: source, arrived: wake.New(), full: wake.New()}
	next, err := c.resume(ctx)
	if err != nil {
		return err
	}
	c.upkeep = newUpkeep(c)

	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	watching, broke := context.WithCancelCause(ctx)
	defer broke(nil)
	background.Go(func() { broke(c.receive(next)) })
	background.Go(func() { c.upkeep.run(watching) })
	return c.write(ctx, watching, stopping)
}

// resume starts the watch where the archive ends, or else at a new snapshot.
func (c *connection) resume(ctx context.Context) (next func() ([]*mvccpb.KeyValue, error), err error) {
	listing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	catalog, err := c.Archive.List(listing)
	if err != nil {
		return nil, err
	}
	defer catalog.close()
	if tail, exists := catalog.tail(); exists {
		o, err := c.Archive.open(listing, tail)
		if _, damaged := errors.AsType[*DamageError](err); err != nil && !damaged {
			return nil, err
		} else if !damaged {
			if next, err = c.watchFrom(ctx, tail, o.End); next != nil || err != nil {
				return next, err
			}
		}
	}
	first, end, err := c.beginTimeline(ctx, c.source, catalog)
	if err != nil {
		return nil, err
	}
	c.succeed(first.to)
	if next, err = c.watchFrom(ctx, first, end); next == nil && err == nil {
		err = errors.New("the store changed its history while a snapshot was taken")
	}
	return next, err
}

// watchFrom returns nil if the store doesn't go on from a piece. It opens the watch before it checks: if the store is replaced in between, the watch breaks.
func (c *connection) watchFrom(ctx context.Context, tail piece, end fingerprint) (next func() ([]*mvccpb.KeyValue, error), err error) {
	ctx, drop := context.WithCancel(ctx)
	defer time.AfterFunc(requestTimeout, drop).Stop()
	defer func() {
		if next == nil {
			drop()
		}
	}()
	next, watchErr := c.source.Watch(ctx, tail.to.revision)
	if matches, err := end.matches(ctx, c.source, tail.to.revision); err != nil {
		return nil, fmt.Errorf("ask the store: %w", err)
	} else if !matches {
		return nil, nil
	}
	if c.backlog, err = c.revision(ctx); err != nil || watchErr != nil {
		return nil, fmt.Errorf("watch the store: %w", errors.Join(err, watchErr))
	}
	c.timeline, c.stored, c.received, c.end = tail.timeline, tail.to, tail.to, end
	return next, nil
}

// revision covers every write that has been acknowledged.
func (c *connection) revision(ctx context.Context) (int64, error) {
	response, err := c.source.Range(ctx, &pb.RangeRequest{Key: everyKey, CountOnly: true})
	return response.GetHeader().GetRevision(), err
}

func (c *connection) receive(next func() ([]*mvccpb.KeyValue, error)) error {
	for {
		changes, err := next()
		if err == nil {
			err = c.add(changes)
		}
		if err != nil {
			return fmt.Errorf("watch the store: %w", err)
		}
		c.arrived.Raise()
	}
}

func (c *connection) add(changes []*mvccpb.KeyValue) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, step := max(stampOf(time.Now()), c.received.time+1), int64(0)
	if c.received.revision > c.backlog && len(c.pending) > 0 {
		now = max(stampOf(time.Now()), c.received.time) // Within a segment, changes may share a time.
	}
	for i, kv := range changes {
		if step++; i == 0 || kv.ModRevision != changes[i-1].ModRevision {
			if step = 0; kv.ModRevision != c.received.revision+1 {
				return fmt.Errorf("revision %d follows revision %d", kv.ModRevision, c.received.revision)
			}
		}
		kind := timedSegment
		if kv.ModRevision <= c.backlog {
			kind = lateSegment
		}
		if n := len(c.pending); step == 0 && (n == 0 || c.pending[n-1].kind != kind || c.pending[n-1].size >= segmentBytes) {
			if c.pending = append(c.pending, run{kind: kind}); n > 0 {
				now = max(now, c.received.time+1)
				c.full.Raise()
			}
		}
		r, last := recordOf(kv), &c.pending[len(c.pending)-1]
		r.time, r.step, c.received = now, step, point{kv.ModRevision, now}
		last.add(r)
		c.end.count(kv)
		if i+1 == len(changes) || changes[i+1].ModRevision != kv.ModRevision {
			c.end.witness(kv)
			last.to, last.end = c.received, c.end
		}
	}
	if len(c.pending) > maxPendingBytes/segmentBytes {
		return errors.New("too many changes wait for the storage")
	}
	return nil
}

// write stores a segment at each tick. What was received is stored even after the watch has broken.
func (c *connection) write(ctx, watching, stopping context.Context) error {
	ticks := time.NewTicker(c.tick)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
		case <-c.full:
		case <-watching.Done():
		case <-stopping.Done():
		}
		last := stopping.Err() != nil
		sample, err := c.sample(watching, last)
		if flushErr := c.flush(ctx, sample); flushErr != nil || err != nil || last {
			return errors.Join(err, flushErr)
		}
	}
}

// A sample is what a watch doesn't tell: that nothing more had changed by some time, and the leases and users then.
type sample struct {
	// time is 0 if the watch is behind.
	time   stamp
	leases map[int64]int64
	auth   authState
}

// sample returns nil if it isn't due. It waits for the writes that the store has acknowledged, unless the watch is far behind.
func (c *connection) sample(ctx context.Context, last bool) (*sample, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s := &sample{time: stampOf(time.Now())}
	revision, err := c.revision(ctx)
	if err == nil {
		s.auth, err = askAuth(ctx, c.source)
	}
	if err == nil {
		s.leases, err = c.sampleLeases(ctx)
	}
	if err != nil || ctx.Err() != nil {
		return nil, fmt.Errorf("ask the store: %w", cmp.Or(context.Cause(ctx), err))
	}
	patience := time.After(c.tick)
	for c.receivedRevision() < revision {
		select {
		case <-c.arrived:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-patience:
			if !last {
				c.fallBehind(revision)
				s.time = 0
				return s, nil
			}
		}
	}
	quiet := revision == c.stored.revision && c.leases != nil && maps.Equal(s.leases, c.leases) && !c.upkeep.lacks(s.auth)
	if quiet && !last && s.time.time().Sub(c.stored.time.time()) < c.heartbeat-c.tick/2 {
		return nil, nil
	}
	return s, nil
}

func (c *connection) receivedRevision() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.received.revision
}

// fallBehind says that the changes up to a revision will arrive too late for their times to be believed.
func (c *connection) fallBehind(revision int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.backlog = revision
}

func (c *connection) sampleLeases(ctx context.Context) (map[int64]int64, error) {
	listed, err := c.source.LeaseLeases(ctx, &pb.LeaseLeasesRequest{})
	if err != nil {
		return nil, err
	}
	ttls := make([]int64, len(listed.Leases))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelQuestions)
	for i, lease := range listed.Leases {
		if ttls[i] = c.leases[lease.ID]; ttls[i] == 0 {
			group.Go(func() error {
				answer, err := c.source.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: lease.ID})
				ttls[i] = answer.GetGrantedTTL()
				return err
			})
		}
	}
	err = group.Wait()
	leases := make(map[int64]int64, len(ttls))
	for i, lease := range listed.Leases {
		if ttls[i] > 0 { // Or else it has just ended.
			leases[lease.ID] = ttls[i]
		}
	}
	return leases, err
}

// flush stores the pending changes, and the sample if there is one.
func (c *connection) flush(ctx context.Context, s *sample) error {
	c.mu.Lock()
	runs := c.pending
	if s != nil && s.time != 0 {
		if n := len(runs); n == 0 || runs[n-1].kind == lateSegment {
			runs, c.received.time = append(runs, run{kind: timedSegment, end: c.end}), c.received.time+1
		}
		c.received.time = max(c.received.time, s.time)
		runs[len(runs)-1].to = c.received
	}
	c.pending = nil
	c.mu.Unlock()

	for i, r := range runs {
		var leases batch
		if s != nil && i == 0 { // Any of these changes may need one of the leases.
			leases, c.leases = leaseChanges(c.leases, s.leases, point{c.stored.revision, r.to.time}), s.leases
		}
		if s != nil && s.time != 0 && i == len(runs)-1 {
			since := point{c.stored.revision, r.to.time}
			if i > 0 && runs[i-1].kind == lateSegment { // The users changed at some time out of sight. Only the last of those revisions gets them.
				since.revision--
			}
			c.upkeep.noteAuth(s.auth, since)
		}
		r.end.Auth = c.upkeep.storedAuth()
		if err := c.store(ctx, r, leases); err != nil {
			return err
		}
	}
	return nil
}

func leaseChanges(before, after map[int64]int64, at point) (changes batch) {
	if before == nil {
		changes.add(record{kind: leasesReset, time: at.time, revision: at.revision})
	}
	for id := range before {
		if after[id] == 0 {
			changes.add(record{kind: leaseEnded, time: at.time, revision: at.revision, lease: id})
		}
	}
	for id, ttl := range after {
		if before[id] != ttl {
			changes.add(record{kind: leaseGranted, time: at.time, revision: at.revision, lease: id, version: ttl})
		}
	}
	return changes
}

// store outlasts an outage of the storage, since only this process knows the changes' times.
func (c *connection) store(ctx context.Context, r run, leases batch) error {
	var content bytes.Buffer
	w := &pieceWriter{to: &content}
	if err := errors.Join(leases.writeTo(w), r.writeTo(w)); err != nil {
		return err
	}
	p, err := w.finish(piece{timeline: c.timeline, from: c.stored, to: r.to, kind: r.kind}, r.end)
	for err == nil {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		failure := c.Archive.put(attempt, p, bytes.NewReader(content.Bytes()))
		if cancel(); failure == nil {
			break
		}
		if c.fail(failure); !wake.Sleep(ctx, c.tick) {
			err = failure
		}
	}
	if err == nil {
		if c.stored = p.to; p.kind == timedSegment {
			c.succeed(p.to)
		}
		c.upkeep.noteSegment()
	}
	return err
}
