package rest_test

import (
	"bytes"
	"testing"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// The cache makes the written objects of these kinds ready without decoding them.
func TestReadingBackChangesNoDefault(t *testing.T) {
	filler := newFiller()
	for resource, k := range protobufKinds {
		if !resource.ReadsBackAlike {
			continue
		}
		for range 300 {
			obj := k.New()
			filler.Fill(obj)
			obj.GetObjectKind().SetGroupVersionKind(k.GVK())
			if _, err := k.Normalize(obj); err != nil {
				t.Fatal(err)
			}
			encode := func(obj kind.Object) []byte {
				encoded, err := codec.Encode(obj, codec.Protobuf)
				if err != nil {
					t.Fatal(err)
				}
				return encoded
			}
			read, _, err := codec.DecodeStored(encode(obj), resource)
			if err == nil {
				err = codec.AsRead(obj, k, resource)
			}
			if err != nil {
				t.Fatal(err)
			}
			if got, want := encode(obj), encode(read); !bytes.Equal(got, want) {
				t.Errorf("%s is another object when it is read back:\n got %q\nwant %q", k.GVK(), got, want)
				break
			}
		}
	}
}
