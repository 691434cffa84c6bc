package etcdapi

import (
	"context"
	"time"
)

// AuthOptions say how callers prove who they are.
type AuthOptions struct {
	Token          string
	TokenTTL       time.Duration
	BcryptCost     int
	ClientCertAuth bool
}

// Without the Auth service, authentication can't be turned on, and every caller may do everything.

func (s *Server) startAuth() error { return nil }

func (s *Server) authEnabled() bool { return false }

// identify returns a context that tells the member who calls.
func (s *Server) identify(ctx context.Context, _ string) (context.Context, error) { return ctx, nil }

func (s *Server) mayWatch(_ context.Context, _, _ []byte) error { return nil }
