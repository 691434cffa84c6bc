package kind

import (
	"cmp"
	"reflect"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Define completes a description and hides its Go type from the pipeline.
func Define[T Object](s Spec[T]) *Kind {
	k := &Kind{
		GroupVersion: s.GroupVersion,
		Names:        s.Names,
		Rules:        s.erase(),
		Deletion:     eraseDeletion(s.Deletion),
		Traits:       s.Traits,
		Default:      eraseVisit(s.Default),
		Fields:       make(map[string]func(Object) string, len(s.Fields)),
		Table:        Table[Object]{Columns: s.Table.Columns, Row: eraseGet(s.Table.Row), ListRow: s.Table.ListRow, Reads: s.Table.Reads},
		Subresources: s.Subresources,
	}
	goType := reflect.TypeFor[T]().Elem()
	k.Kind = cmp.Or(k.Kind, goType.Name())
	k.ListKind = cmp.Or(k.ListKind, k.Kind+"List")
	k.Singular = cmp.Or(k.Singular, strings.ToLower(k.Kind))
	k.New = func() Object { return reflect.New(goType).Interface().(Object) }
	if s.New != nil {
		k.New = func() Object { return s.New() }
	}
	if s.Prune != nil {
		k.Prune = func(obj Object) ([]string, error) { return s.Prune(obj.(T)) }
	}
	if s.Generation != nil {
		k.Generation = func(obj, old Object) bool { return s.Generation(obj.(T), old.(T)) }
	}
	if s.Reserve != nil {
		k.Reserve = func(r *Request, obj, old Object) (func(Outcome), error) { return s.Reserve(r, obj.(T), orNil[T](old)) }
	}
	if s.Answer != nil {
		k.Answer = func(r *Request, obj Object) (runtime.Object, error) { return s.Answer(r, obj.(T)) }
	}
	if s.Compute != nil {
		k.Compute, k.Verbs = eraseCompute(s.Compute), []string{"get", "list"}
	}
	for name, get := range s.Fields {
		k.Fields[name] = eraseGet(get)
	}
	if k.Table.Row == nil {
		k.Table = Columns(Name[Object](), CreatedAt[Object]()).Reading()
	}
	if k.ValidName == nil {
		k.ValidName = apivalidation.NameIsDNSSubdomain
	}
	if k.Verbs == nil {
		k.Verbs = []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
		if k.Answer != nil {
			k.Verbs = []string{"create"}
		}
	}
	return k
}

func (s Rules[T]) erase() Rules[Object] {
	rules := Rules[Object]{Ignores: s.Ignores, SkipsFinalizerNames: s.SkipsFinalizerNames}
	if s.Guard != nil {
		rules.Guard = func(r *Request, obj, old Object) error { return s.Guard(r, obj.(T), orNil[T](old)) }
	}
	if s.Prepare != nil {
		rules.Prepare = func(r *Request, obj, old Object) { s.Prepare(r, obj.(T), orNil[T](old)) }
	}
	if s.Validate != nil {
		rules.Validate = func(e *Errors, obj, old Object) { s.Validate(e, obj.(T), orNil[T](old)) }
	}
	if s.Warn != nil {
		rules.Warn = func(obj, old Object) []string { return s.Warn(obj.(T), orNil[T](old)) }
	}
	return rules
}

func eraseDeletion[T Object](s Deletion[T]) Deletion[Object] {
	d := Deletion[Object]{Refuse: eraseGet(s.Refuse), Terminate: eraseVisit(s.Terminate), Held: eraseGet(s.Held)}
	if s.GracePeriod != nil {
		d.GracePeriod = func(obj Object, options *metav1.DeleteOptions) bool { return s.GracePeriod(obj.(T), options) }
	}
	if s.Release != nil {
		d.Release = func(r *Request, obj Object) { s.Release(r, obj.(T)) }
	}
	return d
}

func eraseCompute[T Object](compute func(*Request) ([]T, error)) func(*Request) ([]Object, error) {
	return func(r *Request) ([]Object, error) {
		typed, err := compute(r)
		objects := make([]Object, len(typed))
		for i, obj := range typed {
			objects[i] = obj
		}
		return objects, err
	}
}

func eraseVisit[T Object](visit func(T)) func(Object) {
	if visit == nil {
		return nil
	}
	return func(obj Object) { visit(obj.(T)) }
}

func eraseGet[T Object, V any](get func(T) V) func(Object) V {
	if get == nil {
		return nil
	}
	return func(obj Object) V { return get(obj.(T)) }
}

// orNil turns a missing object into a nil pointer of its type.
func orNil[T Object](obj Object) T {
	typed, _ := obj.(T)
	return typed
}
