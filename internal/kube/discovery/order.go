package discovery

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiversion "k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/kube/kind"
)

// priorities are those of the groups' APIServices. Order matters: kubectl gives an ambiguous name to the first group that has it.
var priorities = map[string]int{
	"":                             18000,
	"apiregistration.k8s.io":       18000,
	"apps":                         17800,
	"events.k8s.io":                17750,
	"authentication.k8s.io":        17700,
	"authorization.k8s.io":         17600,
	"autoscaling":                  17500,
	"batch":                        17400,
	"certificates.k8s.io":          17300,
	"networking.k8s.io":            17200,
	"policy":                       17100,
	"rbac.authorization.k8s.io":    17000,
	"storage.k8s.io":               16800,
	"admissionregistration.k8s.io": 16700,
	"apiextensions.k8s.io":         16700,
	"scheduling.k8s.io":            16600,
	"coordination.k8s.io":          16500,
	"node.k8s.io":                  16300,
	"discovery.k8s.io":             16200,
	"resource.k8s.io":              16200,
	"flowcontrol.apiserver.k8s.io": 16100,
}

const customPriority = 1000

func comparePriority(a, b string) int {
	return cmp.Or(priorities[b], customPriority) - cmp.Or(priorities[a], customPriority)
}

// compareClassic orders /apis, where a tie goes to the first name of an APIService, not of the group.
func compareClassic(a, b metav1.APIGroup) int {
	firstService := func(g metav1.APIGroup) string {
		return slices.MinFunc(g.Versions, func(a, b metav1.GroupVersionForDiscovery) int {
			return cmp.Compare(a.Version+".", b.Version+".")
		}).Version + "." + g.Name
	}
	return cmp.Or(comparePriority(a.Name, b.Name), cmp.Compare(firstService(a), firstService(b)))
}

// A group holds its versions, the preferred one first.
type group struct {
	name     string
	versions []version
}

// A version holds its resources by name.
type version struct {
	schema.GroupVersion
	resources []resource
}

type resource struct {
	*kind.Kind
	stored schema.GroupVersionKind
}

func groupsOf(catalog *kind.Catalog) []group {
	var all []resource
	for r, k := range catalog.Served {
		all = append(all, resource{k, r.Stored().GVK()})
	}
	slices.SortFunc(all, func(a, b resource) int {
		if a.Group != b.Group {
			return cmp.Or(comparePriority(a.Group, b.Group), cmp.Compare(a.Group, b.Group))
		}
		return cmp.Or(apiversion.CompareKubeAwareVersionStrings(b.Version, a.Version), cmp.Compare(a.Plural, b.Plural))
	})
	var groups []group
	for i, r := range all {
		if i == 0 || r.Group != all[i-1].Group {
			groups = append(groups, group{name: r.Group})
		}
		g := &groups[len(groups)-1]
		if i == 0 || r.GroupVersion != all[i-1].GroupVersion {
			g.versions = append(g.versions, version{GroupVersion: r.GroupVersion})
		}
		v := &g.versions[len(g.versions)-1]
		v.resources = append(v.resources, r)
	}
	return groups
}

func isTerminating(k *kind.Kind) bool {
	return k.Custom != nil && k.Custom.Terminating != nil && k.Custom.Terminating()
}

// verbs keeps kube-apiserver's order, which is sorted only for built-in kinds.
func (r resource) verbs() []string {
	switch {
	case isTerminating(r.Kind):
		return []string{"delete", "deletecollection", "get", "list", "watch"}
	case r.Custom != nil:
		return []string{"delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"}
	}
	return slices.Sorted(slices.Values(r.Verbs))
}

// subresources are sorted by name, except that a custom kind's status comes before its scale.
func (r resource) subresources() []kind.Subresource {
	sorted := slices.SortedFunc(slices.Values(r.Subresources), func(a, b kind.Subresource) int { return cmp.Compare(a.Name, b.Name) })
	if r.Custom != nil {
		slices.Reverse(sorted)
	}
	return sorted
}
