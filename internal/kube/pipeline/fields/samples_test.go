package fields

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/must"
)

func parseYAML[T any](t testing.TB, text []byte) (v T) {
	t.Helper()
	if err := yaml.Unmarshal(text, &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func builtin[T kind.Object](gv schema.GroupVersion) *kind.Resource {
	return kind.Single(kind.Spec[T]{GroupVersion: gv})
}

func widgets(t testing.TB, edits ...func(*spec.Schema)) *kind.Resource {
	definitions := must.Get(level.Definitions("io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"))
	definitions["Widget"] = parseYAML[*spec.Schema](t, must.Get(os.ReadFile("testdata/widget.yaml")))
	for _, edit := range edits {
		edit(definitions["Widget"])
	}
	types := must.Get(managedfields.NewTypeConverter(definitions, false))
	return kind.Single(kind.Spec[*unstructured.Unstructured]{
		GroupVersion: schema.GroupVersion{Group: "example.com", Version: "v1"},
		Names:        kind.Names{Kind: "Widget"},
		Traits: kind.Traits{Custom: &kind.Custom{
			TypeConverter: func() (managedfields.TypeConverter, error) { return types, nil },
			PruneMerged:   func(kind.Object) error { return nil },
		}},
	})
}

// managers returns one that may take the quick way, and one that is the library alone.
func managers(res *kind.Resource, subresource string, ignores ...string) (ours, library *Manager) {
	ours = must.Get(NewManager(res, res.Stored(), subresource, ignores))
	return ours, &Manager{ours.objects, ours.library, func() *quick { return nil }}
}

// A dice makes JSON trees that fit a schema, from so few values that two trees overlap.
type dice struct {
	*rand.Rand
	schema *smd.Schema
}

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

func (d dice) roll(ref smd.TypeRef, depth int) any {
	if ref.NamedType != nil {
		switch *ref.NamedType {
		case "io.k8s.apimachinery.pkg.apis.meta.v1.Time", "io.k8s.apimachinery.pkg.apis.meta.v1.MicroTime":
			return pick[any](d, nil, "2020-01-01T00:00:00.000000Z", "2021-01-01T00:00:00.000000Z")
		case "io.k8s.apimachinery.pkg.api.resource.Quantity", "io.k8s.apimachinery.pkg.util.intstr.IntOrString":
			return pick[any](d, "1", "1000m", int64(2))
		}
	}
	atom, _ := d.schema.Resolve(ref)
	untyped := atom.Scalar != nil && atom.Map != nil
	switch {
	case depth > 1 && d.IntN(60) == 0:
		return nil
	case atom.Map != nil && (!untyped || depth < 5 && d.IntN(2) == 0):
		return d.rollMap(atom.Map, depth)
	case atom.List != nil && (!untyped || depth < 5 && d.IntN(4) == 0):
		list := []any{}
		for i := range d.IntN(4) {
			item := d.roll(atom.List.ElementType, depth+1)
			if fields, ok := item.(map[string]any); ok {
				d.addKeys(atom.List, fields, i)
			} else if _, ok := item.(string); ok {
				item = d.key(i)
			}
			list = append(list, item)
		}
		d.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		return list
	case *atom.Scalar == smd.Numeric:
		return pick[any](d, int64(0), int64(1), int64(10))
	case *atom.Scalar == smd.Boolean:
		return d.IntN(2) == 0
	}
	return pick(d, "", "YQ==", "Yg==")
}

// key is now and then that of another item.
func (d dice) key(i int) string { return []string{"a", "b<\"", "é", "a"}[i+d.IntN(30)/29] }

func (d dice) addKeys(list *smd.List, item map[string]any, i int) {
	atom, _ := d.schema.Resolve(list.ElementType)
	for _, name := range list.Keys {
		field, _ := atom.FindField(name)
		if scalar, _ := d.schema.Resolve(field.Type); *scalar.Scalar == smd.Numeric {
			item[name] = int64(9 + i)
		} else if field.Default == nil || field.Default == "" {
			item[name] = d.key(i)
		}
	}
}

func (d dice) rollMap(t *smd.Map, depth int) map[string]any {
	fields := map[string]smd.TypeRef{}
	for _, f := range t.Fields {
		fields[f.Name] = f.Type
	}
	delete(fields, "managedFields")
	if t.ElementType != (smd.TypeRef{}) {
		fields["a"], fields["b/c"] = t.ElementType, t.ElementType
	}
	out := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if depth == 0 && d.IntN(5) > 0 || d.IntN(len(fields)+depth) < 3 {
			out[name] = d.roll(fields[name], depth+1)
		}
	}
	return out
}

// cross returns a copy of base with some parts dropped, and some taken from other.
func (d dice) cross(base, other any, drops bool) any {
	switch base := base.(type) {
	case map[string]any:
		from, _ := other.(map[string]any)
		out := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(base)) {
			if !drops || d.IntN(25) > 0 {
				out[name] = d.cross(base[name], from[name], drops)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(from)) {
			if _, taken := base[name]; (drops || !taken) && d.IntN(5) == 0 {
				out[name] = runtime.DeepCopyJSONValue(from[name])
			}
		}
		return out
	case []any:
		out := []any{}
		for _, item := range base {
			out = append(out, d.cross(item, nil, drops))
		}
		return out
	case bool:
		return base != (d.IntN(4) == 0)
	case string:
		if base == "YQ==" && d.IntN(4) == 0 {
			return "Yg=="
		}
	}
	return base
}
