package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// revisionTimeout ends a read that no member answers. Later callers wait behind it.
const revisionTimeout = 2 * outagePatience

// A revisionRead serves all who asked before it was sent.
type revisionRead struct {
	done     chan struct{}
	revision int64
	err      error
}

// Revision implements Backend. However many callers there are, one read is under way at a time.
func (r *Remote) Revision(ctx context.Context) (int64, error) {
	read := r.joinRead()
	select {
	case <-read.done:
		return read.revision, read.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// joinRead returns a read that has not been sent yet: one that has might miss a write that was acknowledged since.
func (r *Remote) joinRead() *revisionRead {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = &revisionRead{done: make(chan struct{})}
	}
	if !r.asking {
		r.asking = true
		go r.serveReads()
	}
	return r.next
}

func (r *Remote) serveReads() {
	for {
		r.mu.Lock()
		read := r.next
		r.next, r.asking = nil, read != nil
		r.mu.Unlock()
		if read == nil {
			return
		}
		read.revision, read.err = r.readRevision()
		close(read.done)
	}
}

func (r *Remote) readRevision() (revision int64, err error) {
	// A deadline would travel with the call, and cost the member a timer.
	ctx, cancel := context.WithCancel(r.life)
	defer cancel()
	defer time.AfterFunc(revisionTimeout, cancel).Stop()
	if len(r.members) > 1 {
		defer time.AfterFunc(suspicion, func() { r.findAnswering(ctx) }).Stop()
	}
	err = r.tryMembers(ctx, func(t *tenure) (again bool, err error) {
		attempt, cancel := context.WithCancel(t)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		revision, err = r.revisionAt(attempt, r.members[t.index])
		return isOutage(err) || t.Err() != nil, err
	})
	if errors.Is(err, context.Canceled) && r.life.Err() == nil {
		return 0, fmt.Errorf("%w: no member has answered for %s", ErrUnavailable, revisionTimeout)
	}
	return revision, err
}

// findAnswering moves to the first other member that answers before ctx ends. If all are slow, nothing is gained by moving.
func (r *Remote) findAnswering(ctx context.Context) {
	silent := r.current()
	for index, m := range r.members {
		if index == silent.index {
			continue
		}
		go func() {
			for ctx.Err() == nil {
				if _, err := r.revisionAt(ctx, m); err == nil {
					r.move(silent, index)
					return
				}
				pause(ctx, outagePause) // The others may be electing a leader.
			}
		}()
	}
}

func (r *Remote) revisionAt(ctx context.Context, m *member) (int64, error) {
	answer, err := pb.NewKVClient(m.conn).Range(needingLeader(ctx), r.probe)
	return answer.GetHeader().GetRevision(), err
}
