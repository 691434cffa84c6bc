package rest_test

import (
	"bytes"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/must"
)

// The metadata that is cut out of cached protobuf is what decoding and encoding would give.
func TestPartialMetadataEqualsDecoding(t *testing.T) {
	filler := newFiller()
	for _, k := range protobufKinds {
		obj := k.New()
		filler.Fill(obj)
		item := codec.Item{Raw: must.Get(codec.Marshal(obj, codec.Protobuf)), Format: codec.Protobuf, Kind: k}
		quick, decoded := must.Get(item.Partial(metav1.SchemeGroupVersion)), must.Get(item.Metadata())
		if quick.Object != nil {
			t.Errorf("%s was decoded", k.GVK())
		}
		decoded.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
		for _, format := range []codec.Format{codec.JSON, codec.Protobuf} {
			if got, want := must.Get(quick.AppendDocument(nil, format)), must.Get(codec.Encode(decoded, format)); !bytes.Equal(got, want) {
				t.Errorf("%s in %s:\n got %q\nwant %q", k.GVK(), format, got, want)
			}
		}
	}
}
