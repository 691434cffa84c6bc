package archive

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/wake"
)

// A connection is one unbroken watch. A receiver adds its changes to the pending ones, a sampler asks at each tick for what no watch
// tells, a writer stores both, and upkeep does what takes long. When the watch breaks, the next connection checks afresh that the
// store is still the archive's.
type connection struct {
	*Follower
	source   Source
	timeline stamp
	// stored is where the archive ends, and leases are those that it knows, or nil before the first sample. They are the writer's.
	stored point
	leases map[int64]int64
	// arrived wakes the sampler when it waits for a revision, and due wakes the writer.
	arrived, due wake.Signal
	upkeep       *upkeep

	mu      sync.Mutex
	pending []run
	// sampled is the newest sample that the writer hasn't taken.
	sampled *sample
	// received is the last change, and end the store's fingerprint after it.
	received point
	end      fingerprint
	// Changes up to the revision backlog were made at unknown times. Any that is still to come after those was made after inStep.
	backlog int64
	inStep  stamp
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
	c := &connection{Follower: f, source: source, arrived: wake.New(), due: wake.New()}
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
	background.Go(func() { broke(c.sampleEachTick(watching, stopping)) })
	background.Go(func() { broke(c.upkeep.run(watching)) })
	return c.write(ctx, watching)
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
	c.inStep = stampOf(time.Now())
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
