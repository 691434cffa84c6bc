package rbac

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// Role returns the rules to which a binding in that namespace refers.
func (x *Index) Role(role rbacv1.RoleRef, namespace string) (rules []rbacv1.PolicyRule, exists bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	rules, exists = x.roles[roleKey(role, namespace)]
	return rules, exists
}

// maxComparisons bounds the work of Holds, which takes rules apart into every
// combination of group, resource, verb and name: 100 of each fit in 4 KB.
const maxComparisons = 100_000

// Holds returns an error that lists which of the rules a user doesn't hold in a namespace.
func (x *Index) Holds(who user.Info, namespace string, rules []rbacv1.PolicyRule) error {
	if combinations(rules) > maxComparisons {
		return fmt.Errorf("the rules combine into more than %d permissions, too many to compare with the user's own: "+
			"split the role, or write it as a user who may escalate", maxComparisons)
	}
	held, unresolved := x.Rules(who, namespace)
	covered, lacking := validation.Covers(held, rules)
	if covered {
		return nil
	}
	message := fmt.Sprintf("user %q (groups=%q) is attempting to grant RBAC permissions not currently held:\n%s",
		who.GetName(), who.GetGroups(), describe(lacking))
	if unresolved != nil {
		message += fmt.Sprintf("; resolution errors: [%v]", unresolved)
	}
	return errors.New(message)
}

func combinations(rules []rbacv1.PolicyRule) (total float64) {
	for _, r := range rules {
		targets := float64(len(r.APIGroups)) * float64(len(r.Resources)) * float64(max(1, len(r.ResourceNames)))
		total += float64(len(r.Verbs)) * (targets + float64(len(r.NonResourceURLs)))
	}
	return total
}

// describe words rules of one verb and one target each, a line for each resource.
func describe(rules []rbacv1.PolicyRule) string {
	var lines []string
	verbs := map[string][]string{}
	for _, r := range rules {
		if len(r.NonResourceURLs) > 0 {
			lines = append(lines, fmt.Sprintf("{NonResourceURLs:%q, Verbs:%q}", r.NonResourceURLs, r.Verbs))
			continue
		}
		target := fmt.Sprintf("APIGroups:%q, Resources:%q", r.APIGroups, r.Resources)
		if len(r.ResourceNames) > 0 {
			target += fmt.Sprintf(", ResourceNames:%q", r.ResourceNames)
		}
		verbs[target] = append(verbs[target], r.Verbs...)
	}
	for target, lacking := range verbs {
		lines = append(lines, fmt.Sprintf("{%s, Verbs:%q}", target, lacking))
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "\n")
}
