package builtin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type flowSchema = flowcontrolv1.FlowSchema

const maxMatchingPrecedence = 10000

func flowSchemas() *kind.Resource {
	about := doc[flowcontrolv1.FlowSchemaSpec]
	return kind.Single(kind.Spec[*flowSchema]{
		GroupVersion: flowcontrolv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "flowschemas"},
		Default:      func(s *flowSchema) { kind.FillZero(&s.Spec.MatchingPrecedence, 1000) },
		Generation:   specChanged[*flowSchema],
		Rules:        rulesWithStatus(validateFlowSchema, nil),
		Table: kind.Columns(
			kind.Name[*flowSchema](),
			kind.Text("PriorityLevel", func(s *flowSchema) string { return s.Spec.PriorityLevelConfiguration.Name }).
				About(doc[flowcontrolv1.PriorityLevelConfigurationReference]("name")),
			countColumn("MatchingPrecedence", func(s *flowSchema) int32 { return s.Spec.MatchingPrecedence }).About(about("matchingPrecedence")),
			kind.Text("DistinguisherMethod", func(s *flowSchema) string {
				if method := s.Spec.DistinguisherMethod; method != nil {
					return string(method.Type)
				}
				return "<none>"
			}).About(about("distinguisherMethod")),
			kind.Age[*flowSchema](),
			kind.Text("MissingPL", flowSchemaDangling).About("references a broken or non-existent PriorityLevelConfiguration"),
		),
		Subresources: []kind.Subresource{strictStatusView(func(e *kind.Errors, s, _ *flowSchema) {
			checkConditionTypes(e, mapped(s.Status.Conditions, func(c flowcontrolv1.FlowSchemaCondition) string { return string(c.Type) }))
		})},
	})
}

func flowSchemaDangling(s *flowSchema) string {
	for _, c := range s.Status.Conditions {
		if c.Type == flowcontrolv1.FlowSchemaConditionDangling {
			return string(c.Status)
		}
	}
	return "?"
}

func checkConditionTypes(e *kind.Errors, types []string) {
	seen := sets.New[string]()
	for i, conditionType := range types {
		at := statusPath.Child("conditions").Index(i).Child("type")
		checkUnique(e, at, conditionType, seen)
		requireText(e, at, conditionType)
	}
}

func validateFlowSchema(e *kind.Errors, s, _ *flowSchema) {
	spec := &s.Spec
	switch at, precedence := specPath.Child("matchingPrecedence"), spec.MatchingPrecedence; {
	case precedence <= 0:
		e.Invalid(at, precedence, "must be a positive value")
	case precedence > maxMatchingPrecedence:
		e.Invalid(at, precedence, "must not be greater than "+strconv.Itoa(maxMatchingPrecedence))
	case precedence == 1 && s.Name != flowcontrolv1.FlowSchemaNameExempt:
		e.Invalid(at, precedence, "only the schema named 'exempt' may have matchingPrecedence 1")
	}
	if method := spec.DistinguisherMethod; method != nil && method.Type != "ByNamespace" && method.Type != "ByUser" {
		e.Add(field.NotSupported(specPath.Child("distinguisherMethod", "type"), method, []string{"ByNamespace", "ByUser"}))
	}
	at := specPath.Child("priorityLevelConfiguration", "name")
	if spec.PriorityLevelConfiguration.Name == "" {
		e.Required(at, "must reference a priority level")
	}
	checkIfSet(e, at, spec.PriorityLevelConfiguration.Name, validation.IsDNS1123Subdomain)
	for i, rule := range spec.Rules {
		checkFlowRule(e, specPath.Child("rules").Index(i), rule)
	}
	for _, fixed := range bootstrap.MandatoryFlowSchemas {
		if fixed.Name == s.Name && !same(spec, &fixed.Spec) {
			e.Invalid(specPath, spec, fmt.Sprintf("spec of '%s' must equal the fixed value", s.Name))
		}
	}
}

