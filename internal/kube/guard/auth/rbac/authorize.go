package rbac

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

const (
	// usualGrants is more than most users have. So many are judged without allocating.
	usualGrants = 16
	// maxRepeatedRules is how long a list of rules may get before a role that is bound again is no longer repeated in it.
	maxRepeatedRules = 10_000
)

// Authorize allows what a rule of the user's allows, and has no opinion on the rest.
func (x *Index) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if err := x.refresh(); err != nil {
		return authorizer.DecisionNoOpinion, "", err
	}
	var missing []key
	var judged map[key]bool
	holdings := x.appendHoldings(make([]holding, 0, usualGrants), a.GetUser(), a.GetNamespace())
	if len(holdings) > usualGrants {
		judged = map[key]bool{}
	}
	for _, h := range holdings {
		switch {
		case judged[h.role]:
		case !h.exists:
			missing = append(missing, h.role)
		case Allows(h.rules, a):
			return authorizer.DecisionAllow, h.reason(), nil
		}
		if judged != nil {
			judged[h.role] = true
		}
	}
	if err := notFound(missing); err != nil {
		return authorizer.DecisionNoOpinion, "RBAC: " + err.Error(), nil
	}
	return authorizer.DecisionNoOpinion, "", nil
}

// Rules returns the rules that a user holds in a namespace, which the caller must not change.
// They are complete even when the error names roles that are bound but don't exist.
func (x *Index) Rules(who user.Info, namespace string) ([]rbacv1.PolicyRule, error) {
	var held []rbacv1.PolicyRule
	var missing []key
	bindings, roles := map[key]bool{}, map[key]bool{}
	for _, h := range x.appendHoldings(nil, who, namespace) {
		if bindings[h.binding] || roles[h.role] && len(held) > maxRepeatedRules {
			continue
		}
		bindings[h.binding], roles[h.role] = true, true
		if !h.exists {
			missing = append(missing, h.role)
		}
		held = append(held, h.rules...)
	}
	return held, notFound(missing)
}

// A holding is a grant with its role's rules, which never change. It is judged outside the lock, however long the role is.
type holding struct {
	*grant
	rules  []rbacv1.PolicyRule
	exists bool
}

// appendHoldings appends a user's cluster-wide grants, then those in the namespace.
func (x *Index) appendHoldings(to []holding, who user.Info, namespace string) []holding {
	x.mu.RLock()
	defer x.mu.RUnlock()
	scopes := [...]string{"", namespace}
	for _, scope := range slices.Compact(scopes[:]) {
		to = x.appendHeldBy(to, holder{scope, who.GetName(), false})
		for _, group := range who.GetGroups() {
			to = x.appendHeldBy(to, holder{scope, group, true})
		}
	}
	return to
}

func (x *Index) appendHeldBy(to []holding, h holder) []holding {
	for _, g := range x.grants[h] {
		rules, exists := x.roles[g.role]
		to = append(to, holding{g, rules, exists})
	}
	return to
}

func notFound(roles []key) error {
	var errs []error
	for _, role := range roles {
		resource := "role"
		if role.namespace == "" {
			resource = "clusterrole"
		}
		errs = append(errs, apierrors.NewNotFound(rbacv1.Resource(resource), role.name))
	}
	return utilerrors.NewAggregate(errs)
}

// Allows reports whether one of the rules covers a request.
func Allows(rules []rbacv1.PolicyRule, a authorizer.Attributes) bool {
	verb, group, resource, subresource := a.GetVerb(), a.GetAPIGroup(), a.GetResource(), a.GetSubresource()
	if !a.IsResourceRequest() {
		return slices.ContainsFunc(rules, func(r rbacv1.PolicyRule) bool {
			return covers(r.Verbs, verb) && coversPath(r.NonResourceURLs, a.GetPath())
		})
	}
	var onAnyResource string
	if subresource != "" {
		resource, onAnyResource = resource+"/"+subresource, "*/"+subresource
	}
	for i := range rules {
		r := &rules[i]
		if covers(r.APIGroups, group) && covers(r.Verbs, verb) &&
			(covers(r.Resources, resource) || subresource != "" && slices.Contains(r.Resources, onAnyResource)) &&
			(len(r.ResourceNames) == 0 || slices.Contains(r.ResourceNames, a.GetName())) {
			return true
		}
	}
	return false
}

func covers(allowed []string, value string) bool {
	return slices.ContainsFunc(allowed, func(s string) bool { return s == value || s == "*" })
}

func coversPath(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool {
		return p == path || strings.HasSuffix(p, "*") && strings.HasPrefix(path, strings.TrimRight(p, "*"))
	})
}
