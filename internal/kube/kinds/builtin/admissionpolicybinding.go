package builtin

import (
	"cmp"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

type policyBinding = admissionv1.ValidatingAdmissionPolicyBinding

func validatingAdmissionPolicyBindings(access *auth.Access) *kind.Resource {
	return kind.Single(kind.Spec[*policyBinding]{
		GroupVersion: admissionv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "validatingadmissionpolicybindings", Categories: []string{"api-extensions"}},
		Traits:       kind.Traits{RequireResourceVersion: true, AnyFinalizer: true},
		Default:      func(b *policyBinding) { defaultMatchResources(b.Spec.MatchResources) },
		Generation:   specChanged[*policyBinding],
		Rules:        reserveStaticNames(kind.Rules[*policyBinding]{Guard: paramGuard{access}.binding, Validate: validatePolicyBinding}),
		Table:        bindingTable(func(b *policyBinding) (string, *admissionv1.ParamRef) { return b.Spec.PolicyName, b.Spec.ParamRef }),
	})
}

func bindingTable[T kind.Object](bound func(T) (policy string, params *admissionv1.ParamRef)) kind.Table[T] {
	return kind.Columns(
		kind.Name[T](),
		kind.Text("PolicyName", func(b T) string { policy, _ := bound(b); return policy }).
			About("PolicyName indicates the policy definition which the policy binding binded to"),
		kind.Text("ParamRef", func(b T) string { _, params := bound(b); return paramRefText(params) }).
			About("ParamRef indicates the param resource which sets the "+level.Since(35, "configuration", "configration")+" param"),
		kind.Age[T](),
	)
}

func paramRefText(ref *admissionv1.ParamRef) string {
	switch {
	case ref == nil:
		return "<unset>"
	case ref.Name == "":
		return ref.Selector.String()
	default:
		return cmp.Or(ref.Namespace, "*") + "/" + ref.Name
	}
}

func validatePolicyBinding(e *kind.Errors, b, _ *policyBinding) {
	spec := &b.Spec
	checkBound(e, spec.PolicyName, spec.ParamRef, spec.MatchResources)
	at, actions := specPath.Child("validationActions"), sets.New[admissionv1.ValidationAction]()
	for i, action := range spec.ValidationActions {
		kind.OneOf(e, at.Index(i), action, admissionv1.Audit, admissionv1.Deny, admissionv1.Warn)
		checkUnique(e, at.Index(i), action, actions)
	}
	if actions.HasAll(admissionv1.Deny, admissionv1.Warn) {
		e.Invalid(at, spec.ValidationActions, "must not contain both Deny and Warn (repeating the same validation failure information in the API response and headers serves no purpose)")
	}
	if len(actions) == 0 {
		e.Required(at, "at least one validation action is required")
	}
}

// checkBound checks what the bindings of validating and mutating policies share.
func checkBound(e *kind.Errors, policy string, params *admissionv1.ParamRef, match *admissionv1.MatchResources) {
	requireFormat(e, specPath.Child("policyName"), policy, validation.IsDNS1123Subdomain)
	if params != nil {
		checkParamRef(e, specPath.Child("paramRef"), params)
	}
	if match != nil {
		checkMatchResources(e, specPath.Child("matchResources"), match)
	}
}

func checkParamRef(e *kind.Errors, at *field.Path, ref *admissionv1.ParamRef) {
	checkIfSet(e, at.Child("name"), ref.Name, content.IsPathSegmentName)
	checkSelector(e, at.Child("selector"), ref.Selector)
	switch kind.CountTrue(ref.Name != "", ref.Selector != nil) {
	case 0:
		e.Required(at, "one of name or selector must be specified")
	case 2:
		e.Forbidden(at.Child("name"), "name and selector are mutually exclusive")
		e.Forbidden(at.Child("selector"), "name and selector are mutually exclusive")
	}
	requireOneOf(e, at.Child("parameterNotFoundAction"), ptr.Deref(ref.ParameterNotFoundAction, ""), admissionv1.DenyAction, admissionv1.AllowAction)
}

func defaultMatchResources(m *admissionv1.MatchResources) {
	if m == nil {
		return
	}
	kind.Fill(&m.MatchPolicy, admissionv1.Equivalent)
	kind.Fill(&m.NamespaceSelector, metav1.LabelSelector{})
	kind.Fill(&m.ObjectSelector, metav1.LabelSelector{})
	for _, rules := range [][]admissionv1.NamedRuleWithOperations{m.ResourceRules, m.ExcludeResourceRules} {
		for i := range rules {
			kind.Fill(&rules[i].Scope, admissionv1.AllScopes)
		}
	}
}

func checkMatchResources(e *kind.Errors, at *field.Path, m *admissionv1.MatchResources) {
	kind.OneOf(e, at.Child("matchPolicy"), *m.MatchPolicy, admissionv1.Equivalent, admissionv1.Exact)
	checkSelector(e, at.Child("namespaceSelector"), m.NamespaceSelector)
	checkSelector(e, at.Child("objectSelector"), m.ObjectSelector)
	checkNamedRules(e, at.Child("resourceRules"), m.ResourceRules)
	checkNamedRules(e, at.Child("excludeResourceRules"), m.ExcludeResourceRules)
}

func checkNamedRules(e *kind.Errors, list *field.Path, rules []admissionv1.NamedRuleWithOperations) {
	for i, rule := range rules {
		names := sets.New[string]()
		for j, name := range rule.ResourceNames {
			at := list.Index(i).Child("resourceNames").Index(j)
			checkFormat(e, at, name, content.IsPathSegmentName)
			checkUnique(e, at, name, names)
		}
		checkAdmissionRule(e, list.Index(i), rule.RuleWithOperations)
	}
}
