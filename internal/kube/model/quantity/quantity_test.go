package quantity_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/model/quantity"
	"github.com/keelson/keelson/internal/must"
)

func TestCheck(t *testing.T) {
	for text, fits := range map[string]bool{
		"": true, "100m": true, "5Ei": true, "1E": true, "1e1023": true, "1e-1023": true, strings.Repeat("9", 1024): true,
		"10e1023": false, "1E-1024": false, "1e4294967297": false, strings.Repeat("9", 1025): false,
	} {
		if err := quantity.Check([]byte(text)); (err == nil) != fits {
			t.Errorf("%.20s: got %v", text, err)
		}
	}
}

func TestEveryQuantityOfEveryKindIsFoundAndNothingElse(t *testing.T) {
	const placeholder, endless = "123456789123", "1e-999999999" // Of one length, so that one can take the other's place in protobuf.
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(q *resource.Quantity, _ randfill.Continue) { *q = resource.MustParse(placeholder) },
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
			return quantity.CheckTree(tree, t)
		}
		for _, form := range []struct {
			document []byte
			check    func([]byte, reflect.Type) error
		}{{text, quantity.CheckJSON}, {text, checkTree}, {must.Get(obj.Marshal()), input.CheckProtobuf}} {
			must.Pass(t, form.check(form.document, goType))
			for at := range form.document {
				if !bytes.HasPrefix(form.document[at:], []byte(placeholder)) {
					continue
				}
				found++
				if err := form.check(slices.Concat(form.document[:at], []byte(endless), form.document[at+len(placeholder):]), goType); !errors.Is(err, quantity.ErrTooLong) {
					t.Errorf("%s: got %v after %q", name, err, form.document[max(0, at-60):at])
				}
			}
		}
	}
	if found < 1000 {
		t.Errorf("only %d quantities were tried", found)
	}
}

// What the guard passes is cheap to parse and print, whichever way it is written.
func FuzzCheck(f *testing.F) {
	for _, text := range []string{`"100m"`, `"5Ei"`, `1e1023`, `"1e-1023"`, `" 1E+9999 "`, `"1\u00659999"`, `"0.5e4294967297"`, `1,"cpu":1e2000`, `null`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		small := func(q resource.Quantity) {
			// The exponent first: a number that is long by its exponent would take long to write out.
			if number := q.AsDec(); max(number.Scale(), -number.Scale()) > 1100 || len(number.UnscaledBig().String()) > 2200 {
				t.Errorf("%.100q passed", text)
			}
		}
		if quantity.Check([]byte(text)) == nil {
			if q, err := resource.ParseQuantity(text); err == nil {
				small(q)
			}
		}
		document := []byte(`{"limits":{"cpu":` + text + `}}`)
		if err := quantity.CheckJSON(document, reflect.TypeFor[corev1.ResourceRequirements]()); err != nil {
			return
		}
		var decoded corev1.ResourceRequirements
		if json.Unmarshal(document, &decoded) == nil {
			for _, q := range decoded.Limits {
				small(q)
			}
		}
	})
}

func TestCEL(t *testing.T) {
	env := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv()
	for expression, want := range map[string]string{
		`isQuantity("1e1000") && quantity("1Ki").isGreaterThan(quantity("1k"))`:  "true",
		`isQuantity("` + strings.Repeat("text", 1000) + `") || isQuantity("1x")`: "false",
		`quantity("1x")`:            "quantities must match",
		`isQuantity(dyn(1))`:        "no such overload",
		`isQuantity(string(1 / 0))`: "division by zero",
		`isQuantity("1e-2000")`:     quantity.ErrTooLong.Error(),
		`quantity(dyn("1e2000"))`:   quantity.ErrTooLong.Error(),
	} {
		ast, issues := env.Compile(expression)
		must.Pass(t, issues.Err())
		got, details, _ := must.Get(env.Program(ast)).Eval(map[string]any{})
		if !strings.Contains(fmt.Sprint(got), want) || details.ActualCost() == nil {
			t.Errorf("%.80s: got %v, want %s and a cost", expression, got, want)
		}
	}
}
