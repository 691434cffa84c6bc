package crd

import (
	"slices"
	"strings"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// definitionTable is how kubectl lists CRDs.
func definitionTable() kind.Table[*crd] {
	if !level.AtLeast(37) {
		return kind.Columns(kind.Name[*crd](), kind.CreatedAt[*crd]()).Reading()
	}
	return kind.Columns(
		kind.Name[*crd](),
		kind.Text("Scope", func(obj *crd) string { return string(obj.Spec.Scope) }).About("Cluster/Namespaced"),
		kind.Text("Versions", servedVersionsText).About("Served versions"),
		kind.CreatedAt[*crd](),
		kind.Text("Group", func(obj *crd) string { return obj.Spec.Group }).About("API group").Wide(),
		kind.Text("Kind", func(obj *crd) string { return obj.Spec.Names.Kind }).About("CustomResource kind").Wide(),
		kind.Text("ShortNames", func(obj *crd) string { return strings.Join(obj.Spec.Names.ShortNames, ",") }).About("Short names").Wide(),
		kind.Bool("Established", func(obj *crd) bool { return isTrue(obj, apiextv1.Established) }).About("Established status").Wide(),
	).Reading("spec.scope", "spec.group", "spec.names", "spec.versions.name", "spec.versions.served", "spec.versions.storage", "status.conditions")
}

func servedVersionsText(obj *crd) string {
	var names []string
	for _, v := range obj.Spec.Versions {
		if v.Served && v.Storage {
			names = append(names, v.Name+"(storage)")
		} else if v.Served {
			names = append(names, v.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}
