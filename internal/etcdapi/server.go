// Package etcdapi is etcd's gRPC and HTTP face of a store member.
//
//   - Every call, over gRPC or the JSON gateway, passes the same interceptors.
//   - Errors become etcd's codes in one place, toStatus.
//   - Nothing is queued for a client that doesn't read: its stream's goroutine waits, and its watches fall back to history.
package etcdapi

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	oteltrace "go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/keelson/keelson/internal/etcdapi/electionpb"
	"github.com/keelson/keelson/internal/etcdapi/lockpb"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/trace"
)

const (
	// requestOverhead lets a request that is a little too large reach the store, whose refusal clients know.
	requestOverhead = 512 << 10
	// Fixed windows spare each connection the pings by which gRPC would size them.
	// A stream's is also what a write that waits for its turn takes; gRPC widens it to a request's size once that is read.
	streamWindow     = 64 << 10
	connectionWindow = 16 << 20
	// streamWorkers keep their grown stacks from call to call. Past them, a call gets a new goroutine.
	streamWorkers = 128
	writeBuffer   = 128 << 10
)

// Options configure a Server. The zero value has etcd's defaults.
type Options struct {
	Logger  *slog.Logger
	Metrics *Metrics // Nil makes new ones.
	Auth    AuthOptions

	// MaxRequestBytes and ElectionTimeout are those of the member.
	MaxRequestBytes int
	ElectionTimeout time.Duration
	// ProgressInterval is how often an idle watch that asked for it is told the revision.
	ProgressInterval time.Duration
	// SlowRequest is how long a call may take before it is logged.
	SlowRequest time.Duration
	// Tracer, if set, gets the calls that it samples, but not the streams.
	Tracer oteltrace.Tracer
	GRPC   []grpc.ServerOption

	NoGateway bool
	Profiling bool
	// Origins may call from a browser, and Hosts may be named in a request without TLS. Empty or "*" means all.
	Origins, Hosts []string
}

// Server serves one member.
type Server struct {
	member *store.Member
	opts   Options

	grpc    *grpc.Server
	health  *health.Server
	tokens  tokens
	writes  *writeBudget
	gateway *http.ServeMux
	slowLog *trace.SlowLog
	shedLog rate.Sometimes

	open chan struct{}   // Closed by Open.
	life context.Context // Ends when Shutdown begins.
	stop context.CancelFunc
}

// New returns a server that holds calls back until Open.
func New(member *store.Member, opts Options) (*Server, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.MaxRequestBytes = cmp.Or(opts.MaxRequestBytes, 3<<19)
	opts.ElectionTimeout = cmp.Or(opts.ElectionTimeout, time.Second)
	opts.ProgressInterval = max(cmp.Or(opts.ProgressInterval, 10*time.Minute), minProgressInterval)
	opts.SlowRequest = cmp.Or(opts.SlowRequest, 300*time.Millisecond)
	if opts.Metrics == nil {
		opts.Metrics = NewMetrics(false)
	}
	opts.Metrics.Of(member)

	s := &Server{member: member, opts: opts, health: health.NewServer(), writes: newWriteBudget(), gateway: http.NewServeMux(), open: make(chan struct{})}
	s.life, s.stop = context.WithCancel(context.Background())
	s.shedLog.Interval = time.Minute
	s.slowLog = trace.NewSlowLog(opts.Logger, opts.SlowRequest)
	s.grpc = grpc.NewServer(append([]grpc.ServerOption{
		grpc.Creds(finishedHandshake{}),
		grpc.ForceServerCodecV2(codec{opts.Metrics}),
		grpc.UnaryInterceptor(s.encodeRanges),
		grpc.StreamInterceptor(s.interceptStream),
		grpc.MaxRecvMsgSize(opts.MaxRequestBytes + requestOverhead),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.WriteBufferSize(writeBuffer),
		grpc.WaitForHandlers(true),
	}, opts.GRPC...)...)

	pb.RegisterKVServer(s, kvService{Server: s})
	pb.RegisterWatchServer(s, watchService{Server: s})
	pb.RegisterLeaseServer(s, leaseService{Server: s})
	pb.RegisterClusterServer(s, clusterService{Member: member})
	pb.RegisterMaintenanceServer(s, maintenanceService{Server: s})
	lockpb.RegisterLockServer(s, lockService{Server: s})
	electionpb.RegisterElectionServer(s, electionService{Server: s})
	grpc_health_v1.RegisterHealthServer(s, s.health)
	if err := s.startAuth(); err != nil {
		s.grpc.Stop()
		return nil, err
	}
	return s, nil
}

// RegisterService serves a service over gRPC, and over the gateway at the paths that its definition gives.
func (s *Server) RegisterService(desc *grpc.ServiceDesc, service any) {
	s.grpc.RegisterService(s.writes.apply(*desc, s.interceptUnary), service)
	s.opts.Metrics.addService(desc)
	if !s.opts.NoGateway {
		s.addRoutes(desc, service)
	}
}

// ServeGRPC serves until Shutdown. A connection that is secure has a ConnectionState method, as tls.Conn does.
func (s *Server) ServeGRPC(l net.Listener) error {
	if err := s.awaitOpen(context.Background()); err != nil {
		return l.Close()
	}
	return s.grpc.Serve(l)
}

// Open lets calls in. Until the member has caught up, it may not even know that they need a password.
func (s *Server) Open() { close(s.open) }

func (s *Server) awaitOpen(ctx context.Context) error {
	select {
	case <-s.open:
		return nil
	case <-s.life.Done():
		return rpctypes.ErrGRPCStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Shutdown ends streams at once, so that clients go to another member, and lets other calls finish until ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	s.health.Shutdown()
	s.stop()
	defer context.AfterFunc(ctx, s.grpc.Stop)()
	s.grpc.GracefulStop()
	s.slowLog.Close()
}
