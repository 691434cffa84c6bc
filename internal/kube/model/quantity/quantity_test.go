package quantity

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"

	"github.com/keelson/keelson/internal/must"
)

func TestCheck(t *testing.T) {
	for text, fits := range map[string]bool{
		"": true, "100m": true, "5Ei": true, "1E": true, "1e1023": true, "1e-1023": true, strings.Repeat("9", maxDigits): true,
		"10e1023": false, "1E-1024": false, "1e4294967297": false, strings.Repeat("9", maxDigits+1): false,
	} {
		if err := Check([]byte(text)); (err == nil) != fits {
			t.Errorf("%.20s: got %v", text, err)
		}
	}
}

func TestEveryQuantityOfEveryKindIsFoundAndNothingElse(t *testing.T) {
	const mark, endless = "123456789123", "1e-999999999" // Of one length, so that one can take the other's place in protobuf.
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(q *resource.Quantity, _ randfill.Continue) { *q = resource.MustParse(mark) },
		func(s *string, _ randfill.Continue) { *s = endless },
		func(*metav1.FieldsV1, randfill.Continue) {},
		func(*runtime.RawExtension, randfill.Continue) {},
	)
	found := 0
	for name, goType := range scheme.Scheme.AllKnownTypes() {
		obj, isMessage := reflect.New(goType).Interface().(interface{ Marshal() ([]byte, error) })
		if !isMessage || strings.HasSuffix(name.Kind, "List") {
			continue
		}
		filler.Fill(obj)
		text := must.Get(json.Marshal(obj))
		checkTree := func(text []byte, t reflect.Type) error {
			var tree map[string]any
			must.Do(json.Unmarshal(text, &tree))
			return CheckTree(tree, t)
		}
		for _, form := range []struct {
			document []byte
			check    func([]byte, reflect.Type) error
		}{{text, CheckJSON}, {text, checkTree}, {must.Get(obj.Marshal()), CheckProtobuf}} {
			must.Pass(t, form.check(form.document, goType))
			for at := range form.document {
				if !bytes.HasPrefix(form.document[at:], []byte(mark)) {
					continue
				}
				found++
				if err := form.check(slices.Concat(form.document[:at], []byte(endless), form.document[at+len(mark):]), goType); !errors.Is(err, ErrTooLong) {
					t.Errorf("%s: got %v after %q", name, err, form.document[max(0, at-60):at])
				}
			}
		}
	}
	if found < 1000 {
		t.Errorf("only %d quantities were tried", found)
	}
}

// The generated decoders read a map's value whatever its tag says.
func TestMapValueWithAFalseTagIsRefused(t *testing.T) {
	message := must.Get((&corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}}).Marshal())
	message = bytes.Replace(message, []byte("cpu\x12"), []byte("cpu\x10"), 1)
	if err := CheckProtobuf(message, reflect.TypeFor[corev1.ResourceRequirements]()); err == nil {
		t.Error("it passed")
	}
}
