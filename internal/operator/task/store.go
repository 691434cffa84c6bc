package task

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/keelson/keelson/internal/snapshot"
)

const (
	answerTimeout = 5 * time.Second
	// dialAttempts outlasts the moment that a new Pod's network, a member's name or a starting store may need.
	dialAttempts = 6
	// pingAfter ends a copy from a member whose node has fallen silent, which would hold up backups until the task's timeout.
	pingAfter = 30 * time.Second
)

var errNoAnswer = errors.New("no endpoint answers")

// A Store is a running cluster, or one member of it.
type Store struct {
	Endpoints []string `json:"endpoints"`
	// TLSDir holds the files of a client Secret.
	TLSDir string `json:"tlsDir,omitempty"`
}

// save copies the most advanced endpoint, and returns its version.
func (s Store) save(ctx context.Context, file string) (version string, err error) {
	var best *pb.StatusResponse
	var from pb.MaintenanceClient
	for attempt := 0; best == nil; attempt++ {
		var failures []error
		for _, endpoint := range s.Endpoints {
			conn, err := s.dial(endpoint)
			if err != nil {
				return "", err
			}
			defer func() { _ = conn.Close() }()
			server := pb.NewMaintenanceClient(conn)
			if status, err := statusOf(ctx, server); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", endpoint, err))
			} else if best == nil || status.Header.GetRevision() > best.Header.GetRevision() {
				best, from = status, server
			}
		}
		if best == nil && (attempt+1 == dialAttempts || pause(ctx, time.Second) != nil) {
			return "", fmt.Errorf("%w: %w", errNoAnswer, errors.Join(failures...))
		}
	}
	if _, err := snapshot.Save(ctx, from, file, nil); err != nil {
		return "", fmt.Errorf("take a snapshot: %w", err)
	}
	return best.Version, nil
}

func statusOf(ctx context.Context, server pb.MaintenanceClient) (*pb.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return server.Status(ctx, &pb.StatusRequest{})
}

func (s Store) dial(endpoint string) (*grpc.ClientConn, error) {
	address, secure := strings.CutPrefix(strings.TrimSuffix(endpoint, "/"), "https://")
	address, plain := strings.CutPrefix(address, "http://")
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, err
	}
	security := insecure.NewCredentials()
	switch {
	case s.TLSDir != "" && !plain:
		config, err := s.clientTLS()
		if err != nil {
			return nil, err
		}
		security = credentials.NewTLS(config)
	case secure:
		security = credentials.NewTLS(nil)
	}
	return grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(security),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingAfter}))
}

func (s Store) clientTLS() (*tls.Config, error) {
	files := s.TLSDir + "/etcd-client"
	config, err := transport.TLSInfo{CertFile: files + ".crt", KeyFile: files + ".key", TrustedCAFile: files + "-ca.crt"}.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the client TLS Secret must exist and hold etcd-client.crt, etcd-client.key and etcd-client-ca.crt: %w", err)
	}
	return config, nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
