package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/cel/environment"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/keelson/keelson/internal/kube/guard/admission/offline"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// policies joins the policies of one sort, validating or mutating, with their bindings and the kinds of their parameters.
type policies[P, B kind.Object, E generic.Evaluator] struct {
	*server
	// name is the plugin's, and the kind of its policies.
	name       string
	compile    func(P) (E, error)
	policy     func(P) generic.PolicyAccessor
	binding    func(B) generic.BindingAccessor
	dispatcher generic.Dispatcher[generic.PolicyHook[P, B, E]]

	compiled *listers.Lister[generic.PolicyHook[P, B, E]]
	bindings *listers.Lister[B]
	stored   derived[policiesVersion, []generic.PolicyHook[P, B, E]]
	// static returns those from files. It is nil if there is no folder of them.
	static func() []generic.PolicyHook[P, B, E]
}

type policiesVersion struct {
	policies, bindings uint64
	catalog            *kind.Catalog
}

// start makes dispatch ready.
func (p *policies[P, B, E]) start() (err error) {
	stem := strings.TrimSuffix(strings.ToLower(p.name), "y")
	resource := admissionregistrationv1.SchemeGroupVersion.WithResource
	p.compiled = listers.New(p.API, resource(stem+"ies"), func(c kind.Change) (hook generic.PolicyHook[P, B, E], err error) {
		if hook.Policy, err = listers.Decode[P](c); err == nil {
			hook.Evaluator, err = p.compile(hook.Policy)
		}
		return hook, err
	})
	p.bindings = listers.Objects[B](p.API, resource(stem+"ybindings"))
	p.static, err = followManifests(p.server, p.name, p.fromManifests, resource(stem+"ies"), resource(stem+"ybindings"))
	return err
}

func (p *policies[P, B, E]) dispatch(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) (err error) {
	if isReview(a.GetResource()) {
		return nil
	}
	var hooks []generic.PolicyHook[P, B, E]
	if !configuresPolicies(a.GetResource()) {
		if hooks, err = p.current(); err != nil {
			return apierrors.NewInternalError(fmt.Errorf("load the policies of %s: %w", p.name, err))
		}
	}
	if p.static != nil {
		hooks = slices.Concat(p.static(), hooks)
	}
	if len(hooks) == 0 {
		return nil
	}
	defer offline.Recover(&err)
	return p.dispatcher.Dispatch(ctx, a, o, hooks)
}

func isReview(r schema.GroupVersionResource) bool {
	return r.Group == authenticationv1.GroupName || r.Group == authorizationv1.GroupName
}

// configuresPolicies is true of policies and their bindings. No stored policy sees them, so that a bad one can be removed.
func configuresPolicies(r schema.GroupVersionResource) bool {
	return r.Group == admissionregistrationv1.GroupName && strings.Contains(r.Resource, "admissionpolic")
}

func (p *policies[P, B, E]) current() ([]generic.PolicyHook[P, B, E], error) {
	policies, policiesErr := p.compiled.Version()
	bindings, bindingsErr := p.bindings.Version()
	if err := errors.Join(policiesErr, bindingsErr); err != nil {
		return nil, err
	}
	catalog := p.catalog()
	return p.stored.at(policiesVersion{policies, bindings, catalog}, func() ([]generic.PolicyHook[P, B, E], error) {
		bindings, err := p.bindings.List("")
		if err != nil || len(bindings) == 0 {
			return nil, err
		}
		all, err := p.compiled.List("")
		return p.join(catalog, all, bindings), err
	})
}

// join leaves out the policies that nothing binds.
func (p *policies[P, B, E]) join(catalog *kind.Catalog, all []generic.PolicyHook[P, B, E], bindings []B) (hooks []generic.PolicyHook[P, B, E]) {
	byPolicy := map[string][]B{}
	for _, b := range bindings {
		name := p.binding(b).GetPolicyName().Name
		byPolicy[name] = append(byPolicy[name], b)
	}
	for _, hook := range all {
		if hook.Bindings = byPolicy[hook.Policy.GetName()]; len(hook.Bindings) == 0 {
			continue
		}
		if policy := p.policy(hook.Policy); policy.GetParamKind() != nil {
			hook.ParamInformer, hook.ParamScope, hook.ConfigurationError = p.findParams(catalog, policy)
		}
		hooks = append(hooks, hook)
	}
	return hooks
}

// fromManifests refuses parameters, since what comes from files must hold whatever the store holds.
func (p *policies[P, B, E]) fromManifests(manifests []manifest) ([]generic.PolicyHook[P, B, E], error) {
	var all []generic.PolicyHook[P, B, E]
	var bindings []B
	for _, m := range manifests {
		switch obj := m.Object.(type) {
		case P:
			if p.policy(obj).GetParamKind() != nil {
				return nil, m.flaw(errors.New("spec.paramKind is not supported for static manifests"))
			}
			evaluator, err := p.compile(obj)
			if err != nil {
				return nil, m.flaw(err)
			}
			all = append(all, generic.PolicyHook[P, B, E]{Policy: obj, Evaluator: evaluator})
		case B:
			bound := p.binding(obj).GetPolicyName().Name
			if p.binding(obj).GetParamRef() != nil {
				return nil, m.flaw(errors.New("spec.paramRef is not supported for static manifests"))
			}
			if !slices.ContainsFunc(manifests, func(other manifest) bool { return other.kind == p.name && other.GetName() == bound }) {
				return nil, m.flaw(fmt.Errorf("it binds the policy %q, which does not exist in the manifest directory", bound))
			}
			bindings = append(bindings, obj)
		}
	}
	return p.join(nil, all, bindings), nil
}

func (s *server) policyMatcher() *matching.Matcher {
	none := corelisters.NewNamespaceLister(cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)) // The matcher then asks its client.
	return matching.NewMatcher(none, offline.Clientset(s.namespaces))
}

// A policyCompiler knows one policy's variables.
type policyCompiler struct {
	*cel.CompositedCompiler
	scope cel.OptionalVariableDeclarations
	// matcher is nil if the policy has no match conditions.
	matcher matchconditions.Matcher
}

func newPolicyCompiler(policy generic.PolicyAccessor, variables []admissionregistrationv1.Variable, conditions []admissionregistrationv1.MatchCondition) (c policyCompiler, err error) {
	if c.CompositedCompiler, err = cel.NewCompositedCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())); err != nil {
		return c, err
	}
	c.scope = cel.OptionalVariableDeclarations{HasParams: policy.GetParamKind() != nil, HasAuthorizer: true}
	c.CompileAndStoreVariables(each(variables, func(v admissionregistrationv1.Variable) cel.NamedExpressionAccessor {
		return &validating.Variable{Name: v.Name, Expression: v.Expression}
	}), c.scope, environment.StoredExpressions)
	if len(conditions) > 0 {
		c.matcher = matchconditions.NewMatcher(c.conditions(each(conditions, func(c admissionregistrationv1.MatchCondition) cel.ExpressionAccessor {
			return (*matchconditions.MatchCondition)(&c)
		})), policy.GetFailurePolicy(), "policy", "validate", policy.GetName())
	}
	return c, nil
}

func (c policyCompiler) conditions(expressions []cel.ExpressionAccessor) cel.ConditionEvaluator {
	return c.CompileCondition(expressions, c.scope, environment.StoredExpressions)
}

func each[A, B any](items []A, f func(A) B) []B {
	results := make([]B, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}
