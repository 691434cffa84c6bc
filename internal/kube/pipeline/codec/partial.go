package codec

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/protofield"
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

// Partial returns the item as a PartialObjectMetadata of that version.
// In protobuf that is the start of every object, so a cached one needn't be decoded.
func (it Item) Partial(version schema.GroupVersion) (Item, error) {
	k := partialKind(version)
	if it.Object == nil && it.Format == Protobuf {
		if first, rest, err := protofield.Next(it.Raw); err == nil && first.Number == metadataField {
			return Item{Raw: it.Raw[:len(it.Raw)-len(rest)], Format: Protobuf, Kind: k}, nil
		}
	}
	partial, err := it.Metadata()
	if err != nil {
		return Item{}, err
	}
	partial.SetGroupVersionKind(k.GVK())
	return Item{Object: partial}, nil
}
