package archive

import (
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

const (
	// maxPendingBytes bounds the changes that wait for the storage. Further ones are read again from the store's history.
	maxPendingBytes = 64 << 20
	// segmentBytes of changes are written without waiting for the next tick.
	segmentBytes = 8 << 20
	// maxDelay bounds how long before its arrival a change with a time can have been made.
	maxDelay = 1500 * time.Millisecond
)

// A run is changes that will be one segment.
type run struct {
	batch
	kind pieceKind
	to   point
	end  fingerprint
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
	now, step := max(stampOf(time.Now()), c.received.time), int64(0)
	// A follower that was suspended or cut off gets old changes over a watch that never broke.
	if len(changes) > 0 && time.Since(c.inStep.time()) > maxDelay {
		c.backlog = max(c.backlog, changes[len(changes)-1].ModRevision)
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
			now = max(now, c.received.time+1) // Only within a segment may changes share a time.
			if c.pending = append(c.pending, run{kind: kind}); n > 0 {
				c.due.Raise()
			}
		}
		r, last := recordOf(kv), &c.pending[len(c.pending)-1]
		r.time, r.step, c.received = now, step, point{kv.ModRevision, now}
		last.add(r)
		c.end.change(kv)
		if i+1 == len(changes) || changes[i+1].ModRevision != kv.ModRevision {
			last.to, last.end = c.received, c.end
		}
	}
	if len(c.pending) > maxPendingBytes/segmentBytes {
		return errors.New("too many changes wait for the storage")
	}
	return nil
}
