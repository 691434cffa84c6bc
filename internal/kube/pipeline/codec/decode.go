package codec

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/quantity"
)

// Decode reads a client's document into obj, which is left with the apiVersion and kind that the
// document gave, if any. Doubts are the unknown and duplicate fields, for fieldValidation to judge.
func Decode(document []byte, format Format, obj runtime.Object) (strictErrs []error, err error) {
	if format == Protobuf {
		raw, gvk, err := openEnvelope(document)
		if err != nil {
			return nil, err
		}
		if err := input.CheckProtobuf(raw, reflect.TypeOf(obj)); err != nil {
			return nil, err
		}
		if err := unmarshal(raw, Protobuf, obj); err != nil {
			return nil, err
		}
		obj.GetObjectKind().SetGroupVersionKind(gvk)
		return nil, input.CheckEncodable(obj)
	}
	document, strictErrs, err = ToJSON(document, format)
	if err != nil {
		return nil, err
	}
	more, err := decodeJSON(document, obj)
	if err == nil {
		err = input.CheckEncodable(obj)
	}
	return append(strictErrs, more...), err
}

// ToJSON gives a client's JSON or YAML document as JSON that is within the limits.
func ToJSON(document []byte, format Format) (text []byte, strictErrs []error, err error) {
	text = bytes.TrimPrefix(document, []byte("\ufeff"))
	// Most of what is labelled YAML is JSON, which is many times cheaper to read as such.
	if format == YAML && !readsAsJSON(text) {
		if text, strictErrs, err = yamlToJSON(text); err != nil {
			return nil, nil, err
		}
	}
	return text, strictErrs, input.CheckDepth(text)
}

func decodeJSON(text []byte, obj runtime.Object) (strictErrs []error, err error) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		u.Object, strictErrs, err = DecodeTree(text)
		return strictErrs, err
	}
	if err := quantity.CheckJSON(text, reflect.TypeOf(obj)); err != nil {
		return nil, err
	}
	// The quick decoder takes only flawless input. The other words the flaws as clients know them.
	blank := obj.DeepCopyObject()
	if json.Unmarshal(text, blank, json.RejectUnknownMembers(true)) == nil {
		kind.Assign(obj, blank)
	} else if strictErrs, err = kjson.UnmarshalStrict(text, obj); err != nil {
		return nil, err
	}
	meta, ok := obj.GetObjectKind().(*metav1.TypeMeta)
	if !ok {
		return strictErrs, nil
	}
	if len(strictErrs) > 0 { // kube-apiserver also takes the type from "Kind" or "APIVersion".
		if err := jsonv1.Unmarshal(text, meta); err != nil {
			return nil, fmt.Errorf("couldn't get version/kind; json parse error: %w", err)
		}
	}
	_, err = schema.ParseGroupVersion(meta.APIVersion)
	return strictErrs, err
}

// unmarshal reads what Marshal wrote.
func unmarshal(raw []byte, format Format, obj runtime.Object) error {
	if format == Protobuf {
		m, ok := obj.(message)
		if !ok {
			return errors.New("this kind has no protobuf encoding")
		}
		return m.Unmarshal(raw)
	}
	if u, ok := obj.(*unstructured.Unstructured); ok {
		if u.Object = quickTree(raw); u.Object != nil {
			return nil
		}
		return kjson.UnmarshalCaseSensitivePreserveInts(raw, &u.Object)
	}
	return json.Unmarshal(raw, obj)
}

// DecodeStored reads a value from the store in whichever version and encoding it was written,
// then prunes and defaults it.
func DecodeStored(value []byte, resource *kind.Resource) (kind.Object, *kind.Kind, error) {
	item, err := Identify(value, resource)
	if err != nil {
		return nil, nil, err
	}
	decoded, err := item.Decode()
	if err != nil {
		return nil, nil, err
	}
	obj := decoded.(kind.Object)
	return obj, item.Kind, AsRead(obj, item.Kind, resource)
}

// AsRead does to an object of kind k what is done to all that comes from the store.
func AsRead(obj kind.Object, k *kind.Kind, resource *kind.Resource) error {
	if k.Custom != nil && k.Custom.Repair != nil {
		k.Custom.Repair(obj)
	}
	if resource.AfterRead != nil {
		resource.AfterRead(obj)
	}
	_, err := k.Normalize(obj)
	return err
}

// Identify finds the version and encoding of a value from the store, without decoding the object.
// Only one that is in a former version is decoded, to give it in the present one.
func Identify(value []byte, resource *kind.Resource) (item Item, err error) {
	var typeMeta metav1.TypeMeta
	switch {
	case bytes.HasPrefix(value, []byte("k8s:enc:")):
		return item, errors.New("it is encrypted: give --encryption-provider-config with its key")
	case bytes.HasPrefix(value, []byte(envelopeMagic)):
		raw, gvk, openErr := openStored(value)
		typeMeta.SetGroupVersionKind(gvk)
		item, err = Encoded(raw, Protobuf, nil), openErr
	default:
		item, err = Encoded(value, JSON, nil), json.Unmarshal(value, &typeMeta)
	}
	if err != nil {
		return item, err
	}
	if former := resource.FormerVersion(typeMeta.APIVersion); former != nil {
		return upgrade(item, former, resource.Stored())
	}
	if gv := typeMeta.GroupVersionKind().GroupVersion(); slices.Contains(resource.Earlier, gv.Version) {
		item.Kind = resource.Stored()
	} else if item.Kind = resource.Version(gv); item.Kind == nil {
		return item, fmt.Errorf("it is stored as %q, a version that %s doesn't have", typeMeta.APIVersion, resource.Stored().GroupResource())
	}
	return item, nil
}
