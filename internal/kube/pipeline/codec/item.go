package codec

import (
	"bytes"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/protofield"
)

// An Item is an object on its way to a client: either Object, or Raw as Marshal gives it.
// Raw is sent as it is to a client that wants its Format.
type Item struct {
	Object runtime.Object

	Raw    []byte
	Format Format
	Kind   *kind.Kind
}

func (it Item) gvk() schema.GroupVersionKind {
	if it.Object != nil {
		return it.Object.GetObjectKind().GroupVersionKind()
	}
	return it.Kind.GVK()
}

// Decode returns the item as an object.
func (it Item) Decode() (runtime.Object, error) {
	if it.Object != nil {
		return it.Object, nil
	}
	obj := it.Kind.New()
	err := unmarshal(it.Raw, it.Format, obj)
	obj.GetObjectKind().SetGroupVersionKind(it.Kind.GVK())
	// Protobuf has no place for the type of an embedded object, such as a StatefulSet's claim templates.
	if it.Format == Protobuf && it.Kind.Default != nil {
		it.Kind.Default(obj)
	}
	return obj, err
}

// Bytes returns what Marshal would. The caller must not change them.
func (it Item) Bytes(format Format) ([]byte, error) {
	if it.Object == nil && it.Format == format {
		return it.Raw, nil
	}
	if l := it.layout(); l != nil {
		return it.transcode(make([]byte, 0, 2*len(it.Raw)), l, true)
	}
	obj, err := it.Decode()
	if err != nil {
		return nil, err
	}
	return Marshal(obj, format)
}

// Encodes reports whether Raw is what Marshal gives for obj.
func (it Item) Encodes(obj runtime.Object) (bool, error) {
	if m, ok := obj.(interface{ Size() int }); ok && it.Format == Protobuf && m.Size() != len(it.Raw) {
		return false, nil
	}
	raw, err := Marshal(obj, it.Format)
	return err == nil && bytes.Equal(raw, it.Raw), err
}

// AppendJSON appends what Marshal would give.
func (it Item) AppendJSON(buf []byte) ([]byte, error) {
	if l := it.layout(); l != nil {
		return it.transcode(buf, l, true)
	}
	raw, err := it.Bytes(JSON)
	return append(buf, raw...), err
}

// AppendListed appends the item as an element of a JSON list, where built-in kinds don't repeat their type.
func (it Item) AppendListed(buf []byte) ([]byte, error) {
	if l := it.layout(); l != nil {
		return it.transcode(buf, l, false)
	}
	raw, err := it.Bytes(JSON)
	// Structs begin with their kind. Custom objects, whose keys are sorted, never do.
	if rest, ok := bytes.CutPrefix(raw, []byte(it.typeMembers()+",")); ok {
		return append(append(buf, '{'), rest...), err
	}
	return append(buf, raw...), err
}

// typeMembers is the start of a built-in object's JSON.
func (it Item) typeMembers() string {
	apiVersion, kind := it.gvk().ToAPIVersionAndKind()
	return `{"kind":"` + kind + `","apiVersion":"` + apiVersion + `"`
}

// layout returns the way from the item's protobuf straight to JSON, or nil.
func (it Item) layout() *layout {
	if it.Object != nil || it.Format != Protobuf {
		return nil
	}
	return layoutOf(it.Kind)
}

func (it Item) transcode(buf []byte, l *layout, typed bool) ([]byte, error) {
	if !typed {
		return l.appendObject(buf, protofield.Value{Bytes: it.Raw})
	}
	buf, err := l.appendMembers(append(buf, it.typeMembers()...), it.Raw)
	return append(buf, '}'), err
}

// Metadata decodes only the item's metadata.
func (it Item) Metadata() (*metav1.PartialObjectMetadata, error) {
	format := it.Format
	if it.Object != nil {
		format = JSON
	}
	raw, err := it.Bytes(format)
	if err != nil {
		return nil, err
	}
	partial := &metav1.PartialObjectMetadata{}
	err = unmarshal(raw, format, partial)
	partial.TypeMeta = metav1.TypeMeta{}
	return partial, err
}
