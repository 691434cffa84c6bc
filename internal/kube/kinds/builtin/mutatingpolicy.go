package builtin

import (
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	admissionv1beta1 "k8s.io/api/admissionregistration/v1beta1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

type (
	mutatingPolicy  = admissionv1.MutatingAdmissionPolicy
	mutatingBinding = admissionv1.MutatingAdmissionPolicyBinding
)

func mutatingAdmissionPolicies(access *auth.Access) *kind.Resource {
	return withBeta[*admissionv1beta1.MutatingAdmissionPolicy]("v1beta1", kind.Spec[*mutatingPolicy]{
		GroupVersion: admissionv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "mutatingadmissionpolicies", Categories: []string{"api-extensions"}},
		Traits:       kind.Traits{RequireResourceVersion: true, AnyFinalizer: true},
		Default: func(p *mutatingPolicy) {
			kind.Fill(&p.Spec.FailurePolicy, admissionv1.Fail)
			defaultMatchResources(p.Spec.MatchConstraints)
		},
		Generation: specChanged[*mutatingPolicy],
		Rules:      reserveStaticNames(kind.Rules[*mutatingPolicy]{Guard: paramGuard{access}.mutatingPolicy, Validate: validateMutatingPolicy}),
		Table: kind.Columns(
			kind.Name[*mutatingPolicy](),
			kind.Int("Mutations", func(p *mutatingPolicy) int { return len(p.Spec.Mutations) }).About("Mutation indicates the number of mutations rules defined in this configuration"),
			paramKindColumn[*mutatingPolicy](),
			kind.Age[*mutatingPolicy](),
		),
	})
}

func mutatingAdmissionPolicyBindings(access *auth.Access) *kind.Resource {
	return withBeta[*admissionv1beta1.MutatingAdmissionPolicyBinding]("v1beta1", kind.Spec[*mutatingBinding]{
		GroupVersion: admissionv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "mutatingadmissionpolicybindings", Categories: []string{"api-extensions"}},
		Traits:       kind.Traits{RequireResourceVersion: true, AnyFinalizer: true},
		Default:      func(b *mutatingBinding) { defaultMatchResources(b.Spec.MatchResources) },
		Generation:   specChanged[*mutatingBinding],
		Rules: reserveStaticNames(kind.Rules[*mutatingBinding]{Guard: paramGuard{access}.mutatingBinding, Validate: func(e *kind.Errors, b, _ *mutatingBinding) {
			checkBound(e, b.Spec.PolicyName, b.Spec.ParamRef, b.Spec.MatchResources)
			checkMutableOperations(e, specPath.Child("matchResources"), b.Spec.MatchResources)
		}}),
		Table: bindingTable(func(b *mutatingBinding) (string, *admissionv1.ParamRef) { return b.Spec.PolicyName, b.Spec.ParamRef }),
	})
}

func validateMutatingPolicy(e *kind.Errors, p, old *mutatingPolicy) {
	spec := &p.Spec
	checkPolicyScope(e, *spec.FailurePolicy, spec.ParamKind, spec.MatchConstraints)
	checkMutableOperations(e, specPath.Child("matchConstraints"), spec.MatchConstraints)
	expressions := newExpressionChecker()
	if old != nil {
		expressions.trustPolicy(&admissionv1.ValidatingAdmissionPolicySpec{MatchConditions: old.Spec.MatchConditions, Variables: old.Spec.Variables})
		for _, m := range old.Spec.Mutations {
			expressions.stored.Insert(strings.TrimSpace(ptr.Deref(m.JSONPatch, admissionv1.JSONPatch{}).Expression),
				strings.TrimSpace(ptr.Deref(m.ApplyConfiguration, admissionv1.ApplyConfiguration{}).Expression))
		}
	}
	variables := admissioncel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil, HasAuthorizer: true}
	expressions.checkConditions(e, specPath.Child("matchConditions"), spec.MatchConditions, variables.HasParams)
	expressions = expressions.withVariables(e, spec.Variables, variables)
	if len(spec.Mutations) == 0 {
		e.Required(specPath.Child("mutations"), "mutations must contain at least one item")
	}
	variables.HasPatchTypes = true
	for i, m := range spec.Mutations {
		checkMutation(e, specPath.Child("mutations").Index(i), m, expressions, variables)
	}
	requireOneOf(e, specPath.Child("reinvocationPolicy"), spec.ReinvocationPolicy, admissionv1.IfNeededReinvocationPolicy, admissionv1.NeverReinvocationPolicy)
}

// checkMutableOperations refuses DELETE, which has no object to change. match may be nil.
func checkMutableOperations(e *kind.Errors, at *field.Path, match *admissionv1.MatchResources) {
	for _, rule := range ptr.Deref(match, admissionv1.MatchResources{}).ResourceRules {
		for _, operation := range rule.Operations {
			kind.OneOf(e, at.Child("resourceRules", "operations"), operation, admissionv1.OperationAll, admissionv1.Connect, admissionv1.Create, admissionv1.Update)
		}
	}
}

func checkMutation(e *kind.Errors, at *field.Path, m admissionv1.Mutation, expressions expressionChecker, variables admissioncel.OptionalVariableDeclarations) {
	// A patch's expression is nil where the mutation lacks that member.
	type member struct {
		name       string
		expression admissioncel.ExpressionAccessor
	}
	chosen, other := member{name: "jsonPatch"}, member{name: "applyConfiguration"}
	if m.JSONPatch != nil {
		chosen.expression = &patch.JSONPatchCondition{Expression: strings.TrimSpace(m.JSONPatch.Expression)}
	}
	if m.ApplyConfiguration != nil {
		other.expression = &patch.ApplyConfigurationCondition{Expression: strings.TrimSpace(m.ApplyConfiguration.Expression)}
	}
	if m.PatchType == admissionv1.PatchTypeApplyConfiguration {
		chosen, other = other, chosen
	} else if m.PatchType != admissionv1.PatchTypeJSONPatch {
		requireOneOf(e, at.Child("patchType"), m.PatchType, admissionv1.PatchTypeApplyConfiguration, admissionv1.PatchTypeJSONPatch)
		return
	}
	when := " be specified when patchType is " + string(m.PatchType)
	switch at := at.Child(chosen.name); {
	case chosen.expression == nil:
		e.Required(at, "must"+when)
	case chosen.expression.GetExpression() == "":
		e.Required(at.Child("expression"), "")
	default:
		expressions.check(e, at.Child("expression"), chosen.expression, variables)
	}
	if other.expression != nil {
		e.Invalid(at.Child(other.name), "{"+other.name+"}", "must not"+when)
	}
}
