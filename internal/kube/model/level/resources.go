package level

import (
	_ "embed"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// resources has a line for each built-in resource: its group, version and name, a tab, and the levels that have it.
//
//go:embed resources.tsv
var resources string

// Resources returns the level's stable resources, which are served by default, and the beta ones that can be switched on.
func (l Level) Resources() (all []schema.GroupVersionResource) {
	for line := range strings.Lines(resources) {
		name, levels, _ := strings.Cut(line, "\t")
		if l.among(levels) {
			group, version := path.Split(path.Dir(name))
			all = append(all, schema.GroupVersionResource{Group: strings.TrimSuffix(group, "/"), Version: version, Resource: path.Base(name)})
		}
	}
	return all
}

// HasResource reports whether Resources lists a resource for the served level.
func HasResource(r schema.GroupVersionResource) bool {
	_, ok := Served().lookUp(resources, path.Join(r.Group, r.Version, r.Resource))
	return ok
}

// IsBeta reports whether a version is one that is served only when it is switched on.
func IsBeta(version string) bool { return strings.Contains(version, "beta") }
