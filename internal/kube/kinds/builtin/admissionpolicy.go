package builtin

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/client-go/util/jsonpath"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

type admissionPolicy = admissionv1.ValidatingAdmissionPolicy

func validatingAdmissionPolicies(access *auth.Access) *kind.Resource {
	return kind.Single(kind.Spec[*admissionPolicy]{
		GroupVersion: admissionv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "validatingadmissionpolicies", Categories: []string{"api-extensions"}},
		Traits:       kind.Traits{RequireResourceVersion: true, AnyFinalizer: true},
		Default: func(p *admissionPolicy) {
			kind.Fill(&p.Spec.FailurePolicy, admissionv1.Fail)
			defaultMatchResources(p.Spec.MatchConstraints)
		},
		Generation: specChanged[*admissionPolicy],
		Rules: reserveStaticNames(kind.Rules[*admissionPolicy]{
			Guard: paramGuard{access}.policy, Prepare: keepStatus[*admissionPolicy], Validate: validateAdmissionPolicy, Ignores: []string{"status"},
		}),
		Table: kind.Columns(
			kind.Name[*admissionPolicy](),
			kind.Int("Validations", func(p *admissionPolicy) int { return len(p.Spec.Validations) }).About("Validations indicates the number of validation rules defined in this configuration"),
			paramKindColumn[*admissionPolicy](),
			kind.Age[*admissionPolicy](),
		),
		Subresources: []kind.Subresource{strictStatusView(validateAdmissionPolicyStatus)},
	})
}

func validateAdmissionPolicy(e *kind.Errors, p, old *admissionPolicy) {
	spec := &p.Spec
	checkPolicyScope(e, *spec.FailurePolicy, spec.ParamKind, spec.MatchConstraints)
	if len(spec.Validations)+len(spec.AuditAnnotations) == 0 {
		e.Required(specPath.Child("validations"), "validations or auditAnnotations must contain at least one item")
		e.Required(specPath.Child("auditAnnotations"), "validations or auditAnnotations must contain at least one item")
	}

	expressions := newExpressionChecker()
	if old != nil {
		expressions.trustPolicy(&old.Spec)
	}
	variables := admissioncel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil, HasAuthorizer: true}
	expressions.checkConditions(e, specPath.Child("matchConditions"), spec.MatchConditions, variables.HasParams)
	if len(spec.Variables) > 0 {
		expressions = expressions.withVariables(e, spec.Variables, variables)
	}
	for i, v := range spec.Validations {
		checkPolicyValidation(e, specPath.Child("validations").Index(i), v, expressions, variables)
	}
	checkAuditAnnotations(e, p, expressions, variables)
}

// checkPolicyScope checks what validating and mutating policies share, short of their expressions.
func checkPolicyScope(e *kind.Errors, onFailure admissionv1.FailurePolicyType, params *admissionv1.ParamKind, match *admissionv1.MatchResources) {
	kind.OneOf(e, specPath.Child("failurePolicy"), onFailure, admissionv1.Fail, admissionv1.Ignore)
	if params != nil {
		checkParamKind(e, specPath.Child("paramKind"), *params)
	}
	if at := specPath.Child("matchConstraints"); match == nil {
		e.Required(at, "")
	} else {
		checkMatchResources(e, at, match)
		requireItems(e, at.Child("resourceRules"), match.ResourceRules)
	}
}

func paramKindColumn[T kind.Object]() kind.Column[T] {
	return kind.Text("ParamKind", func(policy T) string {
		if k := paramKindOf(policy); k != nil {
			return k.APIVersion + "/" + k.Kind
		}
		return "<unset>"
	}).About("ParamKind specifies the kind of resources used to parameterize this policy")
}

func (c expressionChecker) trustPolicy(spec *admissionv1.ValidatingAdmissionPolicySpec) {
	c.trustConditions(spec.MatchConditions)
	for _, v := range spec.Variables {
		c.stored.Insert(v.Expression)
	}
	for _, v := range spec.Validations {
		c.stored.Insert(v.Expression, v.MessageExpression)
	}
	for _, a := range spec.AuditAnnotations {
		c.stored.Insert(a.ValueExpression)
	}
}

func isCELIdentifier(name string) bool {
	const reserved = "true false null in as break const continue else for function if import let loop package namespace return var void while"
	return len(content.IsCIdentifier(name)) == 0 && !slices.Contains(strings.Fields(reserved), name)
}

// withVariables checks a policy's variables, and returns a checker whose expressions can use them.
func (c expressionChecker) withVariables(e *kind.Errors, list []admissionv1.Variable, declared admissioncel.OptionalVariableDeclarations) expressionChecker {
	compiler, err := admissioncel.NewCompositedCompiler(baseEnvironment())
	if err != nil {
		e.Add(field.InternalError(specPath.Child("variables"), err))
		return c
	}
	for i, v := range list {
		at := specPath.Child("variables").Index(i)
		if strings.TrimSpace(v.Name) == "" {
			e.Required(at.Child("name"), "name is not specified")
		} else if !isCELIdentifier(v.Name) {
			e.Invalid(at.Child("name"), v.Name, "must be a valid CEL identifier")
		}
		if strings.TrimSpace(v.Expression) == "" {
			e.Required(at.Child("expression"), "expression is not specified")
			continue
		}
		result := compiler.CompileAndStoreVariable(&validating.Variable{Name: v.Name, Expression: v.Expression}, declared, c.mode(v.Expression))
		reportCEL(e, at.Child("expression"), v.Expression, result.Error)
	}
	c.compiler = func() admissioncel.Compiler { return compiler }
	return c
}

