package archive

import (
	"context"
	"errors"
	"io"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/snapshot"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/watch"
)

// Local follows a member in this process.
func Local(member *store.Member) func(context.Context) (Source, error) {
	return func(context.Context) (Source, error) { return local{member}, nil }
}

type local struct{ *store.Member }

func (l local) Range(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	response, err := l.Member.Range(ctx, request)
	return response, rpctypes.Error(err)
}

func (l local) AuthStatus(context.Context) (*pb.AuthStatusResponse, error) {
	auth := l.Auth()
	return &pb.AuthStatusResponse{Enabled: auth.Enabled, AuthRevision: auth.Revision}, nil
}

func (l local) Watch(ctx context.Context, after int64) (func() ([]*mvccpb.KeyValue, error), error) {
	subscription := l.Member.Watch(watch.Options{Key: everyKey, End: everyKey, Start: after + 1})
	context.AfterFunc(ctx, subscription.Close)
	return func() ([]*mvccpb.KeyValue, error) {
		batch, err := subscription.Next(ctx)
		if _, gone := errors.AsType[*watch.CompactedError](err); gone {
			return nil, rpctypes.ErrCompacted
		}
		changes := make([]*mvccpb.KeyValue, len(batch.Events))
		for i, event := range batch.Events {
			changes[i] = event.Kv
		}
		return changes, err
	}, nil
}

func (l local) Snapshot(ctx context.Context, to io.Writer) error {
	stream, err := snapshot.Of(ctx, l.Member)
	if err != nil {
		return err
	}
	defer stream.Close()
	return stream.Write(to)
}
