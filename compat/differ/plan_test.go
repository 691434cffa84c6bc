package differ

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/must"
)

// A probe is one request about a sample.
type probe struct {
	// step is create, update, a subresource, or one of get, table, select, apply and delete.
	step string
	// change, if set, makes the write a dry run.
	change change
	query  string
	// mutation says that the change is derived, and not one of the sample's own.
	mutation bool
	// name is unique within the sample.
	name string
}

// writes reports whether later probes depend on this one.
func (p probe) writes() bool {
	return p.change == nil && !slices.Contains([]string{"get", "table", "select", "apply"}, p.step)
}

// A plan is all that is asked about one sample, in order.
type plan struct {
	*sample
	resource
	probes  []probe
	written int
}

type resource struct {
	Name, Kind string
	Namespaced bool
	Verbs      []string
}

type groupVersion struct {
	resources []resource
	definitions
}

// A planner learns the kinds from Keelson, whose documents the schema tests hold equal to the reference's.
type planner struct {
	server    *server
	groups    map[string]groupVersion
	made, set map[string]bool
}

func newPlanner(keelson *server) *planner {
	return &planner{server: keelson, groups: map[string]groupVersion{}, made: map[string]bool{}, set: map[string]bool{}}
}

func root(apiVersion string) string {
	if apiVersion == "v1" {
		return "/api/v1"
	}
	return "/apis/" + apiVersion
}

func (p *planner) group(apiVersion string) groupVersion {
	if _, ok := p.groups[apiVersion]; !ok {
		var doc struct {
			Resources  []resource
			Components struct{ Schemas definitions }
		}
		must.Do(json.Unmarshal(p.server.send("GET", root(apiVersion), nil).Body, &doc))
		must.Do(json.Unmarshal(p.server.send("GET", "/openapi/v3"+root(apiVersion), nil).Body, &doc))
		for name, s := range doc.Components.Schemas {
			s.name = name
		}
		p.groups[apiVersion] = groupVersion{doc.Resources, doc.Components.Schemas}
	}
	return p.groups[apiVersion]
}

// everyKind are the changes of metadata whose rules differ from kind to kind.
var everyKind = []change{
	{"/metadata/name": "1a"}, {"/metadata/name": "a:b"}, {"/metadata/name": "a*53"}, {"/metadata/name": "a*254"},
	{"/metadata/name": nil, "/metadata/generateName": "a-"}, {"/metadata/name": nil, "/metadata/generateName": "A_"},
	{"/metadata/finalizers": []any{"a.io/b"}}, {"/metadata/resourceVersion": nil}, {"/metadata/resourceVersion": "1"},
	{"/apiVersion": nil, "/kind": nil}, {"/kind": "Other"}, {"/unknown": 1},
}

func (p *planner) plan(s *sample) *plan {
	apiVersion, kind := text(s.manifest, "/apiVersion"), text(s.manifest, "/kind")
	var group groupVersion
	pl := &plan{sample: s}
	if s.definition != nil {
		pl.resource = resource{text(s.definition, "/spec/names/plural"), kind, text(s.definition, "/spec/scope") == "Namespaced", nil}
	} else {
		group = p.group(apiVersion)
		pl.resource = group.resources[slices.IndexFunc(group.resources, func(r resource) bool { return r.Kind == kind && !strings.Contains(r.Name, "/") })]
	}
	own := s.own()
	mutate := func(step, scope string, part object) {
		m := &mutator{definitions: group.definitions, made: p.made, set: p.set, scope: fmt.Sprint(own, apiVersion, kind, scope), anew: own}
		if !s.unchanged {
			m.visitFields(place{}, part, m.resolve(group.of(apiVersion, kind)))
		}
		if !p.made[m.scope] && own && s.definition == nil {
			p.made[m.scope] = true
			m.changes = append(m.changes, metadataChanges(step, apiVersion)...)
		}
		if own && !s.unchanged {
			m.changes = append(m.changes, combinations(group.definitions, group.of(apiVersion, kind), part, s.try[step], s.id+step, *combined)...)
		}
		for _, c := range m.changes {
			pl.add(probe{step: step, change: c, mutation: true})
		}
		for _, c := range append([]change{{}}, s.try[step]...) {
			pl.add(probe{step: step, change: c})
		}
	}

	mutate("create", "/create", s.manifest)
	if s.dryOnly || len(pl.Verbs) == 1 {
		return pl
	}
	pl.add(probe{step: "apply"}, probe{step: "create"}, probe{step: "table"})
	for _, subresource := range s.subresources() {
		mutate(subresource, "/through/"+subresource, s.through[subresource])
		pl.add(probe{step: subresource}, probe{step: "table"})
		// Rules for a change of what is already there.
		for _, c := range s.try[subresource+" again"] {
			pl.add(probe{step: subresource, change: c})
		}
	}
	mutate("update", "/update", s.manifest)
	pl.add(probe{step: "update"}, probe{step: "get"}, probe{step: "apply"})
	if own {
		pl.addSelectors()
	}
	pl.add(probe{step: "delete"}, probe{step: "table"})
	return pl
}

func metadataChanges(step, apiVersion string) []change {
	if step != "create" && step != "update" {
		return []change{
			{"/metadata/labels": object{"c": "d"}, "/metadata/annotations": object{"c": "d"}}, {"/metadata/finalizers": []any{"a"}},
			{"/metadata/labels": object{"c ": "d"}}, {"/metadata/generation": 7}, {"/metadata/resourceVersion": nil}, {"/spec": nil}, {"/status": nil},
			{"/metadata/ownerReferences": []any{object{"apiVersion": "v1", "kind": "K", "name": "a", "uid": "u"}}},
		}
	}
	changes := slices.Clone(everyKind)
	if group, _, ok := strings.Cut(apiVersion, "/"); ok {
		changes = append(changes, change{"/apiVersion": group + "/v1beta1"})
	}
	return changes
}

func (s *sample) subresources() []string {
	statusFirst := strings.NewReplacer("status", "")
	return slices.SortedFunc(maps.Keys(s.through), func(a, b string) int { return cmp.Compare(statusFirst.Replace(a), statusFirst.Replace(b)) })
}

func (pl *plan) add(probes ...probe) {
	for _, p := range probes {
		if p.step == "table" && pl.tended() && (pl.Kind != "CustomResourceDefinition" || pl.written > 1) {
			continue // The cells show that status, and a CRD takes its time to go.
		}
		p.name = fmt.Sprintf("%d %s %s", pl.written, p.step, p.query)
		if p.writes() {
			pl.written++
		}
		if p.change != nil {
			p.name += string(encode(p.change))
		}
		pl.probes = append(pl.probes, p)
	}
}

// addSelectors selects the sample by each of its plain fields, and by the names that are no paths.
func (pl *plan) addSelectors() {
	selectors := []string{"source=c", "name=a", "spec.host=a", "metadata.namespace!=a", "status.successful=0", "reportingComponent=", "spec.nodeName="}
	var collect func(path string, value any)
	collect = func(path string, value any) {
		if fields, ok := value.(object); ok {
			for _, name := range slices.Sorted(maps.Keys(fields)) {
				collect(strings.TrimPrefix(path+"."+name, "."), fields[name])
			}
		} else if _, isList := value.([]any); !isList && strings.Count(path, ".") < 3 && len(fmt.Sprint(value)) < 64 {
			selectors = append(selectors, fmt.Sprint(path, "=", value))
		}
	}
	collect("", merged(pl.manifest, pl.through["status"]))
	for _, selector := range selectors {
		pl.add(probe{step: "select", query: url.QueryEscape(selector)})
	}
}
