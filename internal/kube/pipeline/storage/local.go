package storage

import (
	"context"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/watch"
)

type local struct{ *store.Member }

// NewLocal is the backend for a member in this process. Nothing is encoded or copied on the way.
func NewLocal(member *store.Member) Backend { return local{member} }

func (l local) Usage(context.Context) (Usage, error) {
	report := l.Report()
	self := report.Members[0]
	alarmed := slices.Contains(report.Alarms, pb.AlarmType_NOSPACE.String())
	return Usage{Size: self.Size, Quota: max(self.Quota, 0), Refusing: alarmed || self.DiskFull}, nil
}

func (l local) Follow(c Changes) Feed {
	return localFeed{l.Watch(watch.Options{Key: c.Key, End: c.End, Start: c.After + 1, PrevKV: c.Previous})}
}

type localFeed struct{ *watch.Subscription }

func (localFeed) Open(context.Context) error { return nil }

func (f localFeed) Next(ctx context.Context) (Batch, error) {
	batch, err := f.Subscription.Next(ctx)
	if _, gone := errors.AsType[*watch.CompactedError](err); gone {
		return Batch{}, rpctypes.ErrCompacted
	}
	events := make([]*mvccpb.Event, len(batch.Events))
	for i, event := range batch.Events {
		events[i] = event.Proto()
	}
	return Batch{Events: events, Revision: batch.Revision}, err
}
