package codec

import (
	"bytes"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/protofield"
)

// An Item is an object on its way to a client: either Object, or the bytes that Marshal gives for one.
// Those are sent as they are to a client that wants their Format.
type Item struct {
	Object runtime.Object

	Format Format
	Kind   *kind.Kind
	raw    []byte // less the cuts
	cuts   []cut
}

// Encoded returns the item whose bytes Marshal gave.
func Encoded(raw []byte, format Format, k *kind.Kind) Item {
	return Item{Format: format, Kind: k, raw: raw}
}

// Is reports whether the item is encoded in that format.
func (it Item) Is(format Format) bool { return it.Object == nil && it.Format == format }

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
	raw, room := it.whole()
	defer room.release()
	err := unmarshal(raw, it.Format, obj)
	obj.GetObjectKind().SetGroupVersionKind(it.Kind.GVK())
	// Protobuf has no place for the type of an embedded object, such as a StatefulSet's claim templates.
	if it.Format == Protobuf && it.Kind.Default != nil {
		it.Kind.Default(obj)
	}
	return obj, err
}

// Bytes returns what Marshal would. The caller must not change them.
func (it Item) Bytes(format Format) ([]byte, error) {
	if it.Is(format) && it.cuts == nil {
		return it.raw, nil
	}
	if it.Is(format) {
		return it.appendWhole(make([]byte, 0, it.Size())), nil
	}
	if l := it.layout(); l != nil {
		return it.transcode(make([]byte, 0, 2*it.Size()), l, true)
	}
	obj, err := it.Decode()
	if err != nil {
		return nil, err
	}
	return Marshal(obj, format)
}

// Encodes reports whether the item's bytes are what Marshal gives for obj.
func (it Item) Encodes(obj runtime.Object) (bool, error) {
	if m, ok := obj.(interface{ Size() int }); ok && it.Format == Protobuf && m.Size() != it.Size() {
		return false, nil
	}
	raw, err := Marshal(obj, it.Format)
	own, room := it.whole()
	defer room.release()
	return err == nil && bytes.Equal(raw, own), err
}

// Append appends what Marshal would give.
func (it Item) Append(buf []byte, format Format) ([]byte, error) {
	if it.Is(format) {
		return it.appendWhole(buf), nil
	}
	if l := it.layout(); l != nil {
		return it.transcode(buf, l, true)
	}
	raw, err := it.Bytes(format)
	return append(buf, raw...), err
}

// AppendListed appends the item as an element of a JSON list, where built-in kinds don't repeat their type.
func (it Item) AppendListed(buf []byte) ([]byte, error) {
	if l := it.layout(); l != nil {
		return it.transcode(buf, l, false)
	}
	start := len(buf)
	buf, err := it.Append(buf, JSON)
	if err != nil || it.Kind != nil && it.Kind.Custom != nil {
		return buf, err
	}
	if rest, ok := bytes.CutPrefix(buf[start:], []byte(it.typeMembers()+",")); ok { // Structs begin with their kind.
		buf = append(buf[:start+len("{")], rest...)
	}
	return buf, nil
}

// In returns the item encoded in a format.
func (it Item) In(format Format) (Item, error) {
	if it.Is(format) {
		return it, nil
	}
	raw, err := it.Bytes(format)
	return Encoded(raw, format, it.Kind), err
}

// typeMembers is the start of a built-in object's JSON.
func (it Item) typeMembers() string {
	apiVersion, kind := it.gvk().ToAPIVersionAndKind()
	return `{"kind":"` + kind + `","apiVersion":"` + apiVersion + `"`
}

// layout returns the way from the item's protobuf straight to JSON, or nil.
func (it Item) layout() *layout {
	if !it.Is(Protobuf) {
		return nil
	}
	return layoutOf(it.Kind)
}

func (it Item) transcode(buf []byte, l *layout, typed bool) ([]byte, error) {
	raw, room := it.whole()
	defer room.release()
	if !typed {
		return l.appendObject(buf, protofield.Value{Bytes: raw})
	}
	buf, err := l.appendMembers(append(buf, it.typeMembers()...), raw)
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
