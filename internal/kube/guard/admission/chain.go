// Package admission changes and refuses writes as kube-apiserver's plugins do, and in their order.
//   - Plugins read the server's cache: a namespace, policy or webhook is in force when its write returns.
//   - A plugin that has nothing to enforce builds nothing, at start or for a request.
package admission

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/keelson/keelson/internal/kube/guard/quota"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// Config chooses the plugins and their settings.
type Config struct {
	// Enable and Disable name plugins to add to the default ones, and to take from them.
	Enable, Disable []string
	// NoDefaults leaves only the plugins that Enable names.
	NoDefaults bool
	// File is an AdmissionConfiguration.
	File string
	// NotReadySeconds and UnreachableSeconds are how long a Pod stays on such a Node, unless it says. Default: 300.
	NotReadySeconds, UnreachableSeconds *int64
}

// Parts are the other parts of the server that plugins use.
type Parts struct {
	API        kind.API
	Authorizer authorizer.UnconditionalAuthorizer
	// NodesAuthorized makes NodeRestriction a default plugin. The Node authorizer counts on it to keep a node to its own objects.
	NodesAuthorized bool
	// Aggregated, if set, knows what other servers serve.
	Aggregated kind.Delegates
	// Quotas is shared with whatever recounts them.
	Quotas *quota.Keeper
	// WrapAuth, if set, changes how webhooks are reached.
	WrapAuth webhook.AuthenticationInfoResolverWrapper
	// ServiceResolver finds the address of a webhook's Service.
	ServiceResolver webhook.ServiceResolver
	Logger          *slog.Logger
}

// server is what the plugins share.
type server struct {
	Config
	Parts
	settings
	namespaces *listers.Lister[*corev1.Namespace]
}

// A step is a plugin's work in one of the two phases.
type step func(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error

type plugin struct {
	mutate, validate []step
	// err says why the plugin can't start.
	err error
}

// A Chain runs the enabled plugins.
type Chain struct{ all plugin }

// New returns the chain, or an error that names a plugin that can't be had.
func New(cfg Config, parts Parts) (*Chain, error) {
	if err := CheckChoice(level.Served(), cfg.Enable, cfg.Disable); err != nil {
		return nil, err
	}
	s := &server{Config: cfg, Parts: parts, namespaces: listers.Objects[*corev1.Namespace](parts.API, coreResource("namespaces"))}
	enabled := s.enabled()
	enables := func(name string) bool { return slices.Contains(enabled, name) }
	if cfg.File != "" {
		var err error
		if s.settings, err = loadSettings(cfg.File, enables, parts.Logger); err != nil {
			return nil, err
		}
	}
	if enables("EventRateLimit") && len(s.eventLimits) == 0 {
		return nil, errNoEventLimits
	}
	c := &Chain{}
	for _, name := range enabled {
		p := builders[name](s)
		if p.err != nil {
			return nil, fmt.Errorf("%s: %w", name, p.err)
		}
		p = p.timed(name)
		c.all.mutate, c.all.validate = append(c.all.mutate, p.mutate...), append(c.all.validate, p.validate...)
	}
	c.all = c.all.timedIn(durations().phases)
	return c, nil
}

// enabled returns the names of the plugins that run, in their order.
func (s *server) enabled() (names []string) {
	for _, p := range level.Served().Plugins() {
		byDefault := p.ByDefault || p.Name == "NodeRestriction" && s.NodesAuthorized
		if slices.Contains(s.Enable, p.Name) || byDefault && !s.NoDefaults && !slices.Contains(s.Disable, p.Name) {
			names = append(names, p.Name)
		}
	}
	return names
}

// CheckChoice refuses names of plugins that the level lacks, or that are on both lists.
func CheckChoice(l level.Level, enable, disable []string) error {
	for _, name := range slices.Concat(enable, disable) {
		has := func(l level.Level) bool { return l.HasPlugin(name) }
		switch {
		case builders[name] == nil:
			return fmt.Errorf("the admission plugin %q is unknown: check its spelling", name)
		case !has(l):
			return fmt.Errorf("the admission plugin %s is not in Kubernetes %s, only in %s: leave it out", name, l, level.Where(has))
		case slices.Contains(enable, name) && slices.Contains(disable, name):
			return fmt.Errorf("the admission plugin %s is both enabled and disabled: take it off one list", name)
		}
	}
	return nil
}

// Audited returns the chain, with the plugins' annotations added to each request's audit event.
func (c *Chain) Audited() admission.Interface { return admission.WithAudit(c) }

// Handles is true for every operation: each plugin picks its own.
func (c *Chain) Handles(admission.Operation) bool { return true }

// Admit runs the mutating phase: twice, if a webhook changed what earlier plugins had seen.
func (c *Chain) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	err := run(ctx, c.all.mutate, a, o)
	if again := a.GetReinvocationContext(); err == nil && again.ShouldReinvoke() {
		again.SetIsReinvoke()
		err = run(ctx, c.all.mutate, a, o)
	}
	return err
}

// Validate runs the validating phase.
func (c *Chain) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	return run(ctx, c.all.validate, a, o)
}

func run(ctx context.Context, steps []step, a admission.Attributes, o admission.ObjectInterfaces) error {
	for _, next := range steps {
		if err := next(ctx, a, o); err != nil {
			return err
		}
	}
	return nil
}
