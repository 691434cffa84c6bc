package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/wake"
)

var (
	// ErrRewound says that the store's history is no longer the one that was followed.
	ErrRewound = errors.New("the store has been restored to an earlier state")
	// errUnproven ends a feed that was cut off before it saw a change by which to know the store again.
	errUnproven = errors.New("the connection to the store broke")
)

// A remoteFeed outlives connections and members. It resumes only on a store that shows
// the last change that was seen: a restored one may have used the same revisions for other changes.
type remoteFeed struct {
	remote  *Remote
	changes Changes
	// progress holds a request until the stream can send it, so that many become one.
	progress wake.Signal

	position int64
	last     *mvccpb.Event
	opened   bool
	warned   bool // of the present outage
	stream   pb.Watch_WatchClient
	hangUp   context.CancelFunc
	// wide says that the stream has the changes to all keys, since its member's word on progress can't be taken.
	// Every revision changes some key, so the changes alone show how far the store is.
	wide bool
}

// Follow implements Backend.
func (r *Remote) Follow(c Changes) Feed {
	return &remoteFeed{remote: r, changes: c, position: c.After, progress: wake.New()}
}

func (f *remoteFeed) RequestProgress() {
	f.progress.Raise()
}

func (f *remoteFeed) Close() {
	if f.stream != nil {
		f.hangUp()
		f.stream = nil
	}
}

func (f *remoteFeed) Open(ctx context.Context) error {
	if err := f.open(ctx); err != nil {
		return err
	}
	return f.checkNotBehind(ctx)
}

func (f *remoteFeed) checkNotBehind(ctx context.Context) error {
	revision, err := f.remote.Revision(ctx)
	if err == nil && revision < f.position {
		return ErrRewound
	}
	return err
}

// Next ties the stream to the context of the call that opens it.
func (f *remoteFeed) Next(ctx context.Context) (Batch, error) {
	for ctx.Err() == nil && f.remote.life.Err() == nil {
		if f.stream == nil {
			if err := f.open(ctx); errors.Is(err, ErrUnavailable) {
				if !f.warned {
					f.remote.logger.Warn("requests will fail until the store is back", "error", err)
				}
				f.warned = true
				pause(ctx, outagePause)
			} else if err != nil {
				return Batch{}, err
			}
			continue
		}
		answer, err := f.stream.Recv()
		switch {
		case err != nil:
			f.Close()
			f.warned = false
			pause(ctx, retryPause)
		case answer.CompactRevision > 0:
			return Batch{}, rpctypes.ErrCompacted
		case answer.Canceled:
			return Batch{}, fmt.Errorf("the store ended the watch: %s", answer.CancelReason)
		case len(answer.Events) > 0:
			if answer.Events[0].Kv.ModRevision <= f.position {
				return Batch{}, ErrRewound
			}
			// The header's revision may be ahead of the events, while the watch catches up.
			f.last = answer.Events[len(answer.Events)-1]
			f.position = f.last.Kv.ModRevision
			return Batch{Events: slices.DeleteFunc(answer.Events, f.isForeign), Revision: f.position}, nil
		case !f.wide && !answer.Created && answer.Header.Revision > f.position:
			f.position = answer.Header.Revision
			return Batch{Revision: f.position}, nil
		}
	}
	return Batch{}, context.Canceled
}

func (f *remoteFeed) open(ctx context.Context) error {
	after := f.position
	if f.opened {
		if err := f.recognize(ctx); err != nil {
			return err
		}
		// From there to the position none of our keys changed, and the store must still say so.
		after = f.last.Kv.ModRevision
	}
	return f.remote.tryMembers(ctx, func(t *tenure) (again bool, err error) {
		watching, cancel := context.WithCancel(ctx)
		unlink := context.AfterFunc(t, cancel)
		f.hangUp = func() { unlink(); cancel() }
		if err := f.watch(watching, f.remote.members[t.index], after); err != nil {
			f.hangUp()
			return true, err
		}
		return false, nil
	})
}

func (f *remoteFeed) watch(ctx context.Context, m *member, after int64) (err error) {
	if f.wide, err = m.misreportsProgress(ctx); err != nil {
		return err
	}
	create := &pb.WatchCreateRequest{Key: f.changes.Key, RangeEnd: f.changes.End, StartRevision: after + 1, PrevKv: f.changes.Previous, ProgressNotify: true}
	if f.wide {
		create.Key, create.RangeEnd = []byte{0}, []byte{0}
	}
	stream, err := pb.NewWatchClient(m.conn).Watch(needingLeader(ctx))
	if err != nil {
		return err
	}
	f.stream, f.opened = stream, true
	go f.send(stream, &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}})
	return nil
}

func (f *remoteFeed) isForeign(event *mvccpb.Event) bool {
	return bytes.Compare(event.Kv.Key, f.changes.Key) < 0 || bytes.Compare(event.Kv.Key, f.changes.End) >= 0
}

// send opens the watch and then passes on requests for progress. Recv reports whatever goes wrong.
func (f *remoteFeed) send(stream pb.Watch_WatchClient, request *pb.WatchRequest) {
	for stream.Send(request) == nil {
		select {
		case <-f.progress:
			request = &pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}}
		case <-stream.Context().Done():
			return
		}
	}
}

// recognize checks that the store's history holds the last change that the feed delivered.
func (f *remoteFeed) recognize(ctx context.Context) error {
	if err := f.checkNotBehind(ctx); err != nil {
		return err
	}
	if f.last == nil {
		return errUnproven
	}
	seen := f.last.Kv
	kv, err := f.valueAt(ctx, seen.Key, seen.ModRevision)
	if err != nil {
		return err
	}
	same := kv != nil && kv.ModRevision == seen.ModRevision && bytes.Equal(kv.Value, seen.Value)
	if f.last.Type == mvccpb.DELETE && kv == nil {
		if kv, err = f.valueAt(ctx, seen.Key, seen.ModRevision-1); err != nil {
			return err
		}
		same = kv != nil
	}
	if !same {
		return ErrRewound
	}
	return nil
}

func (f *remoteFeed) valueAt(ctx context.Context, key []byte, revision int64) (*mvccpb.KeyValue, error) {
	answer, err := f.remote.Range(ctx, &pb.RangeRequest{Key: key, Revision: revision})
	if err != nil || len(answer.Kvs) == 0 {
		return nil, err
	}
	return answer.Kvs[0], nil
}
