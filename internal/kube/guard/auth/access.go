// Package auth decides who a request is from and whether it may go on.
// A server calls Authenticate, Impersonate and Permit, in that order, for every request.
//   - Nothing is remembered past a certificate's expiry, a change of CA or a revocation.
//     Only a webhook's answers are kept, for as long as its configuration says.
//   - Errors are the API's, ready to send. A refused credential is told no more than 401.
package auth

import (
	"cmp"
	"context"
	"crypto/x509"
	"log/slog"

	"golang.org/x/sync/errgroup"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/server/egressselector"

	"github.com/keelson/keelson/internal/kube/guard/auth/node"
	"github.com/keelson/keelson/internal/kube/guard/auth/rbac"
	"github.com/keelson/keelson/internal/kube/guard/auth/token"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// Config says whom a server lets in. The first authenticator to know a request names
// its user, and they are asked in the order of these fields.
type Config struct {
	FrontProxy FrontProxy
	// ClientCAs returns the signers of client certificates: the same pool for as long as they don't change.
	ClientCAs func() *x509.CertPool
	// ClientCAFile holds further signers.
	ClientCAFile string
	// TokenFile has lines of token, user, UID and groups, as CSV.
	TokenFile       string
	ServiceAccounts token.Config
	BootstrapTokens bool
	// OIDC is one issuer of tokens. File, an AuthenticationConfiguration, names several in its place.
	OIDC         *OIDC
	File         string
	TokenWebhook TokenWebhook
	// NoAnonymous refuses a request without credentials, which otherwise is from system:anonymous.
	NoAnonymous bool
	// AnonymousChosen says that NoAnonymous is the user's choice, so that File may not make another.
	AnonymousChosen bool

	Authorization Authorization
	// Dial, if set, reaches the webhooks. Egress, if set, reaches the issuers that ask for a selection.
	Dial   utilnet.DialFunc
	Egress egressselector.Lookup
	Logger *slog.Logger
}

// Access guards one server.
type Access struct {
	logger   *slog.Logger
	stop     context.CancelFunc
	dial     utilnet.DialFunc
	requests authenticator.Request
	tokens   authenticator.Token
	// proxyHeaders name a user, so that only the server itself may send them on.
	proxyHeaders struct {
		names, prefixes headerrequest.StaticStringSlice
	}

	accounts  *token.Authority
	bootstrap *bootstrapTokens
	roles     *rbac.Index
	nodes     *node.Authorizer
	chain     func() chain
}

// New reads the configuration's files. The guard is of use once it is started.
// The two steps are apart because a server's kinds need the guard, and the guard needs the server.
func New(cfg Config) (*Access, error) {
	accounts, err := token.NewAuthority(cfg.ServiceAccounts)
	if err != nil {
		return nil, err
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	a := &Access{logger: cfg.Logger, dial: cfg.Dial, accounts: accounts, bootstrap: &bootstrapTokens{}, roles: rbac.NewIndex()}
	if a.chain, err = a.newChain(cfg.Authorization); err != nil {
		return nil, err
	}
	var lifetime context.Context
	lifetime, a.stop = context.WithCancel(context.Background())
	if err := a.setAuthenticators(lifetime, cfg); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Start makes the guard follow a server's objects. It must return before the first request.
func (a *Access) Start(api kind.API) error {
	a.accounts.Follow(api, a.logger)
	a.bootstrap.follow(api)
	a.nodes = node.NewAuthorizer(api, a.logger)
	return a.roles.Follow(api, a.logger)
}

// Close ends the guard's calls to issuers.
func (a *Access) Close() { a.stop() }

// ServiceAccounts returns the issuer of the server's tokens.
func (a *Access) ServiceAccounts() *token.Authority { return a.accounts }

// Roles returns the index of the server's roles and bindings.
func (a *Access) Roles() *rbac.Index { return a.roles }

// Bootstrap writes what access control expects to find: with RBAC, the default roles and bindings. It needs no namespace to exist.
func (a *Access) Bootstrap(ctx context.Context, api kind.API) error {
	var writes errgroup.Group
	writes.Go(func() error { return token.TrackLegacyUse(ctx, api) })
	if a.chain().has(modeRBAC) {
		writes.Go(func() error { return rbac.Reconcile(ctx, api) })
	}
	return writes.Wait()
}
