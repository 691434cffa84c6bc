package archive

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/keelson/keelson/internal/wake"
)

// write stores a segment after each sample. What was received is stored also if the store stops answering, or the watch has broken.
func (c *connection) write(ctx, watching context.Context) error {
	for {
		select {
		case <-c.due:
		case <-time.After(2 * c.tick):
		case <-watching.Done():
		}
		ended := context.Cause(watching)
		if err := errors.Join(ended, c.flush(ctx)); err != nil {
			return err
		}
	}
}

// takePending returns the changes to store, and the newest sample. The last run ends with that, if it has a time and says something new.
func (c *connection) takePending() ([]run, *sample) {
	c.mu.Lock()
	defer c.mu.Unlock()
	runs, s := c.pending, c.sampled
	c.pending, c.sampled = nil, nil
	if s == nil || s.time == 0 || len(runs) == 0 && c.isNeedless(s) {
		return runs, s
	}
	if n := len(runs); n == 0 || runs[n-1].kind == lateSegment {
		runs, c.received.time = append(runs, run{kind: timedSegment, end: c.end}), c.received.time+1
	}
	c.received.time = max(c.received.time, s.time)
	runs[len(runs)-1].to = c.received
	return runs, s
}

func (c *connection) isNeedless(s *sample) bool {
	same := c.leases != nil && maps.Equal(s.leases, c.leases) && !c.upkeep.lacks(s.auth)
	return same && !s.last && s.time.time().Sub(c.stored.time.time()) < c.heartbeat-c.tick/2
}

func (c *connection) flush(ctx context.Context) error {
	runs, s := c.takePending()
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
