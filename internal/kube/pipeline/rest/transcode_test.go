package rest_test

import (
	"bytes"
	"math/rand"
	"reflect"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/randfill"

	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/kinds/crd"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/must"
)

func newFiller() *randfill.Filler {
	texts := []string{`{"f:a":{}}`, `{ "f:<b>": {} }`, `{"k:{\"name\":\"é\"}":{}}`}
	return fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), serializer.NewCodecFactory(runtime.NewScheme())).
		NilChance(0.3).NumElements(0, 2).MaxDepth(14).Funcs(
		func(f *metav1.ManagedFieldsEntry, c randfill.Continue) {
			f.Manager, f.FieldsV1 = c.String(0), metav1.NewFieldsV1(texts[c.Intn(len(texts))])
		},
		func(r *runtime.RawExtension, c randfill.Continue) { r.Raw = []byte(texts[c.Intn(len(texts))]) },
		func(j *apiextensionsv1.JSON, c randfill.Continue) { j.Raw = []byte(texts[c.Intn(len(texts))]) },
	)
}

// protobufKinds yields the kinds that are stored as protobuf.
func protobufKinds(yield func(*kind.Resource, *kind.Kind) bool) {
	for _, resource := range append(builtin.Resources(builtin.Config{}), crd.New(crd.Config{}).Resource()) {
		for _, k := range resource.Versions {
			if !resource.JSON && k.Answer == nil && !k.Unserved && !yield(resource, k) {
				return
			}
		}
	}
}

// The JSON that is made straight from cached protobuf is what decoding and encoding would give.
func TestTranscodingEqualsDecoding(t *testing.T) {
	filler := newFiller()
	for _, k := range protobufKinds {
		// Defaults play no part here.
		bare := new(*k)
		bare.Default = nil
		for range 15 {
			obj := k.New()
			filler.Fill(obj)
			compareTranscoding(t, bare, obj)
		}
	}
}

// Decoding would run the kind's defaults, so a count of those tells which way an item took.
func TestNearlyEveryKindIsTranscoded(t *testing.T) {
	var decoded []string
	for _, k := range protobufKinds {
		counted := new(*k)
		counted.Default = func(kind.Object) { decoded = append(decoded, k.Kind) }
		item := codec.Encoded(must.Get(codec.Marshal(k.New(), codec.Protobuf)), codec.Protobuf, counted)
		must.Get(item.Append(nil, codec.JSON))
	}
	slices.Sort(decoded)
	if want := []string{"CSINode", "ResourceSlice", "StatefulSet"}; !slices.Equal(slices.Compact(decoded), want) {
		t.Errorf("these kinds are decoded on their way to JSON: %v, want %v", decoded, want)
	}
}

// The glance at an encoded object finds what decoding it would, in both encodings.
func TestLifecycleEqualDecoding(t *testing.T) {
	filler := newFiller()
	for _, k := range protobufKinds {
		for range 10 {
			obj := k.New()
			filler.Fill(obj)
			for _, format := range []codec.Format{codec.Protobuf, codec.JSON} {
				item := codec.Encoded(must.Get(codec.Marshal(obj, format)), format, k)
				m := must.Get(item.Metadata())
				want := kind.Lifecycle{UID: m.UID, Deleting: m.DeletionTimestamp != nil, Finalizers: m.Finalizers, Owners: m.OwnerReferences}
				if got, err := item.Lifecycle(); err != nil || !reflect.DeepEqual(got, want) {
					t.Fatalf("%s in %s: got %+v and %v, want %+v", k.GVK(), format, got, err, want)
				}
			}
		}
	}
}

func TestTranscodingOfSchemaUnions(t *testing.T) {
	k := new(*crd.New(crd.Config{}).Resource().Stored())
	k.Default = nil
	for _, schema := range []*apiextensionsv1.JSONSchemaProps{nil, {}, {Type: "string", Description: "<é>"}} {
		for _, list := range [][]apiextensionsv1.JSONSchemaProps{nil, {{}}, {{Type: "object"}, {Type: "array"}}} {
			root := &apiextensionsv1.JSONSchemaProps{
				Items:                &apiextensionsv1.JSONSchemaPropsOrArray{Schema: schema, JSONSchemas: list},
				AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Schema: schema, Allows: list != nil},
			}
			versions := []apiextensionsv1.CustomResourceDefinitionVersion{{Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root}}}
			compareTranscoding(t, k, &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{Versions: versions}})
		}
	}
}

func compareTranscoding(t *testing.T, k *kind.Kind, obj kind.Object) {
	t.Helper()
	must := func(data []byte, err error) []byte {
		t.Helper()
		if err != nil {
			t.Fatalf("%s: %v", k.GVK(), err)
		}
		return data
	}
	item := codec.Encoded(must(codec.Marshal(obj, codec.Protobuf)), codec.Protobuf, k)
	decoded, err := item.Decode()
	slow := codec.Item{Object: decoded}
	must(nil, err)
	if got, want := must(item.Append(nil, codec.JSON)), must(slow.Append(nil, codec.JSON)); !bytes.Equal(got, want) {
		t.Fatalf("%s:\n got %s\nwant %s", k.GVK(), got, want)
	}
	if got, want := must(item.AppendListed(nil)), must(slow.AppendListed(nil)); !bytes.Equal(got, want) {
		t.Fatalf("%s in a list:\n got %s\nwant %s", k.GVK(), got, want)
	}
}
