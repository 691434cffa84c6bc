// Package auth decides who a request is from and whether it may go on.
// A server calls Authenticate, Impersonate and Permit, in that order, for every request.
//   - Nothing is remembered past a certificate's expiry, a change of CA or a revocation.
//   - Errors are the API's, ready to send. A refused credential is told no more than 401.
package auth

import (
	"cmp"
	"context"
	"crypto/x509"
	"log/slog"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/kube/auth/node"
	"github.com/keelson/keelson/internal/kube/auth/rbac"
	"github.com/keelson/keelson/internal/kube/auth/token"
	"github.com/keelson/keelson/internal/kube/kind"
)

// Config says whom a server lets in. The first authenticator to know a request names
// its user: Requests, the client certificate, a ServiceAccount's token, then Tokens.
type Config struct {
	Requests []authenticator.Request
	// ClientCAs returns the signers of client certificates: the same pool for as long as they don't change.
	ClientCAs       func() *x509.CertPool
	ServiceAccounts token.Config
	// Tokens find the audiences that are wanted in their context.
	Tokens []authenticator.Token
	// NoAnonymous refuses a request without credentials, which otherwise is from system:anonymous.
	NoAnonymous bool
	// NoNodes leaves out the Node authorizer.
	NoNodes bool
	Logger  *slog.Logger
}

// Access guards one server.
type Access struct {
	logger   *slog.Logger
	requests authenticator.Request
	tokens   authenticator.Token
	accounts *token.Authority
	roles    *rbac.Index
	noNodes  bool
	// authorizers are asked in order, until one has an opinion.
	authorizers []authorizer.UnconditionalAuthorizer
}

// New returns a guard that lets in only system:masters until it is started.
// The two steps are apart because a server's kinds need the guard, and the guard needs the server.
func New(cfg Config) (*Access, error) {
	accounts, err := token.NewAuthority(cfg.ServiceAccounts)
	if err != nil {
		return nil, err
	}
	a := &Access{logger: cmp.Or(cfg.Logger, slog.Default()), accounts: accounts, roles: rbac.NewIndex(), noNodes: cfg.NoNodes}
	a.tokens = tokenChain(accounts, cfg.Tokens)
	a.requests = requestChain(cfg, a.tokens)
	return a, nil
}

// Start makes the guard follow a server's objects. It must return before the first request.
func (a *Access) Start(api kind.API) error {
	a.accounts.Follow(api)
	if !a.noNodes {
		a.authorizers = append(a.authorizers, node.NewAuthorizer(api, a.logger))
	}
	a.authorizers = append(a.authorizers, a.roles)
	return a.roles.Follow(api, a.logger)
}

// ServiceAccounts returns the issuer of the server's tokens.
func (a *Access) ServiceAccounts() *token.Authority { return a.accounts }

// Roles returns the index of the server's roles and bindings.
func (a *Access) Roles() *rbac.Index { return a.roles }

// Bootstrap creates the default roles and bindings, or completes them. It needs no namespace to exist.
func Bootstrap(ctx context.Context, api kind.API) error { return rbac.Reconcile(ctx, api) }
