package main

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// roleFiles hold the default roles and bindings under a release's default gates. Its own tests keep them true.
var roleFiles = []string{"cluster-roles", "controller-roles", "namespace-roles", "cluster-role-bindings", "controller-role-bindings", "namespace-role-bindings"}

// roleOrBinding has the fields of all four kinds.
type roleOrBinding struct {
	Kind            string                  `json:"kind"`
	Metadata        metav1.ObjectMeta       `json:"metadata"`
	Rules           []rbacv1.PolicyRule     `json:"rules"`
	AggregationRule *rbacv1.AggregationRule `json:"aggregationRule"`
	RoleRef         rbacv1.RoleRef          `json:"roleRef"`
	Subjects        []rbacv1.Subject        `json:"subjects"`
}

// roles returns the default roles and bindings in the form that level.DefaultRoles describes.
func (r release) roles() (map[string]string, error) {
	found := map[string]string{}
	for _, file := range roleFiles {
		text, err := r.read("kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy/testdata/" + file + ".yaml")
		if err != nil {
			return nil, err
		}
		var list struct{ Items []roleOrBinding }
		if err := yaml.Unmarshal([]byte(text), &list); err != nil {
			return nil, fmt.Errorf("%s of %s: %w", file, r.level(), err)
		}
		for _, item := range list.Items {
			found[words(item.Kind, path.Join(item.Metadata.Namespace, item.Metadata.Name), item.RoleRef.Name)] = strings.Join(item.parts(), "\t")
		}
	}
	return found, nil
}

func (o roleOrBinding) parts() (parts []string) {
	for _, key := range slices.Sorted(maps.Keys(o.Metadata.Labels)) {
		if key != "kubernetes.io/bootstrapping" {
			parts = append(parts, words("label", key))
		}
	}
	if o.AggregationRule != nil {
		parts = append(parts, words("aggregate", slices.Collect(maps.Keys(o.AggregationRule.ClusterRoleSelectors[0].MatchLabels))[0]))
	}
	for _, rule := range o.Rules {
		if rule.NonResourceURLs != nil {
			parts = append(parts, words("urls", commas(rule.Verbs), commas(rule.NonResourceURLs)))
		} else {
			parts = append(parts, words("allow", commas(rule.Verbs), commas(rule.APIGroups), commas(rule.Resources), commas(rule.ResourceNames)))
		}
	}
	for _, subject := range o.Subjects {
		parts = append(parts, words(subject.Kind, path.Join(subject.Namespace, subject.Name)))
	}
	return parts
}

func words(all ...string) string { return strings.TrimSpace(strings.Join(all, " ")) }

func commas(list []string) string {
	var quoted []string
	for _, each := range list {
		quoted = append(quoted, cmp.Or(each, `""`))
	}
	return strings.Join(quoted, ",")
}
