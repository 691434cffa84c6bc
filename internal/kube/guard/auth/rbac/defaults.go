package rbac

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// NodeRules returns the default rules of the ClusterRole system:node.
func NodeRules() []rbacv1.PolicyRule {
	all := level.DefaultRoles()
	i := slices.IndexFunc(all, func(role level.DefaultRole) bool { return role.Head == "ClusterRole system:node" })
	return parse(all[i]).(*rbacv1.ClusterRole).Rules
}

// defaults returns the default roles and bindings of the served level.
func defaults() (objects []kind.Object) {
	for _, role := range level.DefaultRoles() {
		objects = append(objects, parse(role))
	}
	return objects
}

// parse panics on a mistake, since the words are generated.
func parse(role level.DefaultRole) kind.Object {
	obj := newDefault(strings.Fields(role.Head))
	p := partsOf(obj)
	for _, part := range role.Parts {
		addLine(obj, p, strings.Fields(part))
	}
	return obj
}

func newDefault(words []string) kind.Object {
	typ := metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: words[0]}
	meta := metav1.ObjectMeta{
		Labels:      map[string]string{"kubernetes.io/bootstrapping": "rbac-defaults"},
		Annotations: map[string]string{rbacv1.AutoUpdateAnnotationKey: "true"},
	}
	meta.Namespace, meta.Name = splitName(words[1])
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: strings.TrimSuffix(typ.Kind, "Binding"), Name: words[len(words)-1]}
	switch typ.Kind {
	case "ClusterRole":
		return &rbacv1.ClusterRole{TypeMeta: typ, ObjectMeta: meta}
	case "Role":
		return &rbacv1.Role{TypeMeta: typ, ObjectMeta: meta}
	case "ClusterRoleBinding":
		return &rbacv1.ClusterRoleBinding{TypeMeta: typ, ObjectMeta: meta, RoleRef: role}
	case "RoleBinding":
		return &rbacv1.RoleBinding{TypeMeta: typ, ObjectMeta: meta, RoleRef: role}
	}
	panic("a default role has the unknown kind " + typ.Kind)
}

func addLine(obj kind.Object, p parts, words []string) {
	list := func(i int) []string {
		if i >= len(words) {
			return nil
		}
		return strings.Split(strings.ReplaceAll(words[i], `""`, ""), ",")
	}
	switch words[0] {
	case "allow":
		*p.rules = append(*p.rules, rbacv1.PolicyRule{Verbs: list(1), APIGroups: list(2), Resources: list(3), ResourceNames: list(4)})
	case "urls":
		*p.rules = append(*p.rules, rbacv1.PolicyRule{Verbs: list(1), NonResourceURLs: list(2)})
	case "label":
		obj.GetLabels()[words[1]] = "true"
	case "aggregate":
		*p.aggregation = &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{words[1]: "true"}}}}
	case rbacv1.UserKind, rbacv1.GroupKind:
		*p.subjects = append(*p.subjects, rbacv1.Subject{Kind: words[0], APIGroup: rbacv1.GroupName, Name: words[1]})
	case rbacv1.ServiceAccountKind:
		namespace, name := splitName(words[1])
		*p.subjects = append(*p.subjects, rbacv1.Subject{Kind: words[0], Namespace: namespace, Name: name})
	default:
		panic("a default role has the unknown word " + words[0])
	}
}

func splitName(s string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(s, "/"); ok {
		return namespace, name
	}
	return "", s
}

// parts points into any of the four kinds. What a kind lacks is nil.
type parts struct {
	resource    string
	rules       *[]rbacv1.PolicyRule
	aggregation **rbacv1.AggregationRule
	subjects    *[]rbacv1.Subject
	role        rbacv1.RoleRef
}

func partsOf(obj kind.Object) (p parts) {
	switch o := obj.(type) {
	case *rbacv1.ClusterRole:
		p = parts{resource: "clusterroles", rules: &o.Rules, aggregation: &o.AggregationRule}
	case *rbacv1.Role:
		p = parts{resource: "roles", rules: &o.Rules}
	case *rbacv1.ClusterRoleBinding:
		p = parts{resource: "clusterrolebindings", subjects: &o.Subjects, role: o.RoleRef}
	case *rbacv1.RoleBinding:
		p = parts{resource: "rolebindings", subjects: &o.Subjects, role: o.RoleRef}
	}
	return p
}
