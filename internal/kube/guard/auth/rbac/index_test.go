package rbac

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// Each binding refers to a role of its own name, which allows the verb of that name.
func TestIndexFollowsBindingsWithRepeatedSubjects(t *testing.T) {
	const names = 20 // More than usualGrants.
	random, x, bound := rand.New(rand.NewPCG(1, 2)), NewIndex(), map[string][]rbacv1.Subject{}
	subject := func(i int) rbacv1.Subject { return rbacv1.Subject{Kind: rbacv1.UserKind, Name: fmt.Sprint("user", i)} }
	for step := range 500 {
		name := fmt.Sprint(random.IntN(names))
		x.setRole(key{"space", name}, &rbacv1.Role{Rules: []rbacv1.PolicyRule{{Verbs: []string{name}, NonResourceURLs: []string{"*"}}}})
		bound[name] = nil
		for range random.IntN(12) {
			bound[name] = append(bound[name], subject(random.IntN(3)))
		}
		if bound[name] == nil {
			x.setBinding(key{"space", name}, nil)
		} else {
			x.setBinding(key{"space", name}, &rbacv1.RoleBinding{RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name}, Subjects: bound[name]})
		}
		for i := range 3 {
			var want int
			for verb, subjects := range bound {
				decision, _, _ := x.Authorize(t.Context(), authorizer.AttributesRecord{User: &user.DefaultInfo{Name: subject(i).Name}, Namespace: "space", Verb: verb})
				named := slices.Contains(subjects, subject(i))
				if named != (decision == authorizer.DecisionAllow) {
					t.Fatalf("step %d: user%d is named in binding %s: %v, but the decision is %v", step, i, verb, named, decision)
				}
				if named {
					want++
				}
			}
			if got := len(x.grants[holder{"space", subject(i).Name, false}]); got != want {
				t.Fatalf("step %d: user%d has %d grants from %d bindings", step, i, got, want)
			}
		}
	}
}
