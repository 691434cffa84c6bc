package builtin

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// part returns a top-level field of an object. Generic code has no other way to name Spec and Status.
func part(obj kind.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

// isNil tells generic code that there is no old object.
func isNil[T kind.Object](obj T) bool { return reflect.ValueOf(obj).IsNil() }

// keepStatus is the Prepare of a kind with a status subresource: a create has no status, and an update keeps the old one.
func keepStatus[T kind.Object](_ *kind.Request, obj, old T) {
	if isNil(old) {
		part(obj, "Status").SetZero()
		return
	}
	part(obj, "Status").Set(part(old, "Status"))
}

// keepSpec is the Prepare of the usual status subresource.
func keepSpec[T kind.Object](_ *kind.Request, obj, old T) {
	part(obj, "Spec").Set(part(old, "Spec"))
}

// keepSpecAndMetadata is the Prepare of a status subresource that can't change labels, annotations or owners either.
func keepSpecAndMetadata[T kind.Object](r *kind.Request, obj, old T) {
	keepSpec(r, obj, old)
	metav1.ResetObjectMetaForStatus(obj, old)
}

// specChanged is the usual Generation.
func specChanged[T kind.Object](obj, old T) bool {
	return !same(part(obj, "Spec").Addr().Interface(), part(old, "Spec").Addr().Interface())
}

// same compares as the API does: quantities by value, and an empty list like a missing one.
func same[V any](a, b V) bool { return equality.Semantic.DeepEqual(a, b) }

// rulesWithStatus are the usual rules of a kind whose status is written through its subresource.
func rulesWithStatus[T kind.Object](validate func(e *kind.Errors, obj, old T), warn func(obj, old T) []string) kind.Rules[T] {
	return kind.Rules[T]{Prepare: keepStatus[T], Validate: validate, Warn: warn, Ignores: []string{"status"}}
}

// statusView is the usual status subresource, which keeps the spec. validate may be nil.
func statusView[T kind.Object](validate func(e *kind.Errors, obj, old T)) kind.Subresource {
	return kind.View("status", kind.Rules[T]{Prepare: keepSpec[T], Validate: validate, Ignores: []string{"spec"}})
}

// strictStatusView is a status subresource that keeps the metadata too.
func strictStatusView[T kind.Object](validate func(e *kind.Errors, obj, old T)) kind.Subresource {
	return kind.View("status", kind.Rules[T]{Prepare: keepSpecAndMetadata[T], Validate: validate, Ignores: []string{"metadata", "spec"}})
}

// storedUnder is kind.Single for a resource whose folder in the store isn't its plural.
func storedUnder[T kind.Object](prefix string, s kind.Spec[T]) *kind.Resource {
	r := kind.Single(s)
	r.Prefix = prefix
	return r
}

// forbidField is how a Guard refuses one field, which kube-apiserver does as part of its validation.
func forbidField(obj kind.Object, at *field.Path, detail string) error {
	return apierrors.NewInvalid(obj.GetObjectKind().GroupVersionKind().GroupKind(), obj.GetName(), field.ErrorList{field.Forbidden(at, detail)})
}