func checkFlowRule(e *kind.Errors, at *field.Path, rule flowcontrolv1.PolicyRulesWithSubjects) {
	if len(rule.Subjects) == 0 {
		e.Required(at.Child("subjects"), "subjects must contain at least one value")
	}
	for i, subject := range rule.Subjects {
		checkFlowSubject(e, at.Child("subjects").Index(i), subject)
	}
	if len(rule.ResourceRules)+len(rule.NonResourceRules) == 0 {
		e.Required(at, "at least one of resourceRules and nonResourceRules has to be non-empty")
	}
	for i, r := range rule.ResourceRules {
		at := at.Child("resourceRules").Index(i)
		checkFlowVerbs(e, at, r.Verbs)
		checkFlowList(e, at.Child("apiGroups"), r.APIGroups, "resource rules must supply at least one api group", "api groups")
		checkFlowList(e, at.Child("resources"), r.Resources, "resource rules must supply at least one resource", "resources")
		if r.ClusterScope && len(r.Namespaces) == 0 {
			continue
		}
		if checkFlowList(e, at.Child("namespaces"), r.Namespaces, "resource rules that are not cluster scoped must supply at least one namespace", "namespaces") {
			for j, name := range r.Namespaces {
				for _, fault := range validation.IsDNS1123Label(name) {
					e.Invalid(at.Child("namespaces").Index(j), name, "each member of this list must be '*' or a DNS-1123 label; "+fault)
				}
			}
		}
	}
	for i, r := range rule.NonResourceRules {
		at := at.Child("nonResourceRules").Index(i)
		checkFlowVerbs(e, at, r.Verbs)
		if checkFlowList(e, at.Child("nonResourceURLs"), r.NonResourceURLs, "nonResourceURLs must contain at least one value", "non-resource URLs") {
			for j, url := range r.NonResourceURLs {
				checkFormat(e, at.Child("nonResourceURLs").Index(j), url, isURLPattern)
			}
		}
	}
}

// checkFlowList checks a list that holds either "*" or names, and reports whether it holds names.
func checkFlowList(e *kind.Errors, at *field.Path, list []string, ifEmpty, noun string) (names bool) {
	wild := slices.Contains(list, "*")
	if len(list) == 0 {
		e.Required(at, ifEmpty)
	} else if wild && len(list) > 1 {
		e.Invalid(at, list, "if '*' is present, must not specify other "+noun)
	}
	return !wild
}

func checkFlowVerbs(e *kind.Errors, rule *field.Path, verbs []string) {
	known := []string{"create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"}
	if at := rule.Child("verbs"); checkFlowList(e, at, verbs, "verbs must contain at least one value", "verbs") && !sets.New(known...).HasAll(verbs...) {
		e.Add(field.NotSupported(at, verbs, known))
	}
}

func isURLPattern(url string) []string {
	switch {
	case url == "":
		return []string{"must not be empty"}
	case url[0] != '/':
		return []string{"must start with slash"}
	case strings.Contains(url, " "):
		return []string{"must not contain white-space"}
	case strings.Contains(url, "//"):
		return []string{"must not contain double slash"}
	case strings.Contains(strings.TrimSuffix(url, "/*"), "*"):
		return []string{"wildcard can only do suffix matching"}
	}
	return nil
}

func checkFlowSubject(e *kind.Errors, at *field.Path, s flowcontrolv1.Subject) {
	const account, user, group = flowcontrolv1.SubjectKindServiceAccount, flowcontrolv1.SubjectKindUser, flowcontrolv1.SubjectKindGroup
	if s.Kind != account && s.Kind != user && s.Kind != group {
		kind.OneOf(e, at.Child("kind"), s.Kind, group, account, user)
		return
	}
	chosen := func(subjectKind flowcontrolv1.SubjectKind, name string, set bool) bool {
		if s.Kind == subjectKind && !set {
			e.Required(at.Child(name), fmt.Sprintf("%s is required when subject kind is '%s'", name, subjectKind))
		} else if s.Kind != subjectKind && set {
			e.Forbidden(at.Child(name), fmt.Sprintf("%s is forbidden when subject kind is not '%s'", name, subjectKind))
		}
		return s.Kind == subjectKind && set
	}
	if chosen(account, "serviceAccount", s.ServiceAccount != nil) {
		at := at.Child("serviceAccount")
		if s.ServiceAccount.Name != "*" {
			requireFormat(e, at.Child("name"), s.ServiceAccount.Name, validation.IsDNS1123Subdomain)
		}
		if s.ServiceAccount.Namespace == "" {
			e.Required(at.Child("namespace"), "must specify namespace for service account")
		}
		checkIfSet(e, at.Child("namespace"), s.ServiceAccount.Namespace, validation.IsDNS1123Label)
	}
	if chosen(user, "user", s.User != nil) {
		requireText(e, at.Child("user", "name"), s.User.Name)
	}
	if chosen(group, "group", s.Group != nil) {
		requireText(e, at.Child("group", "name"), s.Group.Name)
	}
}
