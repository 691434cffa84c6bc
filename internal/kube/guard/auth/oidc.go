package auth

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	authenticationcel "k8s.io/apiserver/pkg/authentication/cel"
	tokenunion "k8s.io/apiserver/pkg/authentication/token/union"
	"k8s.io/apiserver/pkg/server/egressselector"
	"k8s.io/apiserver/plugin/pkg/authenticator/token/oidc"

	"github.com/keelson/keelson/internal/configfile"
)

// discoveryGrace is how long after its issuer was configured a token waits for the issuer's keys to be found.
const discoveryGrace = 10 * time.Second

// OIDC is an issuer that flags describe.
type OIDC struct {
	apiserver.JWTAuthenticator
	// Algorithms may sign its tokens. Default: RS256.
	Algorithms []string
}

// issuers keeps an authenticator running for each issuer of the last good configuration.
type issuers struct {
	lifetime   context.Context
	algorithms []string
	ours       []string // The issuers of ServiceAccount tokens, which no other may claim to be.
	running    []*issuer
	egress     egressselector.Lookup
}

// newIssuers returns what verifies OIDC tokens, and what the file says of anonymous requests. Either may be nil.
func newIssuers(lifetime context.Context, cfg Config) (authenticator.Token, *apiserver.AnonymousAuthConfig, error) {
	all := &issuers{lifetime: lifetime, ours: cfg.ServiceAccounts.Issuers, egress: cfg.Egress}
	switch {
	case cfg.OIDC != nil && cfg.File != "":
		return nil, nil, errors.New("--authentication-config and the --oidc-* flags exclude each other: move the issuer into the file")
	case cfg.OIDC != nil:
		all.algorithms = cfg.OIDC.Algorithms
		tokens, err := all.apply(&apiserver.AuthenticationConfiguration{JWT: []apiserver.JWTAuthenticator{cfg.OIDC.JWTAuthenticator}})
		if err != nil {
			return nil, nil, fmt.Errorf("the --oidc-* flags: %w", err)
		}
		return tokens, nil, nil
	case cfg.File == "":
		return nil, nil, nil
	}
	all.algorithms = oidc.AllValidSigningAlgorithms()
	var first *apiserver.AuthenticationConfiguration
	current, err := configfile.Follow(cfg.File, cfg.Logger, func(content []byte) (authenticator.Token, error) {
		file, err := configfile.Decode[apiserver.AuthenticationConfiguration](content, install.Install, configfile.WarnOf(cfg.File, cfg.Logger))
		switch {
		case err != nil:
			return nil, err
		case first == nil:
			first = file
		case !reflect.DeepEqual(file.Anonymous, first.Anonymous):
			return nil, errors.New("anonymous: changes only with a restart")
		}
		return all.apply(file)
	})
	if err != nil {
		return nil, nil, err
	}
	return authenticator.TokenFunc(func(ctx context.Context, token string) (*authenticator.Response, bool, error) {
		return current().AuthenticateToken(ctx, token)
	}), first.Anonymous, nil
}

// apply leaves an unchanged issuer running, so that it keeps its keys even while it is out of reach.
func (s *issuers) apply(file *apiserver.AuthenticationConfiguration) (authenticator.Token, error) {
	compiler := authenticationcel.NewDefaultCompiler()
	if errs := validation.ValidateAuthenticationConfiguration(compiler, file, s.ours); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	var next []*issuer
	var chain []authenticator.Token
	for _, wanted := range file.JWT {
		one, err := s.findOrStart(wanted, compiler)
		if err != nil {
			stopOthers(next, s.running)
			return nil, err
		}
		next, chain = append(next, one), append(chain, one)
	}
	stopOthers(s.running, next)
	s.running = next
	return tokenunion.New(chain...), nil
}

func stopOthers(all, kept []*issuer) {
	for _, one := range all {
		if !slices.Contains(kept, one) {
			one.stop()
		}
	}
}

func (s *issuers) findOrStart(wanted apiserver.JWTAuthenticator, compiler authenticationcel.Compiler) (*issuer, error) {
	for _, one := range s.running {
		if reflect.DeepEqual(one.settings, wanted) {
			return one, nil
		}
	}
	options := oidc.Options{JWTAuthenticator: wanted, Compiler: compiler, SupportedSigningAlgs: s.algorithms, DisallowedIssuers: s.ours, EgressLookup: s.egress}
	if wanted.Issuer.CertificateAuthority != "" {
		options.CAContentProvider = caBundle(wanted.Issuer.CertificateAuthority)
	}
	ctx, stop := context.WithCancel(s.lifetime)
	verifier, err := oidc.New(ctx, options)
	if err != nil {
		stop()
		return nil, fmt.Errorf("issuer %s: %w", wanted.Issuer.URL, err)
	}
	return &issuer{verifier, wanted, time.Now().Add(discoveryGrace), stop}, nil
}

type caBundle []byte

func (b caBundle) CurrentCABundleContent() []byte { return b }

type issuer struct {
	verifier oidc.AuthenticatorTokenWithHealthCheck
	settings apiserver.JWTAuthenticator
	graceEnd time.Time
	stop     context.CancelFunc
}

// AuthenticateToken waits for a discovery that has just begun: the server is ready sooner than any issuer answers.
func (i *issuer) AuthenticateToken(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	for {
		discovering := time.Now().Before(i.graceEnd) && i.verifier.HealthCheck() != nil
		response, ok, err := i.verifier.AuthenticateToken(ctx, token)
		if err == nil || !discovering {
			return response, ok, err
		}
		select {
		case <-ctx.Done():
			return nil, false, err
		case <-time.After(20 * time.Millisecond):
		}
	}
}
