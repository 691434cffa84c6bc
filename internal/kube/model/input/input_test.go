package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/keelson/keelson/internal/kube/model/protofield"
	"github.com/keelson/keelson/internal/must"
)

type schema = apiextv1.JSONSchemaProps

func withSchema(s schema) *apiextv1.CustomResourceDefinition {
	root := &schema{Properties: map[string]schema{"p": s}}
	return &apiextv1.CustomResourceDefinition{Spec: apiextv1.CustomResourceDefinitionSpec{
		Versions: []apiextv1.CustomResourceDefinitionVersion{{Schema: &apiextv1.CustomResourceValidation{OpenAPIV3Schema: root}}},
	}}
}

func TestCheckEncodable(t *testing.T) {
	revision := func(data string) runtime.Object {
		return &appsv1.ControllerRevision{Data: runtime.RawExtension{Raw: []byte(data)}}
	}
	template := func(fields string) runtime.Object {
		meta := metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(fields)}}}
		return &corev1.PodTemplate{Template: corev1.PodTemplateSpec{ObjectMeta: meta}}
	}
	lease := func(year int) runtime.Object {
		return &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)}}}
	}
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.IntOrString{Type: 2}}}}
	for _, c := range []struct {
		obj  runtime.Object
		want string
	}{
		{&corev1.Pod{}, ""}, {revision(`{"a": [1e300]} `), ""}, {template(""), ""}, {template("{}"), ""}, {lease(0), ""}, {lease(9999), ""},
		{&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{}, {LivenessProbe: probe}}}}, "spec.containers[1].livenessProbe.tcpSocket.port: type 2 is neither"},
		{template("{not"), "template.metadata.managedFields[0].fieldsV1: the value is not JSON"},
		{revision(""), "data: the value is not JSON"},
		{revision("\n{}"), "data: the value begins with white space"},
		{revision("{}{}"), "data: the value is not JSON"},
		{revision(`{"a":1e999}`), "data: the number 1e999 is out of range"},
		{revision(nested(MaxDepth + 1)), "levels deep"},
		{lease(10000), "spec.renewTime: the time is outside"},
		{lease(-1), "spec.renewTime: the time is outside"},
		{withSchema(schema{Maximum: new(math.NaN())}), "properties[p].maximum: NaN is not a finite number"},
		{withSchema(schema{Items: &apiextv1.JSONSchemaPropsOrArray{Schema: &schema{Enum: []apiextv1.JSON{{Raw: []byte("a")}}}}}), "items.enum[0]: the value is not JSON"},
	} {
		if err := CheckEncodable(c.obj); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%T: got %v, want %q", c.obj, err, c.want)
		}
	}
}

// A type that writes its own JSON may fail to, so a new one needs a look.
func TestEveryTypeWithItsOwnJSONIsKnown(t *testing.T) {
	seen := map[reflect.Type]*shape{}
	explore(reflect.TypeFor[apiextv1.CustomResourceDefinition](), seen)
	for _, goType := range scheme.Scheme.AllKnownTypes() {
		explore(goType, seen)
	}
	harmless := " Quantity Duration JSONSchemaPropsOrArray JSONSchemaPropsOrBool JSONSchemaPropsOrStringArray "
	for goType, s := range seen {
		if reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Marshaler]()) && s.checkValue == nil && !strings.Contains(harmless, " "+goType.Name()+" ") {
			t.Errorf("%s has no check", goType)
		}
	}
}

func TestCheckProtobuf(t *testing.T) {
	deep := func(levels int) []byte {
		var s schema
		for range levels {
			s = schema{Not: new(s)}
		}
		return must.Get(s.Marshal())
	}
	limits := must.Get((&corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}}).Marshal())
	schemaType, limitsType := reflect.TypeFor[schema](), reflect.TypeFor[corev1.ResourceRequirements]()
	for name, c := range map[string]struct {
		message []byte
		goType  reflect.Type
		want    error
	}{
		"up to the limit": {deep(MaxDepth - 1), schemaType, nil},
		"past it":         {deep(MaxDepth), schemaType, ErrTooDeep},
		"a map":           {limits, limitsType, nil},
		// The generated decoders read the parts of an entry whatever their tags say, and wherever they end.
		"a value with a false tag":    {bytes.Replace(limits, []byte("cpu\x12"), []byte("cpu\x10"), 1), limitsType, protofield.ErrMalformed},
		"a key with a false tag":      {bytes.Replace(limits, []byte("\x0a\x03cpu"), []byte("\x08\x03\x18\x80\x00"), 1), limitsType, protofield.ErrMalformed},
		"a key longer than its entry": {append([]byte("\x0a\x02\x0a\x03"), limits...), limitsType, protofield.ErrMalformed},
	} {
		if err := CheckProtobuf(c.message, c.goType); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
