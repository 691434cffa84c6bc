package archive

import (
	"context"
	"errors"
	"io"
	"math"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// everyKey is both ends of the range of all keys.
var everyKey = []byte{0}

// A Source is a store to follow: a cluster behind an etcd client, or a member in this process.
type Source interface {
	Range(context.Context, *pb.RangeRequest) (*pb.RangeResponse, error)
	LeaseLeases(context.Context, *pb.LeaseLeasesRequest) (*pb.LeaseLeasesResponse, error)
	LeaseTimeToLive(context.Context, *pb.LeaseTimeToLiveRequest) (*pb.LeaseTimeToLiveResponse, error)
	AuthStatus(context.Context) (*pb.AuthStatusResponse, error)
	// Watch never reconnects, since the store that answered then might be another. next returns whole revisions,
	// in which a deletion has Version 0, or rpctypes.ErrCompacted.
	Watch(ctx context.Context, after int64) (next func() ([]*mvccpb.KeyValue, error), err error)
	Snapshot(context.Context, io.Writer) error
}

// Remote connects to a store for as long as the context lasts.
func Remote(cfg clientv3.Config) func(context.Context) (Source, error) {
	return func(ctx context.Context) (Source, error) {
		cfg := cfg
		cfg.Context = ctx
		client, err := clientv3.New(cfg)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = client.Close() }) // Nothing is left to flush.
		return remote{client.ActiveConnection()}, nil
	}
}

type remote struct{ conn *grpc.ClientConn }

var anySize = grpc.MaxCallRecvMsgSize(math.MaxInt32)

func (r remote) Range(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	response, err := pb.NewKVClient(r.conn).Range(ctx, request, anySize)
	return response, rpctypes.Error(err)
}

func (r remote) LeaseLeases(ctx context.Context, request *pb.LeaseLeasesRequest) (*pb.LeaseLeasesResponse, error) {
	return pb.NewLeaseClient(r.conn).LeaseLeases(ctx, request, anySize)
}

func (r remote) LeaseTimeToLive(ctx context.Context, request *pb.LeaseTimeToLiveRequest) (*pb.LeaseTimeToLiveResponse, error) {
	return pb.NewLeaseClient(r.conn).LeaseTimeToLive(ctx, request)
}

func (r remote) AuthStatus(ctx context.Context) (*pb.AuthStatusResponse, error) {
	return pb.NewAuthClient(r.conn).AuthStatus(ctx, &pb.AuthStatusRequest{})
}

func (r remote) Watch(ctx context.Context, after int64) (func() ([]*mvccpb.KeyValue, error), error) {
	stream, err := pb.NewWatchClient(r.conn).Watch(clientv3.WithRequireLeader(ctx), anySize)
	if err != nil {
		return nil, err
	}
	next := func() ([]*mvccpb.KeyValue, error) {
		response, err := stream.Recv()
		switch {
		case err != nil:
			return nil, err
		case response.CompactRevision != 0:
			return nil, rpctypes.ErrCompacted
		case response.Canceled:
			return nil, errors.New("the store ended the watch: " + response.CancelReason)
		}
		changes := make([]*mvccpb.KeyValue, len(response.Events))
		for i, event := range response.Events {
			changes[i] = event.Kv
		}
		return changes, nil
	}
	create := &pb.WatchCreateRequest{Key: everyKey, RangeEnd: everyKey, StartRevision: after + 1}
	if err := stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}}); err != nil {
		return nil, err
	}
	_, err = next() // The first answer says that the watch exists.
	return next, err
}

func (r remote) Snapshot(ctx context.Context, to io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewMaintenanceClient(r.conn).Snapshot(ctx, &pb.SnapshotRequest{})
	for err == nil {
		var part *pb.SnapshotResponse
		if part, err = stream.Recv(); err == nil {
			_, err = to.Write(part.Blob)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
