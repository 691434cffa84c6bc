package etcdapi

import (
	"context"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"
)

const (
	// writeBudgetBytes is how much of puts and transactions is in progress at a time. The member holds a few copies of each.
	writeBudgetBytes = 16 << 20
	// unreadBytes is what a request counts for until its size is known: the most that gRPC takes by default.
	// Where larger ones are allowed, none counts for more, since waiting for more while holding some could deadlock.
	unreadBytes = 2 << 20
	// senderPatience is how long a request may take to arrive before it is taken for stalled.
	senderPatience = 250 * time.Millisecond
	// writePatience is how long a request waits for its turn.
	writePatience = 30 * time.Second
)

// writeBudget keeps a flood of large writes out of memory. A request waits for its turn before it is
// read, and HTTP/2's flow control meanwhile leaves all but a stream's window of it with the client.
// For a call through the gateway, TCP's flow control does the same.
//
// A client that dies with many requests half sent must not make each of them, in turn, keep everyone else waiting.
// So a request that stalls gives up its share, and the others of its connection stand aside until it has ended.
type writeBudget struct {
	bytes *semaphore.Weighted

	mu      sync.Mutex
	stalled map[*peer.Peer]chan struct{} // gRPC has one Peer for each connection. The channel closes when the stalled read ends.
}

func newWriteBudget() *writeBudget {
	return &writeBudget{bytes: semaphore.NewWeighted(writeBudgetBytes), stalled: map[*peer.Peer]chan struct{}{}}
}

func (b *writeBudget) stallOf(from *peer.Peer) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stalled[from]
}

// acquire waits until size bytes are free and no read of the connection is stalled.
func (b *writeBudget) acquire(ctx context.Context, from *peer.Peer, size int64) error {
	if b.stallOf(from) == nil && b.bytes.TryAcquire(size) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, writePatience, rpctypes.ErrGRPCRequestTooManyRequests)
	defer cancel()
	for b.bytes.Acquire(ctx, size) == nil {
		ended := b.stallOf(from)
		if ended == nil {
			return nil
		}
		b.bytes.Release(size)
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
	return toStatus(context.Cause(ctx))
}

// receive reads a request when its turn has come, and returns how much of the budget the caller must release.
// The request counts for no more than expected.
func (b *writeBudget) receive(ctx context.Context, expected int64, read func() (size int64, err error)) (held int64, err error) {
	from, _ := peer.FromContext(ctx)
	if err := b.acquire(ctx, from, expected); err != nil {
		return 0, err
	}
	ended := make(chan struct{})
	stall := time.AfterFunc(senderPatience, func() { b.standAside(from, expected, ended) })
	size, err := read()
	inTime := stall.Stop()
	close(ended)
	if size = min(size, expected); inTime {
		b.bytes.Release(expected - size)
		return size, err
	}
	if err == nil {
		err = b.acquire(ctx, from, size)
	}
	if err != nil {
		return 0, err
	}
	return size, nil
}

// standAside gives up the share of a stalled read, and holds its connection back until that has ended.
func (b *writeBudget) standAside(from *peer.Peer, share int64, ended <-chan struct{}) {
	resumed := make(chan struct{})
	b.mu.Lock()
	b.stalled[from] = resumed
	b.mu.Unlock()
	b.bytes.Release(share)
	<-ended
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stalled[from] == resumed {
		delete(b.stalled, from)
	}
	close(resumed)
}

func isBudgeted(method string) bool {
	return method == pb.KV_Put_FullMethodName || method == pb.KV_Txn_FullMethodName
}

// call reads and handles one request within the budget. Its share is free before the answer is sent, which a client may be slow to take.
func (b *writeBudget) call(ctx context.Context, method grpc.MethodDesc, server any, expected int64, read func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
	var held int64
	defer func() { b.bytes.Release(held) }()
	return method.Handler(server, ctx, func(request any) (err error) {
		held, err = b.receive(ctx, expected, func() (int64, error) {
			err := read(request)
			return int64(proto.Size(request.(proto.Message))), err
		})
		return err
	}, intercept)
}

// apply returns a service whose puts and transactions are within the budget. gRPC reads a unary request
// before any code of ours runs, so these are served as streams of one message, which is the same on the wire.
func (b *writeBudget) apply(service grpc.ServiceDesc, intercept grpc.UnaryServerInterceptor) *grpc.ServiceDesc {
	methods := service.Methods
	service.Methods, service.Streams = nil, slices.Clone(service.Streams)
	for _, method := range methods {
		if !isBudgeted("/" + service.ServiceName + "/" + method.MethodName) {
			service.Methods = append(service.Methods, method)
			continue
		}
		service.Streams = append(service.Streams, grpc.StreamDesc{StreamName: method.MethodName, Handler: func(server any, stream grpc.ServerStream) error {
			resp, err := b.call(stream.Context(), method, server, unreadBytes, stream.RecvMsg, intercept)
			if err != nil {
				return err
			}
			return stream.SendMsg(resp)
		}})
	}
	return &service
}
