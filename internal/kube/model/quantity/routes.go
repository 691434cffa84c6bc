package quantity

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A route is the part of a Go type that leads to quantities. A list has the route of its items.
type route struct {
	isQuantity bool
	values     *route // Of a map.
	fields     []step // Of a struct.
}

type step struct {
	name string // Empty for an embedded struct, whose fields JSON gives to its parent.
	to   *route
}

var routes sync.Map // By type.

// routeOf returns nil for a type that holds no quantity.
func routeOf(t reflect.Type) *route {
	known, found := routes.Load(t)
	if !found {
		known, _ = routes.LoadOrStore(t, explore(t, nil))
	}
	return known.(*route)
}

func explore(t reflect.Type, parents []reflect.Type) *route {
	switch k := t.Kind(); {
	case t == reflect.TypeFor[resource.Quantity]():
		return &route{isQuantity: true}
	case k == reflect.Pointer || k == reflect.Slice:
		return explore(t.Elem(), parents)
	case k == reflect.Map:
		if values := explore(t.Elem(), parents); values != nil {
			return &route{values: values}
		}
	case k == reflect.Struct && !slices.Contains(parents, t): // Only a CRD's schema is recursive, and it has none.
		var fields []step
		for field := range t.Fields() {
			if to := explore(field.Type, append(parents, t)); to != nil {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				fields = append(fields, step{name, to})
			}
		}
		if fields != nil {
			return &route{fields: fields}
		}
	}
	return nil
}

// member follows a name in JSON. It ignores case, as the most lenient decoder does.
func (r *route) member(name string) *route {
	for _, field := range r.fields {
		if field.name == "" {
			if to := field.to.member(name); to != nil {
				return to
			}
		} else if strings.EqualFold(field.name, name) {
			return field.to
		}
	}
	return r.values
}