func checkPolicyValidation(e *kind.Errors, at *field.Path, v admissionv1.Validation, expressions expressionChecker, variables admissioncel.OptionalVariableDeclarations) {
	if strings.TrimSpace(v.Expression) == "" {
		e.Required(at.Child("expression"), "expression is not specified")
	} else {
		expressions.check(e, at.Child("expression"), &validating.ValidationCondition{Expression: v.Expression}, variables)
	}
	variables.HasAuthorizer = false
	if strings.TrimSpace(v.MessageExpression) != "" {
		expressions.check(e, at.Child("messageExpression"), &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression}, variables)
	} else if v.MessageExpression != "" {
		e.Invalid(at.Child("messageExpression"), v.MessageExpression, "must be non-empty if specified")
	}
	if message := strings.TrimSpace(v.Message); message == "" && v.Message != "" {
		e.Invalid(at.Child("message"), v.Message, "must be non-empty if specified")
	} else if strings.ContainsAny(message, "\r\n") {
		e.Invalid(at.Child("message"), v.Message, "must not contain line breaks")
	}
	if v.Reason != nil {
		kind.OneOf(e, at.Child("reason"), *v.Reason, metav1.StatusReasonForbidden, metav1.StatusReasonInvalid, metav1.StatusReasonRequestEntityTooLarge)
	}
}

func checkAuditAnnotations(e *kind.Errors, p *admissionPolicy, expressions expressionChecker, variables admissioncel.OptionalVariableDeclarations) {
	const maxAnnotations, maxExpressionBytes = 20, 5 << 10
	list, keys := specPath.Child("auditAnnotations"), sets.New[string]()
	if len(p.Spec.AuditAnnotations) > maxAnnotations {
		e.Invalid(list, p.Spec.AuditAnnotations, fmt.Sprintf("must not have more than %d auditAnnotations", maxAnnotations))
	}
	for i, a := range p.Spec.AuditAnnotations {
		if p.Name == "" {
			e.Invalid(list.Index(i).Child("key"), a.Key, "requires metadata.name be non-empty")
		} else {
			checkFormat(e, list.Index(i).Child("key"), p.Name+"/"+a.Key, content.IsLabelKey)
		}
		checkUnique(e, list.Index(i).Child("key"), a.Key, keys)
		switch at, text := list.Index(i).Child("valueExpression"), strings.TrimSpace(a.ValueExpression); {
		case text == "":
			e.Required(at, "valueExpression is not specified")
		case len(text) > maxExpressionBytes:
			e.Required(at, fmt.Sprintf("must not exceed %d bytes in length", maxExpressionBytes))
		default:
			expressions.check(e, at, &validating.AuditAnnotationCondition{ValueExpression: text}, variables)
		}
	}
}

func checkParamKind(e *kind.Errors, at *field.Path, k admissionv1.ParamKind) {
	versionAt := at.Child("apiVersion")
	switch gv, err := schema.ParseGroupVersion(k.APIVersion); {
	case k.APIVersion == "":
		e.Required(versionAt, "")
	case err != nil:
		e.Invalid(versionAt, k.APIVersion, err.Error())
	default:
		if gv.Group != "" {
			checkJoined(e, versionAt, gv.Group, validation.IsDNS1123Subdomain(gv.Group), "")
		}
		if gv.Version == "" {
			e.Invalid(versionAt, k.APIVersion, "version must be specified")
		} else {
			checkJoined(e, versionAt, gv.Version, validation.IsDNS1035Label(gv.Version), "")
		}
	}
	if k.Kind == "" {
		e.Required(at.Child("kind"), "")
	} else {
		checkJoined(e, at.Child("kind"), k.Kind, validation.IsDNS1035Label(strings.ToLower(k.Kind)), "may have mixed case, but should otherwise match: ")
	}
}

func validateAdmissionPolicyStatus(e *kind.Errors, p, _ *admissionPolicy) {
	checkConditions(e, statusPath.Child("conditions"), p.Status.Conditions)
	if p.Status.TypeChecking == nil {
		return
	}
	for i, warning := range p.Status.TypeChecking.ExpressionWarnings {
		at := statusPath.Child("typeChecking", "expressionWarnings").Index(i)
		requireText(e, at.Child("warning"), warning.Warning)
		ref := strings.TrimSpace(warning.FieldRef)
		requireText(e, at.Child("fieldRef"), ref)
		if err := jsonpath.New("spec").Parse("{" + ref + "}"); err != nil {
			e.Invalid(at.Child("fieldRef"), ref, "invalid JSONPath: "+err.Error())
		}
	}
}
