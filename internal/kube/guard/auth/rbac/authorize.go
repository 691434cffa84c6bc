package rbac

import (
	"context"
	"iter"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// Authorize allows what a rule of the user's allows, and has no opinion on the rest.
func (x *Index) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if err := x.refresh(); err != nil {
		return authorizer.DecisionNoOpinion, "", err
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	var missing []key
	for g := range x.heldBy(a.GetUser(), a.GetNamespace()) {
		rules, exists := x.roles[g.role]
		if !exists {
			missing = append(missing, g.role)
		} else if Allows(rules, a) {
			return authorizer.DecisionAllow, g.reason(), nil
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
	x.mu.RLock()
	defer x.mu.RUnlock()
	var held []rbacv1.PolicyRule
	var missing []key
	seen := map[key]bool{}
	for g := range x.heldBy(who, namespace) {
		if seen[g.binding] {
			continue
		}
		seen[g.binding] = true
		rules, exists := x.roles[g.role]
		if !exists {
			missing = append(missing, g.role)
		}
		held = append(held, rules...)
	}
	return held, notFound(missing)
}

// heldBy yields a user's cluster-wide grants, then those in the namespace. The caller holds the lock.
func (x *Index) heldBy(who user.Info, namespace string) iter.Seq[*grant] {
	return func(yield func(*grant) bool) {
		if x.yieldIn("", who, yield) && namespace != "" {
			x.yieldIn(namespace, who, yield)
		}
	}
}

func (x *Index) yieldIn(namespace string, who user.Info, yield func(*grant) bool) bool {
	for _, g := range x.grants[holder{namespace, who.GetName(), false}] {
		if !yield(g) {
			return false
		}
	}
	for _, group := range who.GetGroups() {
		for _, g := range x.grants[holder{namespace, group, true}] {
			if !yield(g) {
				return false
			}
		}
	}
	return true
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
