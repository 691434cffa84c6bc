package etcdapi

import (
	"context"
	"errors"
	"io"
	"time"
	"unicode/utf8"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// leaderlessElections is how many election timeouts a stream that requires a leader outlasts without one.
const leaderlessElections = 3

func (s *Server) interceptUnary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (resp any, err error) {
	call := s.opts.Metrics.begin(info.FullMethod)
	steps := s.beginTrace(ctx, info.FullMethod)
	admitted, err := s.admit(steps, info.FullMethod, learnersServe(req))
	if err == nil {
		err = s.shed(admitted, req.(proto.Message))
	}
	if err == nil {
		if resp, err = handle(admitted, req); err != nil && servedByQueue(info.Server) && !errors.Is(err, rpctypes.ErrGRPCStopped) {
			err = rpctypes.Error(err) // etcd serves these through a client of its own, which keeps only an error's text.
		}
	}
	err = toStatus(err)
	s.endTrace(steps, info.FullMethod, req, call.end(err), err)
	return resp, err
}

func (s *Server) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if isBudgeted(info.FullMethod) { // It is a stream only in name, and passes interceptUnary.
		return handle(service, stream)
	}
	call := s.opts.Metrics.begin(info.FullMethod)
	ctx, err := s.admit(stream.Context(), info.FullMethod, info.FullMethod == pb.Maintenance_Snapshot_FullMethodName)
	if err == nil {
		leader := s.member.Leader
		if info.FullMethod == pb.Watch_Watch_FullMethodName { // Keep-alives need no disk, and go on.
			leader = s.member.Following
		}
		err = s.whileServing(ctx, leader, func(ctx context.Context) error { return handle(service, boundStream{stream, ctx}) })
	}
	err = toStatus(err)
	call.end(err)
	return err
}

func (s *Server) admit(ctx context.Context, method string, onLearner bool) (context.Context, error) {
	if !onLearner && s.member.IsLearner() {
		return nil, rpctypes.ErrGRPCNotSupportedForLearner
	}
	if !utf8.ValidString(firstValue(ctx, rpctypes.MetadataClientAPIVersionKey)) {
		return nil, rpctypes.ErrGRPCInvalidClientAPIVersion
	}
	if leader, _ := s.member.Leader(); leader == 0 && requiresLeader(ctx) {
		return nil, rpctypes.ErrGRPCNoLeader
	}
	return s.identify(ctx, method)
}

func learnersServe(req any) bool {
	switch req := req.(type) {
	case *pb.StatusRequest:
		return true
	case *pb.RangeRequest:
		return req.Serializable
	}
	return false
}

func servedByQueue(service any) bool {
	switch service.(type) {
	case lockService, electionService:
		return true
	}
	return false
}

func firstValue(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

func requiresLeader(ctx context.Context) bool {
	return firstValue(ctx, rpctypes.MetadataRequireLeaderKey) == rpctypes.MetadataHasLeader
}

// leaderSource gives a leader's ID or 0, and a channel that closes when that may have changed.
type leaderSource func() (id uint64, changed <-chan struct{})

// whileServing runs a call of no fixed length. It is ended, with the reason, when
// the server stops or when the leader that the caller requires has been away too long.
func (s *Server) whileServing(ctx context.Context, leader leaderSource, run func(context.Context) error) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(s.life, func() { end(rpctypes.ErrGRPCStopped) })()
	if requiresLeader(ctx) {
		go func() { end(s.awaitLeaderless(ctx, leader)) }()
	}
	err := run(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *Server) awaitLeaderless(ctx context.Context, leader leaderSource) error {
	var patience <-chan time.Time
	for {
		id, changed := leader()
		if id != 0 {
			patience = nil
		} else if patience == nil {
			patience = time.After(leaderlessElections * s.opts.ElectionTimeout)
		}
		select {
		case <-changed:
		case <-patience:
			return rpctypes.ErrGRPCNoLeader
		case <-s.member.Done():
			return rpctypes.ErrGRPCStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// toStatus gives an error the code that etcd's clients expect. The store's own refusals have theirs.
func toStatus(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	return status.Error(codes.Unknown, err.Error())
}

// boundStream is a stream under another context.
type boundStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (b boundStream) Context() context.Context { return b.ctx }

// receive reads a stream on a goroutine of its own, since no context of ours can interrupt Recv.
// After the last request, ended gets the reason, or nil if the client has only finished sending.
func receive[Q, A any](stream grpc.BidiStreamingServer[Q, A]) (requests <-chan *Q, ended <-chan error) {
	received, end := make(chan *Q), make(chan error, 1)
	go func() {
		for {
			request, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				end <- nil
				return
			} else if err != nil {
				end <- err
				return
			}
			select {
			case received <- request:
			case <-stream.Context().Done():
				return
			}
		}
	}()
	return received, end
}
