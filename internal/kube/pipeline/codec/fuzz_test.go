package codec

import (
	"bytes"
	"math/rand"
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/randfill"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/must"
)

// sampleKinds have between them every sort of field that the API has.
var sampleKinds = []*kind.Kind{
	kind.Define(kind.Spec[*corev1.Pod]{GroupVersion: corev1.SchemeGroupVersion}),
	kind.Define(kind.Spec[*corev1.Service]{GroupVersion: corev1.SchemeGroupVersion}),
	kind.Define(kind.Spec[*corev1.Secret]{GroupVersion: corev1.SchemeGroupVersion}),
	kind.Define(kind.Spec[*corev1.Event]{GroupVersion: corev1.SchemeGroupVersion}),
	kind.Define(kind.Spec[*corev1.ResourceQuota]{GroupVersion: corev1.SchemeGroupVersion}),
	kind.Define(kind.Spec[*appsv1.ControllerRevision]{GroupVersion: appsv1.SchemeGroupVersion}),
	kind.Define(kind.Spec[*apiextv1.CustomResourceDefinition]{GroupVersion: apiextv1.SchemeGroupVersion}),
}

// Whatever protobuf is taken from a client can be served in every encoding, and the shortcuts read it as decoding does.
func FuzzProtobuf(f *testing.F) {
	const text = `{"f:a":[1,"é"]}`
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), serializer.NewCodecFactory(runtime.NewScheme())).NilChance(0.4).NumElements(0, 1).MaxDepth(12).Funcs(
		func(f *metav1.ManagedFieldsEntry, _ randfill.Continue) { f.FieldsV1 = metav1.NewFieldsV1(text) },
		func(r *runtime.RawExtension, _ randfill.Continue) { r.Raw = []byte(text) },
		func(j *apiextv1.JSON, _ randfill.Continue) { j.Raw = []byte(text) },
	)
	for i := range 6 * len(sampleKinds) {
		obj := sampleKinds[i%len(sampleKinds)].New()
		filler.Fill(obj)
		f.Add(uint8(i), must.Get(Marshal(obj, Protobuf)))
	}
	f.Fuzz(func(t *testing.T, which uint8, message []byte) {
		k := sampleKinds[int(which)%len(sampleKinds)]
		// These see only what the server wrote, but a damaged store must not end it.
		damaged := Encoded(message, Protobuf, k)
		_, _ = damaged.Append(nil, JSON)
		_, _ = damaged.Lifecycle()

		obj := k.New()
		if _, err := Decode(append(AppendEnvelopeHead(nil, k.GVK(), len(message)), message...), Protobuf, obj); err != nil {
			return
		}
		item := must.Get(Identify(must.Get(Encode(obj, Protobuf)), &kind.Resource{Versions: []*kind.Kind{k}}))
		stored := must.Get(item.Decode()).(kind.Object)
		text := must.Get(item.Append(nil, JSON))
		if want := must.Get(Marshal(stored, JSON)); !bytes.Equal(text, want) || item.layout() == nil {
			t.Fatalf("transcoding gave %s, want %s", text, want)
		}
		var tree map[string]any
		must.Pass(t, kjson.UnmarshalCaseSensitivePreserveInts(text, &tree))
		must.Pass(t, kjson.UnmarshalCaseSensitivePreserveInts(text, k.New()))
		must.Get(yaml.YAMLToJSON(must.Get(item.AppendDocument(nil, YAML))))

		want := kind.Lifecycle{UID: stored.GetUID(), Deleting: stored.GetDeletionTimestamp() != nil, Finalizers: stored.GetFinalizers(), Owners: stored.GetOwnerReferences()}
		if got := must.Get(item.Lifecycle()); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

// Whatever skips the YAML parser gives what that parser would.
func FuzzReadsAsJSON(f *testing.F) {
	const plain = "{\"a\" :\t[1, -0.5, true, null, \"\\u00e9\\n\\\\/😀\"],\r\n\t\"b\":{}}\n"
	if !readsAsJSON([]byte(plain)) {
		f.Error("plain JSON goes to the YAML parser")
	}
	for _, text := range []string{
		plain, `{"a":"\/"}`, `{"a":"\ud83d\ude00"}`, "{\"a\":\"\x7f\"}", "{\"a\":\"\u0090\"}", "{\"a\":\"\ufffe\"}", "\t{}", "{}\n\t", "{\"a\"\n:1}",
		`{"a":{"b":1},"a":{"c":2}}`, `{"a":2.0,"b":1e3}`, `{"a":1e999}`, `{"a":18446744073709551616}`, `{"` + strings.Repeat("k", 1030) + `":1}`,
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !readsAsJSON(text) || bytes.ContainsAny(text, "\u0085\u2028\u2029") || input.CheckDepth(text) != nil {
			return
		}
		converted, strictErrs, err := yamlToJSON(text)
		if got, want := quickTree(text), quickTree(converted); err != nil || strictErrs != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, but the parser gives %v, %v and %v", text, got, want, strictErrs, err)
		}
	})
}
