package etcdapi

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.opentelemetry.io/otel/attribute"
	oteltrace "go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/keelson/keelson/internal/etcdapi/electionpb"
	"github.com/keelson/keelson/internal/etcdapi/lockpb"
	"github.com/keelson/keelson/internal/trace"
)

// worthTelling is the duration from which a caller is told where the time went, for its own trace.
const worthTelling = 10 * time.Millisecond

func (s *Server) beginTrace(ctx context.Context, method string) *trace.Trace {
	t := trace.Begin(ctx)
	if s.opts.Tracer != nil {
		name := strings.TrimPrefix(method, "/")
		t.StartSpan(trace.Caller(firstValue(ctx, trace.ParentKey)), s.opts.Tracer, name,
			oteltrace.WithAttributes(attribute.String("rpc.system", "grpc"), attribute.String("rpc.method", name)))
	}
	return t
}

func (s *Server) endTrace(t *trace.Trace, method string, req any, took time.Duration, err error) {
	if s.opts.Tracer != nil {
		t.EndSpan(attribute.Int("rpc.grpc.status_code", int(status.Code(err))), slices.Contains(failureCodes, status.Code(err)))
	}
	if waitsByDesign(req) {
		return
	}
	if took > worthTelling || firstValue(t, trace.ParentKey) != "" {
		_ = grpc.SetTrailer(t, metadata.Pairs(trace.Trailer, t.Encode())) // A call through the gateway has no trailer.
	}
	if took < s.opts.SlowRequest {
		return
	}
	s.slowLog.End(t, func() trace.Request {
		caller, _ := s.caller(t) // One who is refused has no name.
		trace.SetUser(t, caller.User)
		slow := trace.Request{Verb: method, Object: objectOf(req), Result: status.Code(err).String()}
		if p, ok := peer.FromContext(t); ok && p.Addr != nil {
			slow.Client = p.Addr.String()
		}
		return slow
	})
}

func waitsByDesign(req any) bool {
	switch req.(type) {
	case *lockpb.LockRequest, *electionpb.CampaignRequest:
		return true
	}
	return false
}

// objectOf gives the first key or the lease that a request names. It never gives a value, which may be a secret.
func objectOf(req any) string {
	switch req := req.(type) {
	case interface{ GetKey() []byte }:
		return string(req.GetKey())
	case *pb.LeaseRevokeRequest:
		return "lease " + strconv.FormatInt(req.ID, 16)
	case *pb.TxnRequest:
		if len(req.Compare) > 0 {
			return objectOf(req.Compare[0])
		}
		if len(req.Success) > 0 {
			op := req.Success[0]
			return objectOf(op.GetRequestPut()) + objectOf(op.GetRequestRange()) + objectOf(op.GetRequestDeleteRange())
		}
	}
	return ""
}
