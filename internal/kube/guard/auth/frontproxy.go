package auth

import (
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"

	"github.com/keelson/keelson/internal/configfile"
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

// proxies authenticates by the headers of a trusted proxy.
type proxies struct {
	certificates
	names   []string
	headers authenticator.Request
}

func newProxies(p FrontProxy, logger *slog.Logger) (*proxies, error) {
	roots, err := configfile.Pool(p.CAFile, nil, logger)
	if err != nil {
		return nil, err
	}
	headers, err := headerrequest.New(p.UsernameHeaders, p.UIDHeaders, p.GroupHeaders, p.ExtraPrefixes)
	return &proxies{certificates{roots}, p.AllowedNames, headers}, err
}

// AuthenticateRequest looks at the headers first, so that no other client pays for a verification that must fail.
func (p *proxies) AuthenticateRequest(req *http.Request) (*authenticator.Response, bool, error) {
	claimed, ok, err := p.headers.AuthenticateRequest(req)
	if ok {
		ok, err = p.sent(req)
	}
	if !ok {
		return nil, false, err
	}
	return claimed, true, nil
}

// refuseOthers ends the chain: a certificate that is no proxy's, and names no user, has failed.
func (p *proxies) refuseOthers(req *http.Request) (*authenticator.Response, bool, error) {
	_, err := p.sent(req)
	return nil, false, err
}

func (p *proxies) sent(req *http.Request) (bool, error) {
	v, err := p.check(req, &connectionOf(req).proxy)
	if v == nil {
		return false, err
	}
	if name := v.leaf.Subject.CommonName; len(p.names) > 0 && !slices.Contains(p.names, name) {
		return false, fmt.Errorf("%q is not among the allowed names of front proxies", name)
	}
	return true, nil
}
