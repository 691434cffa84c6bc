package archive

import (
	"cmp"
	"context"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sync/errgroup"
)

// parallelQuestions bounds the requests for new leases' TTLs.
const parallelQuestions = 16

// A sample is what a watch doesn't tell: that nothing more had changed by some time, and the leases and users then.
type sample struct {
	// time is 0 if the watch is behind.
	time   stamp
	leases map[int64]int64
	auth   authState
	// last is for the one at a stop.
	last bool
}

// sampleEachTick goes on while the storage is away, so that the changes of that time keep their times.
func (c *connection) sampleEachTick(ctx, stopping context.Context) error {
	ticks := time.NewTicker(c.tick)
	defer ticks.Stop()
	var leases map[int64]int64
	for {
		select {
		case <-ticks.C:
		case <-stopping.Done():
		case <-ctx.Done():
			return nil
		}
		last := stopping.Err() != nil
		s, err := c.sample(ctx, leases, last)
		if err != nil {
			return fmt.Errorf("ask the store: %w", err)
		}
		leases = s.leases
		c.mu.Lock()
		c.sampled = s
		c.mu.Unlock()
		if c.due.Raise(); last {
			return nil
		}
	}
}

// sample waits for the writes that the store has acknowledged. It gives up if the watch is far behind.
func (c *connection) sample(ctx context.Context, known map[int64]int64, last bool) (*sample, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s := &sample{time: stampOf(time.Now()), last: last}
	revision, err := c.revision(ctx)
	if err == nil {
		s.auth, err = askAuth(ctx, c.source)
	}
	if err == nil {
		s.leases, err = c.sampleLeases(ctx, known)
	}
	if err != nil || ctx.Err() != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	patience := time.After(c.tick)
	for !c.caughtUp(point{revision, s.time}) {
		select {
		case <-c.arrived:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-patience:
			if !last {
				c.fallBehind(point{revision, s.time})
				s.time = 0
				return s, nil
			}
		}
	}
	return s, nil
}

// caughtUp reports whether the watch has reached a point of the store, and notes it.
func (c *connection) caughtUp(with point) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.received.revision < with.revision {
		return false
	}
	c.inStep = with.time
	return true
}

// fallBehind says that the changes up to a point will arrive too late for their times to be believed.
func (c *connection) fallBehind(store point) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.backlog, c.inStep = max(c.backlog, store.revision), store.time
}

func (c *connection) sampleLeases(ctx context.Context, known map[int64]int64) (map[int64]int64, error) {
	listed, err := c.source.LeaseLeases(ctx, &pb.LeaseLeasesRequest{})
	if err != nil {
		return nil, err
	}
	ttls := make([]int64, len(listed.Leases))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelQuestions)
	for i, lease := range listed.Leases {
		if ttls[i] = known[lease.ID]; ttls[i] == 0 {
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
