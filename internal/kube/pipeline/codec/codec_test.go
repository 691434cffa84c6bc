package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	kjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/kube/model/input"
)

func TestEncodingsEqualTheLibrarys(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), serializer.NewCodecFactory(scheme))
	for range 200 {
		pod := &corev1.Pod{}
		filler.Fill(pod)
		pod.APIVersion, pod.Kind = "v1", "Pod"
		wantJSON, errJSON := json.Marshal(pod)
		wantProto, errProto := runtime.Encode(protobuf.NewSerializer(scheme, scheme), pod)
		if err := errors.Join(errJSON, errProto); err != nil {
			t.Fatal(err)
		}
		for format, want := range map[Format][]byte{JSON: append(wantJSON, '\n'), Protobuf: wantProto} {
			if got, err := Encode(pod, format); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%s: got %q, %v; want %q", format, got, err, want)
			}
		}
		var got, want corev1.Pod
		_, err := Decode(wantJSON, JSON, &got)
		if err := errors.Join(err, kjson.UnmarshalCaseSensitivePreserveInts(wantJSON, &want)); err != nil || !equality.Semantic.DeepEqual(got, want) {
			t.Fatalf("decoding %s: got %+v, %v", wantJSON, got, err)
		}
	}
}

// Whatever the quick reader takes, it reads as the library does.
func FuzzQuickTree(f *testing.F) {
	for _, text := range []string{
		`{}`, `{"a":[],"b":{},"c":null,"d":[true,false,[{"e":"\u00e9\n\ud83d\ude00"}]]} `, `{"a":1,"a":2}`, `{"a":1}{`, `[1]`, `null`, `{"a":"\ud800"}`, "{\"a\":\"\xff\"}",
		`{"n":[0,-0,1,-1,1.0,1e3,1E-2,-0.0,9223372036854775807,9223372036854775808,-9223372036854775809,0.1]}`, `{"n":1e999}`, `{"a":[1,]}`, `{"a"`,
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var want map[string]any
		strictErrs, err := kjson.UnmarshalStrict(text, &want)
		if got := quickTree(text); got != nil && (err != nil || len(strictErrs) > 0 || !reflect.DeepEqual(got, want)) {
			t.Errorf("got %#v, want %#v with %v and %v", got, want, strictErrs, err)
		}
	})
}

func TestDecode(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, c := range map[string]struct {
		format         Format
		document, flaw string
	}{
		"JSON with a byte-order mark": {JSON, "\ufeff{\"data\":{\"k\":\"v\"}}\r\n", ""},
		"YAML as Windows saves it":    {YAML, "\ufeff# note\r\n---\r\ndata:\r\n  k: v\r\n---\r\n", ""},
		"YAML with a fair alias":      {YAML, "metadata: {name: &v v}\ndata: {k: *v}", ""},
		"brackets in a string":        {JSON, `{"data":{"k":"v","j":"\"` + strings.Repeat("[", 2*input.MaxDepth) + `"}}`, ""},
		"empty first document":        {YAML, "---\n---\ndata: {k: v}", "first YAML document is empty"},
		"nested aliases":              {YAML, laughs, "aliases expand"},
		"one long string repeated":    {YAML, "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 5000) + "]", "aliases expand"},
		"alias inside its anchor":     {YAML, "a: &a [*a]", "contains itself"},
		"deep JSON":                   {JSON, strings.Repeat("[", input.MaxDepth+100), "levels deep"},
		"deep YAML":                   {YAML, "a: " + strings.Repeat("[", 2*input.MaxDepth) + strings.Repeat("]", 2*input.MaxDepth), "levels deep"},
		"not protobuf":                {Protobuf, "{}", "expected prefix"},
	} {
		t.Run(name, func(t *testing.T) {
			var got corev1.ConfigMap
			_, err := Decode([]byte(c.document), c.format, &got)
			if c.flaw == "" && (err != nil || got.Data["k"] != "v") || c.flaw != "" && (err == nil || !strings.Contains(err.Error(), c.flaw)) {
				t.Errorf("got %v and error %v, want error %q", got.Data, err, c.flaw)
			}
		})
	}
}
