package fields

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// This file reads Go values as the JSON that they encode to, by the library's own rules.

// content returns what v encodes to: a struct, map, slice or scalar, or the zero Value for null.
func content(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch v.Kind() {
	case reflect.Map, reflect.Slice:
		if v.IsNil() {
			return reflect.Value{}
		}
	case reflect.Struct:
		switch v.Type() { // These are common, and slow the general way.
		case reflect.TypeFor[intstr.IntOrString]():
			either := v.Interface().(intstr.IntOrString)
			if either.Type == intstr.String {
				return reflect.ValueOf(either.StrVal)
			}
			return reflect.ValueOf(int64(either.IntVal))
		case reflect.TypeFor[metav1.MicroTime]():
			if t := v.Interface().(metav1.MicroTime); !t.IsZero() {
				return reflect.ValueOf(t.UTC().Format(metav1.RFC3339Micro))
			}
		}
		if entry := value.TypeReflectEntryOf(v.Type()); entry.CanConvertToUnstructured() {
			if converted, err := entry.ToUnstructured(v); err == nil {
				return content(reflect.ValueOf(converted))
			}
		}
	}
	return v
}

func isMap(v reflect.Value) bool    { return v.Kind() == reflect.Struct || v.Kind() == reflect.Map }
func isList(v reflect.Value) bool   { return v.Kind() == reflect.Slice }
func isScalar(v reflect.Value) bool { return v.IsValid() && !isMap(v) && !isList(v) }

// identical is a quick test: values that it tells apart may still encode alike.
func identical(a, b reflect.Value) bool {
	if a.CanAddr() && b.CanAddr() {
		a, b = a.Addr(), b.Addr() // Spares copying them.
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

func valueOf(v reflect.Value) value.Value {
	switch v = content(v); {
	case !v.IsValid():
		return value.NewValueInterface(nil)
	case v.Kind() == reflect.String:
		return value.NewValueInterface(v.String())
	case v.CanInt():
		return value.NewValueInterface(v.Int())
	}
	switch tree := v.Interface().(type) {
	case map[string]any, []any:
		return value.NewValueInterface(tree)
	}
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	wrapped, err := value.NewValueReflect(pointer.Interface())
	utilruntime.Must(err) // Only a type with an encoding of its own can fail, and content has encoded those.
	return wrapped
}

func structField(v reflect.Value, field *value.FieldCacheEntry) reflect.Value {
	if v.IsValid() {
		if v = field.GetFrom(v); !field.CanOmit(v) {
			return v
		}
	}
	return reflect.Value{}
}

func member(v reflect.Value, name string) reflect.Value {
	switch v.Kind() {
	case reflect.Struct:
		if field := value.TypeReflectEntryOf(v.Type()).Fields()[name]; field != nil {
			return structField(v, field)
		}
	case reflect.Map:
		if tree, ok := v.Interface().(map[string]any); ok && tree[name] != nil {
			return reflect.ValueOf(tree[name])
		}
		return v.MapIndex(reflect.ValueOf(name).Convert(v.Type().Key()))
	}
	return reflect.Value{}
}

func appendKeys(names []string, v reflect.Value) []string {
	if !v.IsValid() {
		return names
	}
	names = append(make([]string, 0, len(names)+v.Len()), names...)
	key := reflect.New(v.Type().Key()).Elem()
	for entries := v.MapRange(); entries.Next(); {
		key.SetIterKey(entries)
		names = append(names, key.String())
	}
	return names
}
