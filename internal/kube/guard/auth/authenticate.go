package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/authentication/request/union"
	"k8s.io/apiserver/pkg/authentication/request/websocket"
	tokenunion "k8s.io/apiserver/pkg/authentication/token/union"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/configfile"
)

func (a *Access) setAuthenticators(lifetime context.Context, cfg Config) error {
	issuers, strangers, err := newIssuers(lifetime, cfg)
	if err != nil {
		return err
	}
	if strangers == nil {
		// As on kube-apiserver, AlwaysAllow turns strangers away with 401.
		strangers = &apiserver.AnonymousAuthConfig{Enabled: !cfg.NoAnonymous && !slices.Contains(cfg.Authorization.Modes, modeAlwaysAllow)}
	} else if cfg.AnonymousChosen {
		return errors.New(cfg.File + ": anonymous is set, and so is --anonymous-auth: remove one")
	}
	if a.tokens, err = a.tokenChain(cfg, issuers); err != nil {
		return err
	}
	chain, err := requestChain(cfg, a.tokens)
	if err != nil {
		return err
	}
	a.requests = group.NewAuthenticatedGroupAdder(union.New(chain...))
	if strangers.Enabled {
		// A credential that fails is refused: it doesn't make its bearer anonymous.
		a.requests = union.NewFailOnError(a.requests, anonymous.NewAuthenticator(strangers.Conditions))
	}
	a.proxyHeaders.names, a.proxyHeaders.prefixes = cfg.FrontProxy.identityHeaders()
	return nil
}

func requestChain(cfg Config, tokens authenticator.Token) (chain []authenticator.Request, err error) {
	if cfg.ClientCAFile != "" {
		if cfg.ClientCAs, err = configfile.Pool(cfg.ClientCAFile, cfg.ClientCAs, cfg.Logger); err != nil {
			return nil, fmt.Errorf("read the client CAs: %w", err)
		}
	}
	if cfg.ClientCAs != nil {
		chain = append(chain, certificates{cfg.ClientCAs})
	}
	chain = append(chain, bearertoken.New(tokens), websocket.NewProtocolAuthenticator(tokens))
	if cfg.FrontProxy.CAFile == "" {
		return chain, nil
	}
	front, err := newProxies(cfg.FrontProxy, cfg.Logger)
	if err != nil {
		return nil, fmt.Errorf("trust the front proxy: %w", err)
	}
	return append(slices.Insert(chain, 0, authenticator.Request(front)), authenticator.RequestFunc(front.refuseOthers)), nil
}

func (a *Access) tokenChain(cfg Config, issuers authenticator.Token) (authenticator.Token, error) {
	audiences := a.accounts.Audiences()
	forThisAPI := func(t authenticator.Token) authenticator.Token {
		return authenticator.WrapAudienceAgnosticToken(audiences, t)
	}
	var all []authenticator.Token
	if cfg.TokenFile != "" {
		static, err := configfile.Load(cfg.TokenFile, parseTokenFile)
		if err != nil {
			return nil, fmt.Errorf("read the token file: %w", err)
		}
		all = append(all, forThisAPI(static))
	}
	all = append(all, a.accounts)
	if cfg.BootstrapTokens {
		all = append(all, forThisAPI(a.bootstrap))
	}
	if issuers != nil {
		all = append(all, forThisAPI(issuers))
	}
	if cfg.TokenWebhook.Kubeconfig != "" {
		remote, err := newTokenWebhook(cfg.TokenWebhook, audiences, cfg.Dial)
		if err != nil {
			return nil, fmt.Errorf("set up the token webhook of %s: %w", cfg.TokenWebhook.Kubeconfig, err)
		}
		all = append(all, remote)
	}
	chain := tokenunion.New(all...)
	return authenticator.TokenFunc(func(ctx context.Context, bearer string) (*authenticator.Response, bool, error) {
		if _, named := authenticator.AudiencesFrom(ctx); !named {
			ctx = authenticator.WithAudiences(ctx, audiences)
		}
		response, ok, err := chain.AuthenticateToken(ctx, bearer)
		if !ok {
			return nil, false, err
		}
		wanted, _ := authenticator.AudiencesFrom(ctx)
		if len(response.Audiences) > 0 && len(wanted.Intersect(response.Audiences)) == 0 {
			return nil, false, fmt.Errorf("unable to match the audience: %v , accepted: %v", response.Audiences, wanted)
		}
		return new(*response), true, nil // A copy, since a cache may hold it and the chain replaces its user.
	}), nil
}

// Authenticate returns who sent a request, and removes the headers that say so, so that no proxy passes them on.
func (a *Access) Authenticate(req *http.Request) (user.Info, error) {
	response, ok, err := a.requests.AuthenticateRequest(req)
	if err != nil || !ok {
		a.logger.DebugContext(req.Context(), "refused a credential", "client", req.RemoteAddr, "error", err)
		return nil, apierrors.NewUnauthorized("Unauthorized")
	}
	var none headerrequest.StaticStringSlice
	headerrequest.ClearAuthenticationHeaders(req.Header, &a.proxyHeaders.names, none, none, &a.proxyHeaders.prefixes)
	delete(req.Header, "Authorization")
	return response.User, nil
}

// ReviewToken authenticates a token as a request's bearer would be, for those audiences or else for this API.
func (a *Access) ReviewToken(ctx context.Context, bearer string, audiences []string) (*authenticator.Response, bool, error) {
	if len(audiences) > 0 {
		ctx = authenticator.WithAudiences(ctx, audiences)
	}
	req := (&http.Request{Header: http.Header{"Authorization": {"Bearer " + bearer}}}).WithContext(ctx)
	return group.NewAuthenticatedGroupAdder(bearertoken.New(a.tokens)).AuthenticateRequest(req)
}
