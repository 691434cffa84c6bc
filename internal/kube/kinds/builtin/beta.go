package builtin

import (
	"context"
	"encoding/json"
	"reflect"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/deprecation"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// withBeta is the resource of a kind that has, at some levels, a beta version of the same shape with the Go type B.
// The kind's rules and the server's own parts know only v1, even at a level that can't serve it yet.
func withBeta[B, T kind.Object](version string, s kind.Spec[T]) *kind.Resource {
	r := kind.Single(s)
	stable := r.Stored()
	beta := *stable
	beta.Version, stable.Unserved = version, !level.HasResource(stable.GVR())
	if !level.HasResource(beta.GVR()) {
		return r
	}
	beta.New = func() kind.Object { return reflect.New(reflect.TypeFor[B]().Elem()).Interface().(B) }
	example := beta.New()
	if example.GetObjectKind().SetGroupVersionKind(beta.GVK()); deprecation.IsDeprecated(example, 1, int(level.Served())) {
		beta.Deprecation = deprecation.WarningMessage(example)
	}
	view := stableView{stable}
	beta.Rules, beta.Table = view.rules(stable.Rules), tableThrough(stable.Table, view.of)
	if stable.Default != nil {
		beta.Default = func(obj kind.Object) { view.change(obj, stable.Default) }
	}
	if stable.Generation != nil {
		beta.Generation = func(obj, old kind.Object) bool { return stable.Generation(view.of(obj), view.of(old)) }
	}
	beta.Fields = map[string]func(kind.Object) string{}
	for name, get := range stable.Fields {
		beta.Fields[name] = func(obj kind.Object) string { return get(view.of(obj)) }
	}
	beta.Subresources = mapped(stable.Subresources, func(sub kind.Subresource) kind.Subresource {
		sub.Rules = new(view.rules(*sub.Rules))
		return sub
	})
	r.Versions = append(r.Versions, &beta)
	r.Convert = func(_ context.Context, obj kind.Object, to *kind.Kind) (kind.Object, error) {
		return recast(obj, to.New()), nil
	}
	return r
}

// recast replaces the content of into with that of an object of the same shape.
func recast(obj, into kind.Object) kind.Object {
	encoded, err := json.Marshal(obj)
	utilruntime.Must(err)
	reflect.ValueOf(into).Elem().SetZero()
	utilruntime.Must(json.Unmarshal(encoded, into))
	return into
}

// A stableView shows beta objects to the hooks of the stable version.
type stableView struct{ stable *kind.Kind }

func (v stableView) of(obj kind.Object) kind.Object {
	if obj == nil {
		return nil
	}
	return recast(obj, v.stable.New())
}

func (v stableView) change(obj kind.Object, edit func(kind.Object)) {
	seen := v.of(obj)
	edit(seen)
	recast(seen, obj)
}

func (v stableView) rules(stable kind.Rules[kind.Object]) kind.Rules[kind.Object] {
	rules := stable
	if stable.Guard != nil {
		rules.Guard = func(r *kind.Request, obj, old kind.Object) error { return stable.Guard(r, v.of(obj), v.of(old)) }
	}
	if stable.Prepare != nil {
		rules.Prepare = func(r *kind.Request, obj, old kind.Object) {
			v.change(obj, func(obj kind.Object) { stable.Prepare(r, obj, v.of(old)) })
		}
	}
	if stable.Validate != nil {
		rules.Validate = func(e *kind.Errors, obj, old kind.Object) { stable.Validate(e, v.of(obj), v.of(old)) }
	}
	if stable.Warn != nil {
		rules.Warn = func(obj, old kind.Object) []string { return stable.Warn(v.of(obj), v.of(old)) }
	}
	return rules
}
