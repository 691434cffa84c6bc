package admission

import (
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/cel/environment"
)

func validatingPolicies(s *server) plugin {
	p := &policies[*validating.Policy, *validating.PolicyBinding, validating.Validator]{
		server: s, name: validating.PluginName, compile: compileValidations,
		policy: validating.NewValidatingAdmissionPolicyAccessor, binding: validating.NewValidatingAdmissionPolicyBindingAccessor,
		dispatcher: validating.NewDispatcher(s.Authorizer, generic.NewPolicyMatcher(s.policyMatcher())),
	}
	return plugin{err: p.start(), validate: []step{p.dispatch}}
}

func compileValidations(policy *validating.Policy) (validating.Validator, error) {
	spec := &policy.Spec
	c, err := newPolicyCompiler(validating.NewValidatingAdmissionPolicyAccessor(policy), spec.Variables, spec.MatchConditions)
	if err != nil {
		return nil, err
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
	return validating.NewValidator(c.conditions(validations), c.matcher, c.conditions(annotations),
		c.CompileCondition(messages, cel.OptionalVariableDeclarations{HasParams: c.scope.HasParams}, environment.StoredExpressions),
		spec.FailurePolicy, nil), nil
}
