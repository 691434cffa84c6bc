package storage

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/keelson/keelson/internal/nonblock"
)

// window is fixed, since gRPC would otherwise measure the link with a ping for nearly every answer.
const window = 16 << 20

const keepaliveTimeout = 10 * time.Second

// A member is the connection to one endpoint.
type member struct {
	endpoint string
	conn     *grpc.ClientConn
}

func newMember(endpoint string, cfg RemoteConfig) (*member, error) {
	scheme, address, hasScheme := strings.Cut(endpoint, "://")
	network, secure := "tcp", scheme == "https" || scheme == "unixs"
	switch {
	case !hasScheme:
		address, secure = endpoint, cfg.PreferTLS
	case scheme == "unix" || scheme == "unixs":
		network = "unix"
	case scheme == "http" || scheme == "https":
		address = strings.TrimSuffix(address, "/")
	default:
		return nil, fmt.Errorf("endpoint %q: the scheme must be http, https, unix or unixs", endpoint)
	}
	authority := "localhost"
	if network == "tcp" {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, fmt.Errorf("endpoint %q needs a host and a port, as in https://10.0.0.5:2379", endpoint)
		}
		authority = address
	}
	transport := insecure.NewCredentials()
	if secure {
		transport = freshTLS{credentials.NewTLS(nil), cfg.TLS}
	}
	conn, err := grpc.NewClient("passthrough:///store",
		grpc.WithAuthority(authority),
		grpc.WithTransportCredentials(transport),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			if cfg.Dial != nil && network == "tcp" {
				return cfg.Dial(ctx, network, address)
			}
			return nonblock.DialForGRPC(ctx, network, address, keepaliveTimeout)
		}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: retryPause, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: keepaliveTimeout}),
		grpc.WithStaticStreamWindowSize(window),
		grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
	if err != nil {
		return nil, fmt.Errorf("endpoint %q: %w", endpoint, err)
	}
	return &member{endpoint: endpoint, conn: conn}, nil
}

// misreportsProgress reports whether the member is an etcd whose progress notifications can overtake its events, or never come.
// A member that doesn't say is taken to be sound: only the later releases keep their status from a user who isn't root.
func (m *member) misreportsProgress(ctx context.Context) (bool, error) {
	answer, err := pb.NewMaintenanceClient(m.conn).Status(ctx, &pb.StatusRequest{})
	if isOutage(err) || ctx.Err() != nil {
		return false, cmp.Or(err, ctx.Err())
	}
	release, err := version.ParseGeneric(answer.GetVersion())
	return err == nil && release.LessThan(version.MustParseGeneric("3.5.13")), nil
}

// freshTLS gets its certificates anew for each connection.
type freshTLS struct {
	credentials.TransportCredentials
	config func() (*tls.Config, error)
}

func (f freshTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config, err := f.config()
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(config).ClientHandshake(ctx, authority, conn)
}

func (f freshTLS) Clone() credentials.TransportCredentials { return f }

// needingLeader makes a member that is cut off from its cluster fail a call, rather than sit on it.
func needingLeader(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader)
}
