package flowcontrol

import (
	"slices"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func flowOf(schema *flowcontrolv1.FlowSchema, who user.Info, info *request.RequestInfo) flow {
	switch method := schema.Spec.DistinguisherMethod; {
	case method == nil:
		return flow{schema: schema.Name}
	case method.Type == flowcontrolv1.FlowDistinguisherMethodByUserType:
		return flow{schema.Name, who.GetName()}
	}
	return flow{schema.Name, info.Namespace}
}

func matches(rules []flowcontrolv1.PolicyRulesWithSubjects, who user.Info, info *request.RequestInfo) bool {
	for i := range rules {
		rule := &rules[i]
		if slices.ContainsFunc(rule.Subjects, func(s flowcontrolv1.Subject) bool { return isSubject(&s, who) }) && covers(rule, info) {
			return true
		}
	}
	return false
}

func isSubject(s *flowcontrolv1.Subject, who user.Info) bool {
	switch {
	case s.User != nil:
		return s.User.Name == flowcontrolv1.NameAll || s.User.Name == who.GetName()
	case s.Group != nil:
		return s.Group.Name == flowcontrolv1.NameAll || slices.Contains(who.GetGroups(), s.Group.Name)
	case s.ServiceAccount != nil:
		account, isAccount := strings.CutPrefix(who.GetName(), serviceaccount.ServiceAccountUsernamePrefix)
		namespace, name, named := strings.Cut(account, serviceaccount.ServiceAccountUsernameSeparator)
		return isAccount && named && namespace == s.ServiceAccount.Namespace &&
			(s.ServiceAccount.Name == flowcontrolv1.NameAll || s.ServiceAccount.Name == name)
	}
	return false
}

func covers(rule *flowcontrolv1.PolicyRulesWithSubjects, info *request.RequestInfo) bool {
	if !info.IsResourceRequest {
		return slices.ContainsFunc(rule.NonResourceRules, func(r flowcontrolv1.NonResourcePolicyRule) bool {
			return lists(r.Verbs, info.Verb) && slices.ContainsFunc(r.NonResourceURLs, func(pattern string) bool {
				below := strings.TrimSuffix(strings.TrimSuffix(pattern, "*"), "/") + "/"
				return pattern == info.Path || strings.HasPrefix(info.Path, below)
			})
		})
	}
	resource := info.Resource
	if info.Subresource != "" {
		resource += "/" + info.Subresource
	}
	return slices.ContainsFunc(rule.ResourceRules, func(r flowcontrolv1.ResourcePolicyRule) bool {
		inScope := info.Namespace == "" && r.ClusterScope || info.Namespace != "" && lists(r.Namespaces, info.Namespace)
		return inScope && lists(r.Verbs, info.Verb) && lists(r.APIGroups, info.APIGroup) && lists(r.Resources, resource)
	})
}

func lists(values []string, value string) bool {
	return slices.ContainsFunc(values, func(v string) bool { return v == value || v == "*" })
}
