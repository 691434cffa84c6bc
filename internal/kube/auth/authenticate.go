package auth

import (
	"context"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/request/union"
	"k8s.io/apiserver/pkg/authentication/request/websocket"
	tokenunion "k8s.io/apiserver/pkg/authentication/token/union"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/kube/auth/token"
)

func tokenChain(accounts *token.Authority, others []authenticator.Token) authenticator.Token {
	chain := tokenunion.New(append([]authenticator.Token{accounts}, others...)...)
	return authenticator.TokenFunc(func(ctx context.Context, bearer string) (*authenticator.Response, bool, error) {
		if _, named := authenticator.AudiencesFrom(ctx); !named {
			ctx = authenticator.WithAudiences(ctx, accounts.Audiences())
		}
		return chain.AuthenticateToken(ctx, bearer)
	})
}

func requestChain(cfg Config, tokens authenticator.Token) authenticator.Request {
	chain := slices.Clone(cfg.Requests)
	if cfg.ClientCAs != nil {
		chain = append(chain, certificates{cfg.ClientCAs})
	}
	chain = append(chain, bearertoken.New(tokens), websocket.NewProtocolAuthenticator(tokens))
	known := group.NewAuthenticatedGroupAdder(union.New(chain...))
	if cfg.NoAnonymous {
		return known
	}
	// A credential that fails is refused: it doesn't make its bearer anonymous.
	return union.NewFailOnError(known, anonymous.NewAuthenticator(nil))
}

// Authenticate returns who sent a request, and removes its Authorization header so that no proxy passes it on.
func (a *Access) Authenticate(req *http.Request) (user.Info, error) {
	response, ok, err := a.requests.AuthenticateRequest(req)
	if err != nil || !ok {
		a.logger.DebugContext(req.Context(), "refused a credential", "client", req.RemoteAddr, "error", err)
		return nil, apierrors.NewUnauthorized("Unauthorized")
	}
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
