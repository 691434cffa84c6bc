package storage

import (
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/watch"
)

type local struct{ *store.Member }

// NewLocal is the backend for a member in this process. Nothing is encoded or copied on the way.
func NewLocal(member *store.Member) Backend { return local{member} }

func (l local) Follow(key, end []byte, after int64) Feed {
	return localFeed{l.Watch(watch.Options{Key: key, End: end, Start: after + 1})}
}

type localFeed struct{ *watch.Subscription }

func (localFeed) Open(context.Context) error { return nil }

func (f localFeed) Next(ctx context.Context) (Batch, error) {
	batch, err := f.Subscription.Next(ctx)
	events := make([]*mvccpb.Event, len(batch.Events))
	for i, event := range batch.Events {
		events[i] = event.Proto()
	}
	return Batch{Events: events, Revision: batch.Revision}, err
}
