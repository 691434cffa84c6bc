package builtin

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

func roles(access *auth.Access) *kind.Resource {
	type role = *rbacv1.Role
	return kind.Single(kind.Spec[role]{
		GroupVersion: rbacv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "roles", Namespaced: true},
		Traits:       rbacTraits(),
		Rules: kind.Rules[role]{
			Guard: rbacGuard(func(r *kind.Request, obj, _ role) error {
				return checkEscalation(access, r, obj.Name, obj.Rules, false)
			}),
			Validate: func(e *kind.Errors, obj, _ role) { checkPolicyRules(e, obj.Rules, true) },
		},
	})
}

func clusterRoles(access *auth.Access) *kind.Resource {
	type role = *rbacv1.ClusterRole
	aggregates := func(r role) bool {
		return r != nil && r.AggregationRule != nil && len(r.AggregationRule.ClusterRoleSelectors) > 0
	}
	return kind.Single(kind.Spec[role]{
		GroupVersion: rbacv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "clusterroles"},
		Traits:       rbacTraits(),
		Rules: kind.Rules[role]{
			Guard: rbacGuard(func(r *kind.Request, obj, old role) error {
				return checkEscalation(access, r, obj.Name, obj.Rules, aggregates(obj) || aggregates(old))
			}),
			Validate: func(e *kind.Errors, obj, _ role) {
				checkPolicyRules(e, obj.Rules, false)
				checkAggregationRule(e, obj.AggregationRule)
			},
		},
	})
}

func checkPolicyRules(e *kind.Errors, rules []rbacv1.PolicyRule, namespaced bool) {
	for i, rule := range rules {
		at := field.NewPath("rules").Index(i)
		if len(rule.Verbs) == 0 {
			e.Required(at.Child("verbs"), "verbs must contain at least one value")
		}
		if len(rule.NonResourceURLs) > 0 {
			if namespaced {
				e.Invalid(at.Child("nonResourceURLs"), rule.NonResourceURLs, "namespaced rules cannot apply to non-resource URLs")
			}
			if len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0 {
				e.Invalid(at.Child("nonResourceURLs"), rule.NonResourceURLs, "rules cannot apply to both regular resources and non-resource URLs")
			}
			continue
		}
		if len(rule.APIGroups) == 0 {
			e.Required(at.Child("apiGroups"), "resource rules must supply at least one api group")
		}
		if len(rule.Resources) == 0 {
			e.Required(at.Child("resources"), "resource rules must supply at least one resource")
		}
	}
}

func checkAggregationRule(e *kind.Errors, rule *rbacv1.AggregationRule) {
	if rule == nil {
		return
	}
	at := field.NewPath("aggregationRule", "clusterRoleSelectors")
	if len(rule.ClusterRoleSelectors) == 0 {
		e.Required(at, "at least one clusterRoleSelector required if aggregationRule is non-nil")
	}
	for i, selector := range rule.ClusterRoleSelectors {
		checkSelector(e, at.Index(i), &selector)
		if _, err := metav1.LabelSelectorAsSelector(&selector); err != nil {
			e.Invalid(at.Index(i), nil, "invalid label selector.")
		}
	}
}
