package etcdapi

import (
	"context"
	"crypto/x509"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/crypto/bcrypt"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/auth"
)

// AuthOptions say how callers prove who they are. The zero value has etcd's defaults.
type AuthOptions struct {
	Token          string        // As --auth-token: "simple", or "jwt" and its options.
	TokenTTL       time.Duration // Of a simple token.
	BcryptCost     int
	ClientCertAuth bool // A certificate's common name is the user of a call that has no token.
}

// tokens is a kind of token.
type tokens interface {
	// issue is for a user whose password was checked at a revision of the users.
	issue(ctx context.Context, user string, checkedAt uint64) (string, error)
	verify(ctx context.Context, token string) (auth.Caller, bool)
}

func (s *Server) startAuth() (err error) {
	if s.tokens, err = newTokens(s.member, s.opts.Auth); err != nil {
		return err
	}
	if cost := &s.opts.Auth.BcryptCost; *cost < bcrypt.MinCost || *cost > bcrypt.MaxCost {
		if *cost != 0 {
			s.opts.Logger.Warn("--bcrypt-cost is out of range: using the default", "given", *cost, "default", bcrypt.DefaultCost)
		}
		*cost = bcrypt.DefaultCost
	}
	pb.RegisterAuthServer(s, authService{Server: s})
	return nil
}

func (s *Server) authEnabled() bool { return s.member.Auth().Enabled }

// identify returns a context that tells the member who calls. The member checks access to keys,
// leases and users, and every write. Calls about the cluster and its upkeep are checked here.
func (s *Server) identify(ctx context.Context, method string) (context.Context, error) {
	ctx = store.WithCaller(ctx, s.caller)
	if !s.authEnabled() {
		return ctx, nil
	}
	switch service, _, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/"); {
	case method == pb.Cluster_MemberList_FullMethodName || method == pb.Maintenance_Status_FullMethodName || method == pb.Maintenance_Alarm_FullMethodName:
		if s.opts.Auth.ClientCertAuth && certificate(ctx) != nil { // It needs no name for these. Patroni lists the members before it logs in.
			_, err := s.caller(ctx)
			return ctx, err
		}
		return ctx, s.require(ctx, (*auth.State).PermitUser)
	case service == pb.Cluster_ServiceDesc.ServiceName || service == pb.Maintenance_ServiceDesc.ServiceName:
		return ctx, s.require(ctx, (*auth.State).PermitRoot)
	}
	return ctx, nil
}

func (s *Server) require(ctx context.Context, rule func(*auth.State, auth.Caller) error) error {
	caller, err := s.caller(ctx)
	if err != nil {
		return err
	}
	return rule(s.member.Auth(), caller)
}

func (s *Server) mayWatch(ctx context.Context, key, end []byte) error {
	return s.member.Authorize(ctx, &pb.WatchCreateRequest{Key: key, RangeEnd: end})
}

// caller looks at credentials even while authentication is off: it may be on by the time a write is applied.
func (s *Server) caller(ctx context.Context) (auth.Caller, error) {
	token := firstValue(ctx, rpctypes.TokenFieldNameGRPC)
	if token == "" {
		token = firstValue(ctx, rpctypes.TokenFieldNameSwagger)
	}
	if token != "" {
		if caller, ok := s.tokens.verify(ctx, strings.TrimPrefix(token, "Bearer ")); ok {
			return caller, nil
		}
		if s.authEnabled() {
			return auth.Caller{}, rpctypes.ErrGRPCInvalidAuthToken
		}
	}
	if s.opts.Auth.ClientCertAuth {
		if cert := certificate(ctx); cert != nil {
			return auth.Caller{Client: true, User: cert.Subject.CommonName}, nil
		}
	}
	return auth.Caller{Client: true}, nil
}

// certificate returns the caller's, if it was verified.
func certificate(ctx context.Context) *x509.Certificate {
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok && len(info.State.VerifiedChains) > 0 {
			return info.State.VerifiedChains[0][0]
		}
	}
	return nil
}
