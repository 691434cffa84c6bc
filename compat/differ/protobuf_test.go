package differ

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"reflect"
	"testing"
	"time"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

// A wireValue is a value that protobuf can carry and JSON can't.
type wireValue struct {
	value any
	// breaksLists says that JSON has no form for it, so that Keelson refuses it whatever the reference does.
	breaksLists bool
}

var wireValues = []wireValue{
	{intstr.IntOrString{Type: 2, IntVal: 80, StrVal: "http"}, true},
	{intstr.IntOrString{Type: intstr.Int, IntVal: 1, StrVal: "both"}, false},
	{intstr.IntOrString{Type: intstr.String, IntVal: 1}, false},
	{[]metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1("{not JSON")}}, true},
	{runtime.RawExtension{Raw: []byte("{not JSON")}, true},
	{runtime.RawExtension{Raw: []byte{}}, true},
	{apiextv1.JSON{Raw: []byte("{not JSON")}, true},
	{metav1.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC), true},
	{metav1.DateMicro(-1, 1, 1, 0, 0, 0, 0, time.UTC), true},
	{math.NaN(), true},
	{map[string]string{"a": "not UTF-8: \xff"}, false},
}

// eachPlace visits every field of a sample that can be set in place, and the first item of each list.
func eachPlace(v reflect.Value, path string, visit func(place reflect.Value, path string)) {
	visit(v, path)
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() && v.Elem().Kind() == reflect.Struct {
			eachPlace(v.Elem(), path, visit)
		}
	case reflect.Slice:
		if v.Len() > 0 {
			eachPlace(v.Index(0), path, visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("protobuf") != "" && field.IsExported() {
				eachPlace(value, path+"."+field.Name, visit)
			}
		}
	}
}

// fitted returns value, or a pointer to it, if place can hold that.
func fitted(value any, place reflect.Value) (v reflect.Value, fits bool) {
	if v = reflect.ValueOf(value); place.Kind() == reflect.Pointer {
		pointer := reflect.New(v.Type())
		pointer.Elem().Set(v)
		v = pointer
	}
	return v, v.Type() == place.Type()
}

func (s *session) createFromProtobuf(obj runtime.Object) answer {
	body := must.Get(runtime.Encode(protobuf.NewSerializer(nil, nil), obj))
	req := must.Get(http.NewRequest("POST", s.host+s.collection+"?dryRun=All", bytes.NewReader(body)))
	req.Header.Set("Content-Type", runtime.ContentTypeProtobuf)
	resp, err := s.client.Do(req)
	if err != nil { // A handler's panic.
		return answer{Body: []byte(err.Error())}
	}
	defer func() { _ = resp.Body.Close() }()
	return answer{Code: resp.StatusCode, Body: must.Get(io.ReadAll(resp.Body))}
}

func TestWhatOnlyProtobufCanExpress(t *testing.T) {
	keelson, reference := connect(t, harness.StartKeelson(t)), connect(t, harness.StartReference(t))
	must.Do(apiextv1.AddToScheme(scheme.Scheme))
	decoder := serializer.NewCodecFactory(scheme.Scheme).UniversalDeserializer()
	planner, tried, sent := newPlanner(keelson), map[string]bool{}, make([]int, len(wireValues))
	for _, s := range ownSamples(".") {
		obj, gvk, err := decoder.Decode(encode(s.manifest), nil, nil)
		if err != nil || s.definition != nil {
			continue
		}
		var ours, theirs *session
		eachPlace(reflect.ValueOf(obj).Elem(), gvk.String(), func(place reflect.Value, path string) {
			for i, w := range wireValues {
				value, fits := fitted(w.value, place)
				key := fmt.Sprint(path, " ", i)
				if !fits || tried[key] {
					continue
				}
				if tried[key] = true; ours == nil {
					pl := planner.plan(s)
					ours, theirs = keelson.open(pl), reference.open(pl)
				}
				before := reflect.ValueOf(place.Interface())
				place.Set(value)
				got, want := ours.createFromProtobuf(obj), answer{Code: http.StatusBadRequest}
				if !w.breaksLists {
					want = theirs.createFromProtobuf(obj)
				}
				if sent[i]++; got.Code != want.Code {
					t.Errorf("%s: %s = %#v:\n got %d %.300s\nwant %d %.300s", s.name, path, w.value, got.Code, got.Body, want.Code, want.Body)
				}
				place.Set(before)
			}
		})
	}
	for i, w := range wireValues {
		if t.Logf("%d times %#v", sent[i], w.value); sent[i] == 0 {
			t.Error("no sample has a place for that value")
		}
	}
}
