package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	authorizationcel "k8s.io/apiserver/pkg/authorization/cel"
	"k8s.io/apiserver/plugin/pkg/authorizer/webhook"
	"k8s.io/apiserver/plugin/pkg/authorizer/webhook/metrics"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/guard/auth/node"
	"github.com/keelson/keelson/internal/kube/guard/webhookhealth"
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
	mode, name string
	authorize  authorizer.AuthorizerFunc
	// rules, if set, lists what the link allows a user in a namespace.
	rules func(who user.Info, namespace string) (rules []rbacv1.PolicyRule, incomplete bool, err error)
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
		name := strings.ToLower(mode)
		if mode == modeWebhook {
			name = "default"
		}
		wanted = append(wanted, apiserver.AuthorizerConfiguration{Type: apiserver.AuthorizerType(mode), Name: name, Webhook: &apiserver.WebhookConfiguration{
			ConnectionInfo:             apiserver.WebhookConnectionInfo{KubeConfigFile: &remote.Kubeconfig},
			SubjectAccessReviewVersion: cmp.Or(remote.Version, "v1beta1"),
			AuthorizedTTL:              metav1.Duration{Duration: remote.AuthorizedTTL}, CacheAuthorizedRequests: true,
			UnauthorizedTTL: metav1.Duration{Duration: remote.UnauthorizedTTL}, CacheUnauthorizedRequests: true,
		}})
	}
	links, err := a.link(wanted)
	return configfile.Fixed(links), err
}

// ValidateAuthorizers says what is wrong with an AuthorizationConfiguration.
func ValidateAuthorizers(file *apiserver.AuthorizationConfiguration) error {
	return validation.ValidateAuthorizationConfiguration(authorizationcel.NewDefaultCompiler(), nil, file, sets.New(modes...), sets.New(modeWebhook)).ToAggregate()
}

func (a *Access) followChain(path string) (func() chain, error) {
	var last chain
	return configfile.Follow(path, a.logger, func(content []byte) (chain, error) {
		file, err := configfile.Decode[apiserver.AuthorizationConfiguration](content, install.Install, configfile.WarnOf(path, a.logger))
		if err != nil {
			return nil, err
		}
		if err := ValidateAuthorizers(file); err != nil {
			return nil, err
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
		l.name = one.Name
		switch l.mode = string(one.Type); l.mode {
		case modeAlwaysAllow:
			l.authorize, l.rules = allowKnownUsers, rulesOfKnownUsers
		case modeAlwaysDeny:
			l.authorize = func(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
				return authorizer.DecisionNoOpinion, "Everything is forbidden.", nil
			}
		case modeRBAC:
			l.authorize = a.roles.Authorize
			l.rules = func(who user.Info, namespace string) ([]rbacv1.PolicyRule, bool, error) {
				rules, err := a.roles.Rules(who, namespace)
				return rules, false, err
			}
		case modeNode: // a.nodes is set only at Start.
			l.authorize = func(ctx context.Context, attributes authorizer.Attributes) (authorizer.Decision, string, error) {
				return a.nodes.Authorize(ctx, attributes)
			}
			l.rules = rulesOfNodes
		case modeWebhook:
			remote, err := newAuthorizationWebhook(one.Name, one.Webhook, a.dial)
			if err != nil {
				return nil, fmt.Errorf("the authorization webhook %q: %w", one.Name, err)
			}
			l.authorize = func(ctx context.Context, attributes authorizer.Attributes) (authorizer.Decision, string, error) {
				decision, reason, err := remote.Authorize(ctx, attributes)
				webhookhealth.Note("authorization", webhookhealth.Closed, err)
				return decision, reason, err
			}
			l.rules = func(user.Info, string) ([]rbacv1.PolicyRule, bool, error) {
				return nil, true, errors.New("webhook authorizer does not support user rule resolution")
			}
		}
	}
	return links, nil
}

func isAnonymous(who user.Info) bool {
	return who.GetName() == user.Anonymous || slices.Contains(who.GetGroups(), user.AllUnauthenticated)
}

// allowKnownUsers is AlwaysAllow. It leaves strangers to the other authorizers, however they were let in.
func allowKnownUsers(_ context.Context, attributes authorizer.Attributes) (authorizer.Decision, string, error) {
	if isAnonymous(attributes.GetUser()) {
		return authorizer.DecisionNoOpinion, "AlwaysAllow doesn't cover anonymous users", nil
	}
	return authorizer.DecisionAllow, "", nil
}

func rulesOfKnownUsers(who user.Info, _ string) (rules []rbacv1.PolicyRule, incomplete bool, err error) {
	if all := []string{"*"}; !isAnonymous(who) {
		rules = append(rules, rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all, NonResourceURLs: all})
	}
	return rules, false, nil
}

func rulesOfNodes(who user.Info, _ string) (rules []rbacv1.PolicyRule, incomplete bool, err error) {
	if _, isNode := node.Identify(who); isNode {
		return nil, true, errors.New("node authorizer does not support user rule resolution")
	}
	return nil, false, nil
}

// authorizationClient returns the client of a webhook's kubeconfig, or else one for the cluster in whose Pod this server runs.
func authorizationClient(cfg *apiserver.WebhookConfiguration, dial utilnet.DialFunc) (*rest.Config, error) {
	if file := cfg.ConnectionInfo.KubeConfigFile; file != nil {
		return configfile.Webhook(*file, dial)
	}
	if cfg.SubjectAccessReviewVersion != "v1" {
		return nil, errors.New("connectionInfo.type is InClusterConfig, and a cluster takes only v1: set subjectAccessReviewVersion to v1")
	}
	client, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("connectionInfo.type is InClusterConfig: %w", err)
	}
	client.Host += "/apis/authorization.k8s.io/v1/subjectaccessreviews"
	client.Dial, client.QPS = dial, -1
	client.Wrap(configfile.BoundAnswers)
	return client, nil
}

func newAuthorizationWebhook(name string, cfg *apiserver.WebhookConfiguration, dial utilnet.DialFunc) (*webhook.WebhookAuthorizer, error) {
	client, err := authorizationClient(cfg, dial)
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
	for _, l := range a.chain() {
		if l.rules != nil {
			held, partial, err := l.rules(who, namespace)
			rules, incomplete, errs = append(rules, held...), incomplete || partial, append(errs, err)
		}
	}
	return rules, incomplete, utilerrors.NewAggregate(errs)
}

// AuthorizesNodes reports whether the Node authorizer is among the modes, which only a restart changes.
func (a *Access) AuthorizesNodes() bool { return a.chain().has(modeNode) }
