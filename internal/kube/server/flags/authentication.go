package flags

import (
	"context"
	"crypto/x509"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/client-go/util/cert"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server"
)

func authentication(t *topic) configure {
	anonymous := t.Bool("anonymous-auth", true, "take a request without credentials to be from system:anonymous")
	clientCA := t.String("client-ca-file", "", "`file` with the signers of client certificates")
	tokenFile := t.String("token-auth-file", "", "CSV `file` of static tokens")
	bootstrap := t.Bool("enable-bootstrap-token-auth", false, "accept the bootstrap tokens in kube-system, with which nodes join")
	file := t.String("authentication-config", "", "`file` with an AuthenticationConfiguration")

	var webhook auth.TokenWebhook
	t.StringVar(&webhook.Kubeconfig, "authentication-token-webhook-config-file", "", "kubeconfig `file` of a service that reviews tokens")
	t.DurationVar(&webhook.TTL, "authentication-token-webhook-cache-ttl", 2*time.Minute, "how long its answers are remembered")
	t.reviewVersion(&webhook.Version, "authentication-token-webhook-version")
	t.needsFlag("authentication-token-webhook-config-file", "authentication-token-webhook-")

	return func(_ context.Context, cfg *server.Config) error {
		a := &cfg.Auth
		a.NoAnonymous, a.AnonymousChosen = !*anonymous, t.Changed("anonymous-auth")
		a.ClientCAFile, a.TokenFile, a.BootstrapTokens, a.File, a.TokenWebhook = *clientCA, *tokenFile, *bootstrap, *file, webhook
		return nil
	}
}

func (t *topic) reviewVersion(version *string, name string) {
	t.choice(version, name, "version of the reviews that it is sent", "v1beta1", "v1")
}

// choice defines a flag with a few possible values, of which the first is the default.
func (t *topic) choice(value *string, name, usage string, choices ...string) {
	t.StringVar(value, name, choices[0], usage+": "+strings.Join(choices, " or "))
	t.check(name, func() error {
		if !slices.Contains(choices, *value) {
			return errors.New("choose " + strings.Join(choices, " or "))
		}
		return nil
	})
}

// anyGiven reports whether a flag with that prefix is on the command line.
func (t *topic) anyGiven(prefix string) (given bool) {
	t.VisitAll(func(flag *pflag.Flag) { given = given || flag.Changed && strings.HasPrefix(flag.Name, prefix) })
	return given
}

func frontProxy(t *topic) configure {
	var p auth.FrontProxy
	t.StringVar(&p.CAFile, "requestheader-client-ca-file", "", "`file` with the signers of the proxies that may name a request's user")
	t.StringSliceVar(&p.AllowedNames, "requestheader-allowed-names", nil, "common names of those proxies; by default any")
	t.StringSliceVar(&p.UsernameHeaders, "requestheader-username-headers", nil, "headers with the user's name, such as X-Remote-User")
	t.StringSliceVar(&p.UIDHeaders, "requestheader-uid-headers", nil, "headers with the user's UID, X-Remote-Uid among them")
	t.StringSliceVar(&p.GroupHeaders, "requestheader-group-headers", nil, "headers with the user's groups, such as X-Remote-Group")
	t.StringSliceVar(&p.ExtraPrefixes, "requestheader-extra-headers-prefix", nil, "prefixes of headers with extras, such as X-Remote-Extra-")
	for name, list := range map[string]*[]string{
		"allowed-names": &p.AllowedNames, "username-headers": &p.UsernameHeaders, "group-headers": &p.GroupHeaders, "extra-headers-prefix": &p.ExtraPrefixes,
	} {
		t.check("requestheader-"+name, func() error { return noBlanks(*list) })
	}
	t.check("requestheader-uid-headers", func() error {
		if len(p.UIDHeaders) > 0 && !slices.ContainsFunc(p.UIDHeaders, func(h string) bool { return strings.EqualFold(h, "X-Remote-Uid") }) {
			return errors.New("add X-Remote-Uid, in which aggregated servers are sent the UID")
		}
		return noBlanks(p.UIDHeaders)
	})
	t.needsFlag("requestheader-client-ca-file", "requestheader-")

	return func(_ context.Context, cfg *server.Config) error {
		if p.CAFile == "" {
			return nil
		}
		cfg.Auth.FrontProxy = p
		if len(p.AllowedNames) == 0 && shareSigner(p.CAFile, cfg.Auth.ClientCAFile) {
			const danger = "--requestheader-client-ca-file and --client-ca-file have a signer in common, so every client could name any user: give --requestheader-allowed-names"
			t.settle = func(l level.Level) error {
				if l >= 35 {
					return errors.New(danger)
				}
				cfg.Logger.Warn(danger)
				return nil
			}
		}
		return nil
	}
}

