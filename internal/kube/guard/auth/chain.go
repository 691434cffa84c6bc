package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	authorizationcel "k8s.io/apiserver/pkg/authorization/cel"
	"k8s.io/apiserver/plugin/pkg/authorizer/webhook"
	"k8s.io/apiserver/plugin/pkg/authorizer/webhook/metrics"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/guard/auth/node"
)

const (
	modeAlwaysAllow = "AlwaysAllow"
	modeAlwaysDeny  = "AlwaysDeny"
	modeNode        = "Node"
	modeRBAC        = "RBAC"
	modeWebhook     = "Webhook"
)

var modes = []string{modeAlwaysAllow, modeAlwaysDeny, modeNode, modeRBAC, modeWebhook}

// Authorization lists the authorizers, which are asked in order until one has an opinion.
type Authorization struct {
	// File is an AuthorizationConfiguration. It takes the place of the other fields.
	File string
	// Modes are kube-apiserver's, but for ABAC. Default: Node and RBAC.
	Modes   []string
	Webhook AuthorizationWebhook
}

// An AuthorizationWebhook is what the mode Webhook asks.
type AuthorizationWebhook struct {
	Kubeconfig string
	// Version is that of the SubjectAccessReview that is sent. Default: v1beta1.
	Version string
	// The TTLs are how long answers are remembered.
	AuthorizedTTL, UnauthorizedTTL time.Duration
}

// CheckModes refuses a list of modes that no server could have.
func CheckModes(given []string) error {
	for i, mode := range given {
		if !slices.Contains(modes, mode) {
			return fmt.Errorf("Keelson has no authorization mode %q: choose from %v", mode, modes) //nolint:staticcheck // A name.
		}
		if slices.Contains(given[:i], mode) {
			return fmt.Errorf("the authorization mode %s is given twice", mode)
		}
	}
	return nil
}

type link struct {
	mode      string
	authorize authorizer.AuthorizerFunc
}

type chain []link

func (c chain) has(mode string) bool {
	return slices.ContainsFunc(c, func(l link) bool { return l.mode == mode })
}

func (a *Access) newChain(cfg Authorization) (func() chain, error) {
	if cfg.File != "" {
		return a.followChain(cfg.File)
	}
	if len(cfg.Modes) == 0 {
		cfg.Modes = []string{modeNode, modeRBAC}
	}
	if err := CheckModes(cfg.Modes); err != nil {
		return nil, err
	}
	remote := cfg.Webhook
	if slices.Contains(cfg.Modes, modeWebhook) != (remote.Kubeconfig != "") {
		return nil, errors.New("--authorization-mode=Webhook and --authorization-webhook-config-file need each other")
	}
	var wanted []apiserver.AuthorizerConfiguration
	for _, mode := range cfg.Modes {
		wanted = append(wanted, apiserver.AuthorizerConfiguration{Type: apiserver.AuthorizerType(mode), Name: "default", Webhook: &apiserver.WebhookConfiguration{
			ConnectionInfo:             apiserver.WebhookConnectionInfo{KubeConfigFile: &remote.Kubeconfig},
			SubjectAccessReviewVersion: cmp.Or(remote.Version, "v1beta1"),
			AuthorizedTTL:              metav1.Duration{Duration: remote.AuthorizedTTL}, CacheAuthorizedRequests: true,
			UnauthorizedTTL: metav1.Duration{Duration: remote.UnauthorizedTTL}, CacheUnauthorizedRequests: true,
		}})
	}
	links, err := a.link(wanted)
	return configfile.Fixed(links), err
}

