package kind

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
)

// Normalize prunes and defaults an object that was just decoded, and returns the paths that it dropped.
func (s *Spec[T]) Normalize(obj T) (unknown []string, err error) {
	if s.Prune != nil {
		if unknown, err = s.Prune(obj); err != nil {
			return nil, err
		}
	}
	if s.Default != nil {
		s.Default(obj)
	}
	return unknown, nil
}

// Blank returns an empty object of a Go type.
func Blank[T Object]() Object { return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(Object) }

// Copy returns a deep copy.
func Copy[T runtime.Object](obj T) T { return obj.DeepCopyObject().(T) }

// Assign makes dst a shallow copy of src, which has the same Go type.
func Assign(dst, src runtime.Object) { reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(src).Elem()) }
