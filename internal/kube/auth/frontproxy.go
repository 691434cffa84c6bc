package auth

import (
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"

	"github.com/keelson/keelson/internal/kube/configfile"
)

// FrontProxy says which clients may name a request's user, and in which headers.
type FrontProxy struct {
	// CAFile holds the signers of the proxies' certificates. Without it no proxy is trusted.
	CAFile string
	// AllowedNames are the proxies' common names. Default: any.
	AllowedNames []string

	UsernameHeaders, UIDHeaders, GroupHeaders, ExtraPrefixes []string
}

// identityHeaders include the usual ones, which an aggregated server trusts even if this one doesn't.
func (p FrontProxy) identityHeaders() (names, prefixes []string) {
	return slices.Concat([]string{"X-Remote-User", "X-Remote-Uid", "X-Remote-Group"}, p.UsernameHeaders, p.UIDHeaders, p.GroupHeaders),
		slices.Concat([]string{"X-Remote-Extra-"}, p.ExtraPrefixes)
}

func newFrontProxy(p FrontProxy, logger *slog.Logger) (authenticator.Request, error) {
	roots, err := configfile.Pool(p.CAFile, nil, logger)
	if err != nil {
		return nil, err
	}
	headers, err := headerrequest.New(p.UsernameHeaders, p.UIDHeaders, p.GroupHeaders, p.ExtraPrefixes)
	if err != nil {
		return nil, err
	}
	return authenticator.RequestFunc(func(req *http.Request) (*authenticator.Response, bool, error) {
		// The headers come first, so that no other client pays for a verification that must fail.
		claimed, ok, err := headers.AuthenticateRequest(req)
		if !ok {
			return nil, false, err
		}
		v, err := certificates{roots}.check(req, &connectionOf(req).proxy)
		if v == nil {
			return nil, false, err
		}
		if name := v.leaf.Subject.CommonName; len(p.AllowedNames) > 0 && !slices.Contains(p.AllowedNames, name) {
			return nil, false, fmt.Errorf("%q is not among the allowed names of front proxies", name)
		}
		return claimed, true, nil
	}), nil
}
