package etcdapi

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

const (
	// writeBudgetBytes is how much of puts and transactions is in progress at a time. The member holds a few copies of each.
	writeBudgetBytes = 32 << 20
	// unreadBytes is what a request counts for until its size is known: the most that gRPC takes by default.
	unreadBytes = 2 << 20
	// senderPatience is how long a request may take to arrive before it is taken for stalled.
	senderPatience = 2 * time.Second
	// writePatience is how long a request waits for its turn.
	writePatience = 30 * time.Second
)

// writeBudget keeps a flood of large writes out of memory. A request waits for its turn before it is
// read, and HTTP/2's flow control meanwhile leaves all but a stream's window of it with the client.
type writeBudget struct {
	bytes *semaphore.Weighted
	// stalledAt is when a sender last stalled. For a moment after that, requests are read without a reservation:
	// else each of a dead client's requests would in turn keep everyone else waiting.
	stalledAt atomic.Pointer[time.Time]
}

func newWriteBudget() *writeBudget {
	return &writeBudget{bytes: semaphore.NewWeighted(writeBudgetBytes)}
}

func (b *writeBudget) acquire(ctx context.Context, size int64) error {
	if b.bytes.TryAcquire(size) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, writePatience, rpctypes.ErrGRPCRequestTooManyRequests)
	defer cancel()
	if b.bytes.Acquire(ctx, size) != nil {
		return toStatus(context.Cause(ctx))
	}
	return nil
}

// receive reads a request when its turn has come, and returns how much of the budget the caller must release.
func (b *writeBudget) receive(ctx context.Context, read func() (size int64, err error)) (held int64, err error) {
	if err := b.acquire(ctx, unreadBytes); err != nil {
		return 0, err
	}
	var stall *time.Timer
	if at := b.stalledAt.Load(); at != nil && time.Since(*at) < senderPatience {
		b.bytes.Release(unreadBytes)
	} else {
		stall = time.AfterFunc(senderPatience, func() {
			b.stalledAt.Store(new(time.Now()))
			b.bytes.Release(unreadBytes)
		})
	}
	size, err := read()
	if stall != nil && stall.Stop() {
		if size <= unreadBytes {
			b.bytes.Release(unreadBytes - size)
			return size, err
		}
		b.bytes.Release(unreadBytes)
	}
	if size = min(size, writeBudgetBytes); err == nil {
		err = b.acquire(ctx, size)
	}
	if err != nil {
		return 0, err
	}
	return size, nil
}

func isBudgeted(method string) bool {
	return method == pb.KV_Put_FullMethodName || method == pb.KV_Txn_FullMethodName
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
			var held int64
			resp, err := method.Handler(server, stream.Context(), func(request any) (err error) {
				held, err = b.receive(stream.Context(), func() (int64, error) {
					err := stream.RecvMsg(request)
					return int64(proto.Size(request.(proto.Message))), err
				})
				return err
			}, intercept)
			if b.bytes.Release(held); err != nil { // Before the answer, which a client may be slow to take.
				return err
			}
			return stream.SendMsg(resp)
		}})
	}
	return &service
}
