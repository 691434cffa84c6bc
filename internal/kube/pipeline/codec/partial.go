package codec

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// partialKinds holds the description of PartialObjectMetadata for each version of meta.k8s.io that has been asked for.
var partialKinds sync.Map

func partialKind(version schema.GroupVersion) *kind.Kind {
	k, found := partialKinds.Load(version)
	if !found {
		k, _ = partialKinds.LoadOrStore(version, kind.Define(kind.Spec[*metav1.PartialObjectMetadata]{GroupVersion: version}))
	}
	return k.(*kind.Kind)
}

// Partial returns the item as a PartialObjectMetadata of that version. An encoded item isn't decoded for that.
func (it Item) Partial(version schema.GroupVersion) (Item, error) {
	k := partialKind(version)
	switch {
	case it.Is(Protobuf): // The metadata is the start of every object.
		number, _, tagSize := protowire.ConsumeTag(it.raw)
		size, sizeSize := protowire.ConsumeVarint(it.raw[max(tagSize, 0):])
		if end := tagSize + sizeSize + int(size); number == metadataField && sizeSize > 0 && end <= it.Size() {
			it.Kind = k
			return it.head(end), nil
		}
	case it.Is(JSON):
		raw, room := it.whole()
		defer room.release()
		decoder, err := seekMetadata(raw)
		if err != nil {
			return Item{}, err
		}
		metadata, err := decoder.ReadValue()
		return Encoded(slices.Concat([]byte(Item{Kind: k}.typeMembers()+`,"metadata":`), metadata, []byte("}")), JSON, k), err
	}
	partial, err := it.Metadata()
	if err != nil {
		return Item{}, err
	}
	partial.SetGroupVersionKind(k.GVK())
	return Item{Object: partial}, nil
}
