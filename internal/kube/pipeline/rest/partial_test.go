package rest_test

import (
	"bytes"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/must"
)

// The metadata that is cut out of a cached object is what decoding and encoding would give.
func TestPartialMetadataEqualsDecoding(t *testing.T) {
	filler := newFiller()
	for _, k := range protobufKinds {
		obj := k.New()
		filler.Fill(obj)
		formats := []codec.Format{codec.JSON, codec.Protobuf}
		for _, cached := range formats {
			item := codec.Encoded(must.Get(codec.Marshal(obj, cached)), cached, k)
			quick, decoded := must.Get(item.Partial(metav1.SchemeGroupVersion)), must.Get(item.Metadata())
			if quick.Object != nil {
				t.Errorf("%s was decoded", k.GVK())
			}
			decoded.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
			for _, format := range formats {
				if got, want := must.Get(quick.AppendDocument(nil, format)), must.Get(codec.Encode(decoded, format)); !bytes.Equal(got, want) {
					t.Errorf("%s from %s in %s:\n got %q\nwant %q", k.GVK(), cached, format, got, want)
				}
			}
		}
	}
}