func (a *Access) followChain(path string) (func() chain, error) {
	var last chain
	return configfile.Follow(path, a.logger, func(content []byte) (chain, error) {
		file, err := configfile.Decode[apiserver.AuthorizationConfiguration](content, install.Install)
		if err != nil {
			return nil, err
		}
		compiler := authorizationcel.NewDefaultCompiler()
		if errs := validation.ValidateAuthorizationConfiguration(compiler, nil, file, sets.New(modes...), sets.New(modeWebhook)); len(errs) > 0 {
			return nil, errs.ToAggregate()
		}
		next, err := a.link(file.Authorizers)
		if err != nil {
			return nil, err
		}
		for _, mode := range modes {
			if last != nil && mode != modeWebhook && last.has(mode) != next.has(mode) {
				return nil, fmt.Errorf("authorizers: %s is added or removed only with a restart", mode)
			}
		}
		last = next
		return next, nil
	})
}

func (a *Access) link(wanted []apiserver.AuthorizerConfiguration) (chain, error) {
	links := make(chain, len(wanted))
	for i, one := range wanted {
		l := &links[i]
		switch l.mode = string(one.Type); l.mode {
		case modeAlwaysAllow:
			l.authorize = always(authorizer.DecisionAllow, "")
		case modeAlwaysDeny:
			l.authorize = always(authorizer.DecisionNoOpinion, "Everything is forbidden.")
		case modeRBAC:
			l.authorize = a.roles.Authorize
		case modeNode: // a.nodes is set only at Start.
			l.authorize = func(ctx context.Context, attributes authorizer.Attributes) (authorizer.Decision, string, error) {
				return a.nodes.Authorize(ctx, attributes)
			}
		case modeWebhook:
			remote, err := newAuthorizationWebhook(one.Name, one.Webhook)
			if err != nil {
				return nil, fmt.Errorf("the authorization webhook %q: %w", one.Name, err)
			}
			l.authorize = remote.Authorize
		}
	}
	return links, nil
}

func always(decision authorizer.Decision, reason string) authorizer.AuthorizerFunc {
	return func(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
		return decision, reason, nil
	}
}

func newAuthorizationWebhook(name string, cfg *apiserver.WebhookConfiguration) (*webhook.WebhookAuthorizer, error) {
	if cfg.ConnectionInfo.KubeConfigFile == nil {
		return nil, errors.New("connectionInfo.type must be KubeConfigFile")
	}
	client, err := configfile.Webhook(*cfg.ConnectionInfo.KubeConfigFile)
	if err != nil {
		return nil, err
	}
	client.Timeout = cmp.Or(cfg.Timeout.Duration, client.Timeout)
	onError := authorizer.DecisionNoOpinion
	if cfg.FailurePolicy == apiserver.FailurePolicyDeny {
		onError = authorizer.DecisionDeny
	}
	var allowedTTL, refusedTTL time.Duration
	if cfg.CacheAuthorizedRequests {
		allowedTTL = cfg.AuthorizedTTL.Duration
	}
	if cfg.CacheUnauthorizedRequests {
		refusedTTL = cfg.UnauthorizedTTL.Duration
	}
	return webhook.New(client, cfg.SubjectAccessReviewVersion, allowedTTL, refusedTTL, *webhook.DefaultRetryBackoff(),
		onError, cfg.MatchConditions, name, metrics.NoopAuthorizerMetrics{}, authorizationcel.NewDefaultCompiler())
}

// Rules lists what a user may do in a namespace, as far as the authorizers can tell.
func (a *Access) Rules(who user.Info, namespace string) (rules []rbacv1.PolicyRule, incomplete bool, err error) {
	var errs []error
	_, isNode := node.Identify(who)
	for _, l := range a.chain() {
		switch all := []string{"*"}; {
		case l.mode == modeAlwaysAllow:
			rules = append(rules, rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all, NonResourceURLs: all})
		case l.mode == modeRBAC:
			held, err := a.roles.Rules(who, namespace)
			rules, errs = append(rules, held...), append(errs, err)
		case l.mode == modeWebhook:
			incomplete, errs = true, append(errs, errors.New("webhook authorizer does not support user rule resolution"))
		case l.mode == modeNode && isNode:
			incomplete, errs = true, append(errs, errors.New("node authorizer does not support user rule resolution"))
		}
	}
	return rules, incomplete, utilerrors.NewAggregate(errs)
}
