package builtin

import (
	"errors"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

func rbacTraits() kind.Traits {
	return kind.Traits{
		ValidName:      func(name string, _ bool) []string { return content.IsPathSegmentName(name) },
		CreateOnUpdate: true,
	}
}

// rbacGuard runs check on the writes that could give someone more than the writer has.
func rbacGuard[T interface {
	kind.Object
	comparable
}](check func(r *kind.Request, obj, old T) error) func(r *kind.Request, obj, old T) error {
	return func(r *kind.Request, obj, old T) error {
		if slices.Contains(r.User.GetGroups(), user.SystemPrivilegedGroup) || old != *new(T) && onlyCollectorFieldsDiffer(obj, old) {
			return nil
		}
		return check(r, obj, old)
	}
}

// onlyCollectorFieldsDiffer recognises the updates of the garbage collector, which holds none of the rules that it tidies.
func onlyCollectorFieldsDiffer(obj, old kind.Object) bool {
	obj = obj.DeepCopyObject().(kind.Object)
	obj.SetOwnerReferences(old.GetOwnerReferences())
	obj.SetFinalizers(old.GetFinalizers())
	obj.SetManagedFields(old.GetManagedFields())
	return same(obj, old)
}

// checkEscalation refuses a role with rules that its writer neither holds nor may escalate to.
func checkEscalation(access *auth.Access, r *kind.Request, name string, rules []rbacv1.PolicyRule, aggregates bool) error {
	// As for the verb create, a name counts only if it is in the URL.
	addressed := r.Name
	if info, ok := request.RequestInfoFrom(r); ok {
		addressed = info.Name
	}
	if mayUseRole(access, r, "escalate", r.Resource.Resource, addressed) {
		return nil
	}
	err := access.Roles().Holds(r.User, r.Namespace, rules)
	all := []string{"*"}
	everything := []rbacv1.PolicyRule{{Verbs: all, APIGroups: all, Resources: all}, {Verbs: all, NonResourceURLs: all}}
	if err == nil && aggregates && access.Roles().Holds(r.User, "", everything) != nil {
		err = errors.New("must have cluster-admin privileges to use the aggregationRule")
	}
	if err != nil {
		return apierrors.NewForbidden(r.Resource.GroupResource(), name, err)
	}
	return nil
}

// checkBind refuses a binding to a role that its writer neither holds nor may bind.
func checkBind(access *auth.Access, r *kind.Request, name string, role rbacv1.RoleRef) error {
	if role.Kind != "Role" && role.Kind != "ClusterRole" {
		return nil // Validation refuses it.
	}
	if mayUseRole(access, r, "bind", strings.ToLower(role.Kind)+"s", role.Name) {
		return nil
	}
	if err := r.API.Sync(r); err != nil { // Another server may just have widened the role.
		return err
	}
	rules, exists := access.Roles().Role(role, r.Namespace)
	if !exists { // The reference, too, gives the role's name with the binding's resource.
		return apierrors.NewNotFound(r.Resource.GroupResource(), role.Name)
	}
	if err := access.Roles().Holds(r.User, r.Namespace, rules); err != nil {
		return apierrors.NewForbidden(r.Resource.GroupResource(), name, err)
	}
	return nil
}

func mayUseRole(access *auth.Access, r *kind.Request, verb, resource, name string) bool {
	decision, _, _ := access.Authorize(r, authorizer.AttributesRecord{
		User: r.User, Verb: verb, ResourceRequest: true,
		APIGroup: rbacv1.GroupName, APIVersion: "*", Resource: resource, Namespace: r.Namespace, Name: name,
	})
	return decision == authorizer.DecisionAllow
}
