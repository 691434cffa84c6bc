package admission

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	"k8s.io/apiserver/pkg/cel/environment"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/keelson/keelson/internal/kube/model/level"
)

func mutatingPolicies(s *server) plugin {
	if !level.Enabled("MutatingAdmissionPolicy") {
		return plugin{}
	}
	p := &policies[*mutating.Policy, *mutating.PolicyBinding, mutating.PolicyEvaluator]{
		server: s, name: mutating.PluginName, compile: compileMutations,
		policy: mutating.NewMutatingAdmissionPolicyAccessor, binding: mutating.NewMutatingAdmissionPolicyBindingAccessor,
		dispatcher: mutating.NewDispatcher(s.Authorizer, s.policyMatcher(), noSchemas{}),
	}
	return plugin{err: p.start(), mutate: []step{func(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
		if a.GetOperation() == admission.Delete {
			return nil
		}
		return p.dispatch(ctx, a, o)
	}}}
}

func compileMutations(policy *mutating.Policy) (mutating.PolicyEvaluator, error) {
	c, err := newPolicyCompiler(mutating.NewMutatingAdmissionPolicyAccessor(policy), policy.Spec.Variables, policy.Spec.MatchConditions)
	if err != nil {
		return mutating.PolicyEvaluator{}, err
	}
	evaluator := mutating.PolicyEvaluator{Matcher: c.matcher, CompositedCompiler: c.CompositedCompiler}
	c.scope.HasPatchTypes = true
	for _, m := range policy.Spec.Mutations {
		switch {
		case m.JSONPatch != nil:
			compiled := c.CompileMutatingEvaluator(&patch.JSONPatchCondition{Expression: m.JSONPatch.Expression}, c.scope, environment.StoredExpressions)
			evaluator.Mutators = append(evaluator.Mutators, jsonPatcher{patch.NewJSONPatcher(depthChecker{compiled})})
		case m.ApplyConfiguration != nil:
			compiled := c.CompileMutatingEvaluator(&patch.ApplyConfigurationCondition{Expression: m.ApplyConfiguration.Expression}, c.scope, environment.StoredExpressions)
			evaluator.Mutators = append(evaluator.Mutators, applyPatcher{patch.NewApplyConfigurationPatcher(compiled)})
		}
	}
	return evaluator, nil
}

// schemas is what the pipeline's ObjectInterfaces can do beyond the library's. A request brings
// its kind's schema along, so a policy holds for a CRD from the moment that the CRD is served.
type schemas interface {
	// TypeConverter returns nil for a kind without a schema: the options of a connection.
	TypeConverter(schema.GroupVersionKind) managedfields.TypeConverter
}

// noSchemas satisfies the library's dispatcher, whose converter the patchers here replace.
type noSchemas struct{}

func (noSchemas) Run(context.Context) {}
func (noSchemas) GetTypeConverter(schema.GroupVersionKind) managedfields.TypeConverter {
	return managedfields.NewDeducedTypeConverter()
}

func schemaOf(r patch.Request) (managedfields.TypeConverter, error) {
	if converter := r.ObjectInterfaces.(schemas).TypeConverter(r.VersionedAttributes.VersionedKind); converter != nil {
		return converter, nil
	}
	return nil, apierrors.NewServiceUnavailable("Resource kind " + r.VersionedAttributes.VersionedKind.String() + " not found.")
}

type applyPatcher struct{ patch.Patcher }

func (p applyPatcher) Patch(ctx context.Context, r patch.Request, budget int64) (_ runtime.Object, err error) {
	if r.TypeConverter, err = schemaOf(r); err != nil {
		return nil, err
	}
	return p.Patcher.Patch(ctx, r, budget)
}

// A jsonPatcher has the library leave its result untyped, and decodes that as the pipeline would. A policy
// may copy a user's text into a quantity, and the library's decoder puts no bound on what parsing one costs.
type jsonPatcher struct{ patch.Patcher }

func (p jsonPatcher) Patch(ctx context.Context, r patch.Request, budget int64) (runtime.Object, error) {
	converter, err := schemaOf(r)
	if err != nil {
		return nil, err
	}
	r.ObjectInterfaces = untyped{r.ObjectInterfaces}
	patched, err := p.Patcher.Patch(ctx, r, budget)
	before := r.VersionedAttributes.VersionedObject.Object()
	if _, isCustom := before.(*unstructured.Unstructured); err != nil || isCustom || patched == before {
		return patched, err
	}
	value, err := converter.ObjectToTyped(patched, typed.AllowDuplicates)
	if err == nil {
		patched, err = converter.TypedToObject(value)
	}
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	return patched, nil
}

type untyped struct{ admission.ObjectInterfaces }

func (u untyped) GetObjectCreater() runtime.ObjectCreater { return u }
func (untyped) New(schema.GroupVersionKind) (runtime.Object, error) {
	return &unstructured.Unstructured{}, nil
}
