package fields

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/quantity"
)

// builtinTypes holds the schema of each built-in Go type that has been written.
var builtinTypes sync.Map

func typesOf(k *kind.Kind) (managedfields.TypeConverter, error) {
	if k.Custom != nil {
		return k.Custom.TypeConverter()
	}
	load, ok := builtinTypes.Load(k.GVK())
	if !ok {
		load, _ = builtinTypes.LoadOrStore(k.GVK(), sync.OnceValues(func() (managedfields.TypeConverter, error) { return loadTypes(k) }))
	}
	return load.(func() (managedfields.TypeConverter, error))()
}

func loadTypes(k *kind.Kind) (managedfields.TypeConverter, error) {
	name := level.Name(reflect.TypeOf(k.New()).Elem())
	if !level.Has(name) {
		return nil, notServed(k.GVK())
	}
	definitions, err := level.Definitions(name)
	if err != nil {
		return nil, err
	}
	// The converter finds a type by this extension, and a descriptor may serve a Go type under another name.
	definitions[name].AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": k.Group, "version": k.Version, "kind": k.Kind}})
	return managedfields.NewTypeConverter(definitions, false)
}

// notServed is the error on which the library forgets the managers of a version.
func notServed(gvk schema.GroupVersionKind) error {
	return runtime.NewNotRegisteredErrForKind("fields", gvk)
}

// objects gives the library what it takes from a scheme: it makes, types, converts and defaults a resource's objects.
type objects struct {
	resource *kind.Resource
	kind     *kind.Kind
}

func (o objects) empty() kind.Object {
	obj := o.kind.New()
	obj.GetObjectKind().SetGroupVersionKind(o.kind.GVK())
	return obj
}

func (o objects) New(schema.GroupVersionKind) (runtime.Object, error) { return o.empty(), nil }

func (o objects) Default(obj runtime.Object) {
	if o.kind.Default != nil {
		o.kind.Default(obj.(kind.Object))
	}
}

func (o objects) version(gv schema.GroupVersion) (*kind.Kind, error) {
	if gv == o.kind.GroupVersion {
		return o.kind, nil
	}
	// Like kube-apiserver, forget those who wrote an Event through its other group.
	if k := o.resource.Version(gv); k != nil && gv.Group == o.kind.Group && (k.Custom != nil || !k.Unserved) {
		return k, nil
	}
	return nil, notServed(gv.WithKind(o.kind.Kind))
}

func (o objects) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	k, err := o.version(obj.GetObjectKind().GroupVersionKind().GroupVersion())
	if err != nil {
		return nil, err
	}
	types, err := typesOf(k)
	if err != nil {
		return nil, err
	}
	if reshaped := level.Reshape(obj); reshaped != nil {
		text, err := jsonv1.Marshal(reshaped)
		if err != nil {
			return nil, err
		}
		content := &unstructured.Unstructured{}
		if err := content.UnmarshalJSON(text); err != nil {
			return nil, err
		}
		obj = content
	}
	return types.ObjectToTyped(obj, options...)
}

// TypedToObject returns an object that shares nothing with value.
func (o objects) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	content, ok := value.AsValue().Unstructured().(map[string]any)
	if !ok {
		return nil, errors.New("the merged value is not an object")
	}
	obj := &unstructured.Unstructured{Object: content}
	k, err := o.version(obj.GroupVersionKind().GroupVersion())
	if err != nil {
		return nil, err
	}
	return o.decode(obj, k)
}

// classic is as lenient as kube-apiserver with wrapped base64 and stray bytes, and gives a field that keeps raw JSON the same bytes.
var classic = jsonv2.JoinOptions(jsonv1.ParseBytesWithLooseRFC4648(true), jsontext.AllowInvalidUTF8(true), jsonv2.Deterministic(true), jsontext.EscapeForHTML(true))

// decode goes through JSON, whose errors name the field and which refuses a number that overflows.
func (o objects) decode(content *unstructured.Unstructured, k *kind.Kind) (kind.Object, error) {
	if k.Custom != nil {
		obj := content.DeepCopy()
		return obj, k.Custom.PruneMerged(obj)
	}
	obj := k.New()
	if err := quantity.CheckTree(content.Object, reflect.TypeOf(obj)); err != nil {
		return nil, err
	}
	encoded, err := jsonv2.Marshal(content.Object, classic)
	if err != nil {
		return nil, err
	}
	if err := jsonv2.Unmarshal(encoded, obj, classic); err != nil {
		return nil, err
	}
	if k.Prune != nil {
		if _, err := k.Prune(obj); err != nil {
			return nil, err
		}
	}
	return obj, input.CheckEncodable(obj)
}

func (o objects) ConvertToVersion(obj runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	gv, ok := target.(schema.GroupVersion)
	if !ok {
		return nil, fmt.Errorf("cannot convert to %s", target.Identifier())
	}
	k, err := o.version(gv)
	if err != nil {
		return nil, err
	}
	// As on kube-apiserver, a field that the other version's schema lacks stays, and fails an apply.
	return o.resource.InUnpruned(context.Background(), obj.(kind.Object), k)
}

func (objects) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (objects) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}
