package admission

import (
	"context"
	"errors"
	"fmt"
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

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// policies joins the ValidatingAdmissionPolicies with their bindings and the kinds of their parameters.
type policies struct {
	*server
	compiled *listers.Lister[validating.PolicyHook]
	bindings *listers.Lister[*validating.PolicyBinding]
	hooks    derived[policiesVersion, []validating.PolicyHook]
}

type policiesVersion struct {
	policies, bindings uint64
	catalog            *kind.Catalog
}

func validatingPolicies(s *server) plugin {
	resource := admissionregistrationv1.SchemeGroupVersion.WithResource
	p := &policies{
		server:   s,
		compiled: listers.New(s.API, resource("validatingadmissionpolicies"), compilePolicy),
		bindings: listers.Objects[*validating.PolicyBinding](s.API, resource("validatingadmissionpolicybindings")),
	}
	matcher := matching.NewMatcher(corelisters.NewNamespaceLister(emptyIndexer()), s.client())
	dispatcher := validating.NewDispatcher(s.Authorizer, generic.NewPolicyMatcher(matcher))
	return plugin{validate: []step{func(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
		if exemptFromPolicies(a.GetResource()) {
			return nil
		}
		hooks, err := p.current()
		if err != nil {
			return apierrors.NewInternalError(fmt.Errorf("load the ValidatingAdmissionPolicies: %w", err))
		}
		if len(hooks) == 0 {
			return nil
		}
		return dispatcher.Dispatch(ctx, a, o, hooks)
	}}}
}

// exemptFromPolicies is true of the reviews, and of policies and their bindings: a bad policy must be removable.
func exemptFromPolicies(r schema.GroupVersionResource) bool {
	return r.Group == authenticationv1.GroupName || r.Group == authorizationv1.GroupName ||
		r.Group == admissionregistrationv1.GroupName && strings.Contains(r.Resource, "admissionpolic")
}

func (p *policies) current() ([]validating.PolicyHook, error) {
	policies, policiesErr := p.compiled.Version()
	bindings, bindingsErr := p.bindings.Version()
	if err := errors.Join(policiesErr, bindingsErr); err != nil {
		return nil, err
	}
	catalog := p.catalog()
	return p.hooks.at(policiesVersion{policies, bindings, catalog}, func() ([]validating.PolicyHook, error) { return p.join(catalog) })
}

func (p *policies) join(catalog *kind.Catalog) ([]validating.PolicyHook, error) {
	bindings, err := p.bindings.List("")
	if err != nil || len(bindings) == 0 {
		return nil, err
	}
	byPolicy := map[string][]*validating.PolicyBinding{}
	for _, b := range bindings {
		byPolicy[b.Spec.PolicyName] = append(byPolicy[b.Spec.PolicyName], b)
	}
	all, err := p.compiled.List("")
	var hooks []validating.PolicyHook
	for _, hook := range all {
		if hook.Bindings = byPolicy[hook.Policy.Name]; len(hook.Bindings) == 0 {
			continue
		}
		if hook.Policy.Spec.ParamKind != nil {
			p.findParams(catalog, &hook)
		}
		hooks = append(hooks, hook)
	}
	return hooks, err
}

func compilePolicy(c kind.Change) (hook validating.PolicyHook, err error) {
	if hook.Policy, err = listers.Decode[*validating.Policy](c); err != nil {
		return hook, err
	}
	compiler, err := cel.NewCompositedCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	if err != nil {
		return hook, err
	}
	spec := &hook.Policy.Spec
	scope := cel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil, HasAuthorizer: true}
	compiler.CompileAndStoreVariables(each(spec.Variables, func(v admissionregistrationv1.Variable) cel.NamedExpressionAccessor {
		return &validating.Variable{Name: v.Name, Expression: v.Expression}
	}), scope, environment.StoredExpressions)

	var matcher matchconditions.Matcher
	if len(spec.MatchConditions) > 0 {
		conditions := each(spec.MatchConditions, func(c admissionregistrationv1.MatchCondition) cel.ExpressionAccessor {
			return (*matchconditions.MatchCondition)(&c)
		})
		matcher = matchconditions.NewMatcher(compiler.CompileCondition(conditions, scope, environment.StoredExpressions),
			spec.FailurePolicy, "policy", "validate", hook.Policy.Name)
	}
	validations := each(spec.Validations, func(v admissionregistrationv1.Validation) cel.ExpressionAccessor {
		return &validating.ValidationCondition{Expression: v.Expression, Message: v.Message, Reason: v.Reason}
	})
	annotations := each(spec.AuditAnnotations, func(a admissionregistrationv1.AuditAnnotation) cel.ExpressionAccessor {
		return &validating.AuditAnnotationCondition{Key: a.Key, ValueExpression: a.ValueExpression}
	})
	messages := each(spec.Validations, func(v admissionregistrationv1.Validation) cel.ExpressionAccessor {
		if v.MessageExpression == "" {
			return nil
		}
		return &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression}
	})
	hook.Evaluator = validating.NewValidator(
		compiler.CompileCondition(validations, scope, environment.StoredExpressions),
		matcher,
		compiler.CompileCondition(annotations, scope, environment.StoredExpressions),
		compiler.CompileCondition(messages, cel.OptionalVariableDeclarations{HasParams: scope.HasParams}, environment.StoredExpressions),
		spec.FailurePolicy, nil)
	return hook, nil
}

func each[A, B any](items []A, f func(A) B) []B {
	results := make([]B, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}
