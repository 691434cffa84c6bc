package builtin_test

import (
	"maps"
	"reflect"
	"strings"
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/api/resource/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	registration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1beta1"

	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/must"
)

// wireShape maps each path of protobuf field numbers in a type to the sort of value there.
func wireShape(t reflect.Type, at string, shape map[string]string) map[string]string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	shape[at] = t.Kind().String()
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if tag := strings.Split(f.Tag.Get("protobuf"), ","); len(tag) > 1 {
				wireShape(f.Type, at+"."+tag[1], shape)
			}
		}
	}
	return shape
}

func TestEarlierVersionsOpen(t *testing.T) {
	scheme := runtime.NewScheme()
	must.Do(clientscheme.AddToScheme(scheme))
	must.Do(registration.AddToScheme(scheme))
	for _, r := range builtin.Resources(builtin.Config{}) {
		k := r.Stored()
		for _, version := range r.Earlier {
			gvk := schema.GroupVersionKind{Group: k.Group, Version: version, Kind: k.Kind}
			old := must.Get(scheme.New(gvk)).(kind.Object)
			current, earlier := wireShape(reflect.TypeOf(k.New()), "", map[string]string{}), wireShape(reflect.TypeOf(old), "", map[string]string{})
			maps.DeleteFunc(earlier, func(at, sort string) bool { return current[at] == sort })
			if len(earlier) > 0 {
				t.Errorf("%s has fields that %s lacks: %v", gvk, k.Version, earlier)
			}
			old.SetName("a")
			old.GetObjectKind().SetGroupVersionKind(gvk)
			for _, format := range []codec.Format{codec.Protobuf, codec.JSON} {
				obj, _, err := codec.DecodeStored(must.Get(codec.Encode(old, format)), r)
				if err != nil || obj.GetName() != "a" || obj.GetObjectKind().GroupVersionKind() != k.GVK() {
					t.Errorf("%s in %s is read as %v, %v", gvk, format, obj, err)
				}
			}
		}
	}
}

func TestDevicesOfV1beta1Open(t *testing.T) {
	claim := v1beta1.ResourceClaimSpec{Devices: v1beta1.DeviceClaim{Requests: []v1beta1.DeviceRequest{
		{Name: "a", DeviceClassName: "gpu", AllocationMode: "ExactCount", Count: 2},
		{Name: "b", FirstAvailable: []v1beta1.DeviceSubRequest{{Name: "c", DeviceClassName: "gpu"}}},
	}}}
	wantClaim := resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{
		{Name: "a", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", AllocationMode: "ExactCount", Count: 2}},
		{Name: "b", FirstAvailable: []resourcev1.DeviceSubRequest{{Name: "c", DeviceClassName: "gpu", AllocationMode: "ExactCount", Count: 1}}},
	}}}
	cases := map[string]struct{ old, want kind.Object }{
		"ResourceClaim": {&v1beta1.ResourceClaim{Spec: claim}, &resourcev1.ResourceClaim{Spec: wantClaim}},
		"ResourceClaimTemplate": {
			&v1beta1.ResourceClaimTemplate{Spec: v1beta1.ResourceClaimTemplateSpec{Spec: claim}},
			&resourcev1.ResourceClaimTemplate{Spec: resourcev1.ResourceClaimTemplateSpec{Spec: wantClaim}},
		},
		"ResourceSlice": {
			&v1beta1.ResourceSlice{Spec: v1beta1.ResourceSliceSpec{NodeName: "n", Devices: []v1beta1.Device{
				{Name: "a", Basic: &v1beta1.BasicDevice{Attributes: map[v1beta1.QualifiedName]v1beta1.DeviceAttribute{"cores": {IntValue: new(int64(8))}}}},
				{Name: "b"},
			}}},
			&resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{NodeName: new("n"), Devices: []resourcev1.Device{
				{Name: "a", Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"cores": {IntValue: new(int64(8))}}},
				{Name: "b"},
			}}},
		},
	}
	for _, r := range builtin.Resources(builtin.Config{}) {
		k := r.Stored()
		c, ok := cases[k.Kind]
		if !ok {
			continue
		}
		c.old.GetObjectKind().SetGroupVersionKind(v1beta1.SchemeGroupVersion.WithKind(k.Kind))
		c.want.GetObjectKind().SetGroupVersionKind(k.GVK())
		stored, _, err := codec.DecodeStored(must.Get(codec.Encode(c.old, codec.Protobuf)), r)
		if got := must.Get(stored, err); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s is read as\n%v, want\n%v", k.Kind, got, c.want)
		}
	}
}

func TestAGatedFieldStaysWhereItWasStored(t *testing.T) {
	for _, r := range builtin.Resources(builtin.Config{}) {
		if k := r.Stored(); k.Kind == "DeviceClass" {
			plain, extended := &resourcev1.DeviceClass{}, &resourcev1.DeviceClass{Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("a.io/b")}}
			for old, kept := range map[*resourcev1.DeviceClass]bool{plain: false, extended: true} {
				next := extended.DeepCopy()
				if k.Prepare(nil, next, old); (next.Spec.ExtendedResourceName != nil) != kept {
					t.Errorf("an update of %+v gives %+v", old.Spec, next.Spec)
				}
			}
		}
	}
}
