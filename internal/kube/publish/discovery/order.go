package discovery

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	apiversion "k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// priorities are those of the groups' APIServices. Order matters: kubectl gives an ambiguous name to the first group that has it.
var priorities = map[string]int32{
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
	"storagemigration.k8s.io":      15800,
}

// versionPriorities are those of the built-in versions that don't have the usual one.
var versionPriorities = map[string]int32{
	"v1": 1, "autoscaling/v2": 30, "flowcontrol.apiserver.k8s.io/v1": 21, "resource.k8s.io/v1": 21,
	"admissionregistration.k8s.io/v1beta1": 12, "certificates.k8s.io/v1beta1": 9, "storagemigration.k8s.io/v1beta1": 9,
}

// Priorities are those of the APIService of a version that this server serves.
func Priorities(version schema.GroupVersion, custom bool) (ofGroup, ofVersion int32) {
	if custom {
		return 1000, 100
	}
	return priorities[version.Group], cmp.Or(versionPriorities[version.String()], 15)
}

// compareClassic orders /apis, where a tie goes to the first name of an APIService, not of the group.
func compareClassic(a, b group) int {
	firstService := func(g group) string {
		return slices.MinFunc(g.versions, func(a, b version) int { return cmp.Compare(a.Version+".", b.Version+".") }).Version + "." + g.name
	}
	if a.priority != b.priority {
		return cmp.Compare(b.priority, a.priority)
	}
	return cmp.Compare(firstService(a), firstService(b))
}

// A group holds its versions, the preferred one first.
type group struct {
	name     string
	priority int32
	versions []version
}

// A version holds its resources by name, unless another server has them.
type version struct {
	schema.GroupVersion
	groupPriority, priority int32
	resources               []resource
	delegation              *kind.Delegation
}

type resource struct {
	*kind.Kind
	stored schema.GroupVersionKind
}

func versionsOf(catalog *kind.Catalog) (versions []version) {
	served := map[schema.GroupVersion][]resource{}
	for r, k := range catalog.Served {
		stored := r.Stored().GVK()
		stored.Version = cmp.Or(r.StoredAs, stored.Version)
		served[k.GroupVersion] = append(served[k.GroupVersion], resource{k, stored})
	}
	for name, resources := range served {
		slices.SortFunc(resources, func(a, b resource) int { return cmp.Compare(a.Plural, b.Plural) })
		v := version{GroupVersion: name, resources: resources}
		v.groupPriority, v.priority = Priorities(name, !slices.ContainsFunc(resources, func(r resource) bool { return r.Custom == nil }))
		versions = append(versions, v)
	}
	for _, d := range catalog.Delegations {
		versions = append(versions, version{GroupVersion: d.GroupVersion, groupPriority: d.GroupPriority, priority: d.VersionPriority, delegation: &d})
	}
	return versions
}

func groupsOf(catalog *kind.Catalog) (groups []group) {
	versions := versionsOf(catalog)
	slices.SortFunc(versions, func(a, b version) int {
		if order := cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(b.priority, a.priority)); order != 0 {
			return order
		}
		return apiversion.CompareKubeAwareVersionStrings(b.Version, a.Version)
	})
	for i, v := range versions {
		if i == 0 || v.Group != versions[i-1].Group {
			groups = append(groups, group{name: v.Group})
		}
		g := &groups[len(groups)-1]
		g.priority, g.versions = max(g.priority, v.groupPriority), append(g.versions, v)
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(b.priority, a.priority) })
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