func noBlanks(items []string) error {
	return unless(!slices.ContainsFunc(items, func(item string) bool { return strings.TrimSpace(item) == "" }), "one of its items is empty")
}

// shareSigner is false for a file that can't be read, of which the start will tell.
func shareSigner(oneFile, otherFile string) bool {
	some, _ := configfile.Load(oneFile, cert.ParseCertsPEM)
	others, _ := configfile.Load(otherFile, cert.ParseCertsPEM)
	return slices.ContainsFunc(some, func(signer *x509.Certificate) bool { return slices.ContainsFunc(others, signer.Equal) })
}

func openID(t *topic) configure {
	url := t.String("oidc-issuer-url", "", "HTTPS `URL` of an issuer of ID tokens")
	client := t.String("oidc-client-id", "", "audience that its tokens must have")
	caFile := t.String("oidc-ca-file", "", "`file` with the signers of its certificate; by default the system's")
	userClaim := t.String("oidc-username-claim", "sub", "claim with the user's name")
	userPrefix := t.String("oidc-username-prefix", "", "prefix of user names, or - for none; by default the issuer and #, unless the claim is email")
	groupsClaim := t.String("oidc-groups-claim", "", "claim with the user's groups")
	groupsPrefix := t.String("oidc-groups-prefix", "", "prefix of those groups")
	algorithms := t.StringSlice("oidc-signing-algs", []string{"RS256"}, "algorithms that may sign its tokens")
	var required map[string]string
	t.Var(cliflag.NewMapStringStringNoSplit(&required), "oidc-required-claim", "`claim=value` that its tokens must have; may be repeated")
	for _, name := range t.named("oidc-") {
		t.check(name, func() error {
			return unless(*url != "" && *client != "", "it needs both --oidc-issuer-url and --oidc-client-id")
		})
	}
	t.needs("--oidc-groups-claim", func() bool { return *groupsClaim != "" || *url == "" }, "oidc-groups-prefix")

	return func(_ context.Context, cfg *server.Config) error {
		if t.anyGiven("oidc-") && cfg.Auth.File != "" {
			return errors.New("no --oidc-* flag goes with --authentication-config: move them into the file")
		}
		if *url == "" {
			return nil
		}
		switch {
		case *userPrefix == "-":
			*userPrefix = ""
		case *userPrefix == "" && *userClaim != "email": // Only an address is unique across issuers.
			*userPrefix = *url + "#"
		}
		issuer := &auth.OIDC{Algorithms: *algorithms}
		issuer.Issuer = apiserver.Issuer{URL: *url, Audiences: []string{*client}}
		issuer.ClaimMappings.Username = apiserver.PrefixedClaimOrExpression{Claim: *userClaim, Prefix: userPrefix}
		if *groupsClaim != "" {
			issuer.ClaimMappings.Groups = apiserver.PrefixedClaimOrExpression{Claim: *groupsClaim, Prefix: groupsPrefix}
		}
		for _, claim := range slices.Sorted(maps.Keys(required)) {
			issuer.ClaimValidationRules = append(issuer.ClaimValidationRules, apiserver.ClaimValidationRule{Claim: claim, RequiredValue: required[claim]})
		}
		cfg.Auth.OIDC = issuer
		if *caFile == "" {
			return nil
		}
		signers, err := configfile.Read(*caFile)
		issuer.Issuer.CertificateAuthority = string(signers)
		return inFlag("oidc-ca-file", err)
	}
}
