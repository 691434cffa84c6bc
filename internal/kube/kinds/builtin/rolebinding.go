package builtin

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

func roleBindings(access *auth.Access) *kind.Resource {
	return roleBindingResource(access, kind.Names{Plural: "rolebindings", Namespaced: true}, "roleBinding", doc[rbacv1.RoleBinding]("roleRef"),
		func(b *rbacv1.RoleBinding) (*rbacv1.RoleRef, []rbacv1.Subject) { return &b.RoleRef, b.Subjects })
}

func clusterRoleBindings(access *auth.Access) *kind.Resource {
	return roleBindingResource(access, kind.Names{Plural: "clusterrolebindings"}, "clusterRoleBinding", doc[rbacv1.ClusterRoleBinding]("roleRef"),
		func(b *rbacv1.ClusterRoleBinding) (*rbacv1.RoleRef, []rbacv1.Subject) { return &b.RoleRef, b.Subjects })
}

// roleBindingResource describes either kind of binding. They differ only in their scope.
func roleBindingResource[T interface {
	kind.Object
	comparable
}](access *auth.Access, names kind.Names, noun, aboutRole string, parts func(T) (*rbacv1.RoleRef, []rbacv1.Subject)) *kind.Resource {
	roleOf := func(b T) rbacv1.RoleRef {
		role, _ := parts(b)
		return *role
	}
	subjectColumn := func(subjectKind string) kind.Column[T] {
		return kind.Text(subjectKind+"s", func(b T) string {
			_, subjects := parts(b)
			return listSubjects(subjects, subjectKind)
		}).Wide().About(subjectKind + "s in the " + noun)
	}
	return kind.Single(kind.Spec[T]{
		GroupVersion: rbacv1.SchemeGroupVersion,
		Names:        names,
		Traits:       rbacTraits(),
		Default:      func(b T) { defaultRoleBinding(parts(b)) },
		Rules: kind.Rules[T]{
			Guard: rbacGuard(func(r *kind.Request, b, _ T) error { return checkBind(access, r, b.GetName(), roleOf(b)) }),
			Validate: func(e *kind.Errors, b, old T) {
				role, subjects := parts(b)
				checkRoleRef(e, *role, names.Namespaced)
				for i, subject := range subjects {
					checkSubject(e, field.NewPath("subjects").Index(i), subject, names.Namespaced)
				}
				if old != *new(T) && roleOf(old) != *role {
					// Without its JSON tags, as the reference prints it.
					e.Invalid(field.NewPath("roleRef"), struct{ APIGroup, Kind, Name string }(*role), level.Since(37, "field is immutable", "cannot change roleRef"))
				}
			},
		},
		Table: kind.Columns(
			kind.Name[T](),
			kind.Text("Role", func(b T) string { return roleOf(b).Kind + "/" + roleOf(b).Name }).About(strings.TrimSuffix(aboutRole, " This field is immutable.")),
			kind.Age[T](),
			subjectColumn(rbacv1.UserKind), subjectColumn(rbacv1.GroupKind), subjectColumn(rbacv1.ServiceAccountKind),
		),
	})
}

func defaultRoleBinding(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	kind.FillZero(&role.APIGroup, rbacv1.GroupName)
	for i := range subjects {
		if s := &subjects[i]; s.Kind == rbacv1.UserKind || s.Kind == rbacv1.GroupKind {
			kind.FillZero(&s.APIGroup, rbacv1.GroupName)
		}
	}
}

func checkRoleRef(e *kind.Errors, role rbacv1.RoleRef, namespaced bool) {
	at := field.NewPath("roleRef")
	kind.OneOf(e, at.Child("apiGroup"), role.APIGroup, rbacv1.GroupName)
	if namespaced {
		kind.OneOf(e, at.Child("kind"), role.Kind, "Role", "ClusterRole")
	} else {
		kind.OneOf(e, at.Child("kind"), role.Kind, "ClusterRole")
	}
	requireFormat(e, at.Child("name"), role.Name, content.IsPathSegmentName)
}

func checkSubject(e *kind.Errors, at *field.Path, s rbacv1.Subject, namespaced bool) {
	if s.Name == "" {
		e.Required(at.Child("name"), "")
	}
	switch s.Kind {
	case rbacv1.ServiceAccountKind:
		if s.Name != "" {
			checkFormat(e, at.Child("name"), s.Name, validation.IsDNS1123Subdomain)
		}
		kind.OneOf(e, at.Child("apiGroup"), s.APIGroup, "")
		if !namespaced && s.Namespace == "" {
			e.Required(at.Child("namespace"), "")
		}
	case rbacv1.UserKind, rbacv1.GroupKind:
		kind.OneOf(e, at.Child("apiGroup"), s.APIGroup, rbacv1.GroupName)
	default:
		kind.OneOf(e, at.Child("kind"), s.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
	}
}

func listSubjects(subjects []rbacv1.Subject, subjectKind string) string {
	var names []string
	for _, s := range subjects {
		switch {
		case s.Kind != subjectKind:
		case s.Kind == rbacv1.ServiceAccountKind:
			names = append(names, s.Namespace+"/"+s.Name)
		default:
			names = append(names, s.Name)
		}
	}
	return strings.Join(names, ", ")
}
